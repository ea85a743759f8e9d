"""The `--json` flag and the RUN argument. Light enough for `stop` to import."""

import json
from collections.abc import Callable

import click

from shearpin.system import home

as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON value; all else goes to stderr."
)


def completing(*kinds: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    return lambda _, __, typed: [
        name for kind in kinds for name in home.run_ids(kind) if name.startswith(typed)
    ]


run_argument = click.argument("run", required=False, shell_complete=completing(*home.KINDS))


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))
