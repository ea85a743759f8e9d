"""The `--json` flag, the RUN argument and plain lines. Light enough for `stop` to import."""

import json
from collections.abc import Callable, Iterable

import click

from shearpin.system import home
from shearpin.views.streams import stream

as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON value; all else goes to stderr."
)


def completing(*kinds: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    return lambda _, __, typed: [
        name for kind in kinds for name in home.run_ids(kind) if name.startswith(typed)
    ]


run_argument = click.argument("run", required=False, shell_complete=completing(*home.KINDS))


def say(text: str, err: bool = False) -> None:
    """For text that may hold any character."""
    click.echo(text, file=stream(err), err=err)


def warn(problems: Iterable[object]) -> None:
    for problem in problems:
        say(f"Warning: {problem}", err=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))
