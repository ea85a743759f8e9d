"""The `--json` flag. Light enough for `stop` to import."""

import json

import click

as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON value; all else goes to stderr."
)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))
