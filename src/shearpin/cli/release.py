import click

from shearpin.system import stopping


@click.command("release")
def command() -> None:
    """Lift `stop --all`, so that runs can start again."""
    stopping.refuse_inside_run("release")
    click.echo("Released. Runs can start again." if stopping.release() else "Nothing was held.")
