import json

import click

from shearpin.system import stopping


@click.command("release")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON value; all else goes to stderr.")
def command(as_json: bool) -> None:
    """Lift `stop --all`, so that runs can start again."""
    stopping.refuse_inside_run("release")
    released = stopping.release()
    click.echo("Released. Runs can start again." if released else "Nothing was held.", err=as_json)
    if as_json:
        click.echo(json.dumps({"released": released}))
