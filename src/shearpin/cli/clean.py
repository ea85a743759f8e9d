import click

from shearpin.cli.plain_output import as_json, print_json
from shearpin.core.durations import parse_duration
from shearpin.core.errors import UsageError
from shearpin.loop.cleanup import clean
from shearpin.standing.run_history import still_stands, sync_loop_state


@click.command("clean")
@click.option(
    "--older-than",
    metavar="TIME",
    help="Also delete the records of runs, loops and guards idle this long, as in 30d.",
)
@as_json
def command(older_than: str | None, as_json: bool) -> None:
    """Remove the checkouts that crashed runs left, in every repository, and the saved downloads.

    A crashed run's work is snapshotted first, so it can still be resumed. Live runs and branches are never touched,
    nor is a latched guard, or a loop that has runs on record, has spent today or is still ticked by cron.
    """
    try:
        age = None if older_than is None else parse_duration(older_than)
    except ValueError as error:
        raise UsageError(f"--older-than: {error}") from None
    removed = []
    for run, what in clean(age, close_account=sync_loop_state, still_stands=still_stands):
        click.echo(f"{run}: removed {what}", err=as_json)
        removed.append({"run": run, "removed": what})
    if as_json:
        print_json(removed)
    elif not removed:
        click.echo("Nothing to clean.")
