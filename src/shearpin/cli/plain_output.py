"""This module holds the `--json` flag, the RUN argument and plain printing. `stop` imports it, so it stays light."""

import json
from collections.abc import Callable, Iterable

import click

from shearpin.system import home
from shearpin.views.streams import get_output_stream

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON value; all else goes to stderr."
)


def make_id_completer(*kinds: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Return a shell completer for the ids of these kinds: "run", "loop" or "guard"."""

    def complete(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
        return [name for kind in kinds for name in home.list_ids(kind) if name.startswith(typed)]

    return complete


run_argument = click.argument("run", required=False, shell_complete=make_id_completer(*home.ID_KINDS))


def print_text(text: str, err: bool = False) -> None:
    """Print text that may hold characters which the terminal's encoding lacks."""
    click.echo(text, file=get_output_stream(err), err=err)


def print_warnings(problems: Iterable[object]) -> None:
    for problem in problems:
        print_text(f"Warning: {problem}", err=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))
