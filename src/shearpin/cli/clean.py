"""The `clean` command."""

from itertools import chain

import click

from shearpin.cli.plain_output import json_option, print_json
from shearpin.core.durations import parse_duration
from shearpin.core.errors import UsageError
from shearpin.hook.cleanup import clean_hooks
from shearpin.loop.cleanup import clean
from shearpin.standing.run_history import is_loop_needed, sync_loop_state


@click.command("clean")
@click.option(
    "--older-than",
    metavar="TIME",
    help="Also delete the records of runs, loops and guards idle this long, as in 30d.",
)
@json_option
def command(older_than: str | None, as_json: bool) -> None:
    """Remove the saved downloads and verdicts, and the workspaces that crashed runs left in any repository.

    A crashed run's work is snapshotted first, so it can still be resumed. Live runs, branches and latched
    guards are never touched. A standing loop stays if it has runs on record, has spent today or is still
    ticked by cron.
    """
    try:
        age = None if older_than is None else parse_duration(older_than)
    except ValueError as error:
        raise UsageError(f"--older-than: {error}") from None
    removed = []
    removed_from_runs = clean(age, before_deleting=sync_loop_state, is_loop_needed=is_loop_needed)
    for run, what in chain(removed_from_runs, clean_hooks()):
        click.echo(f"{run}: removed {what}", err=as_json)
        removed.append({"run": run, "removed": what})
    if as_json:
        print_json(removed)
    elif not removed:
        click.echo("Nothing to clean.")
