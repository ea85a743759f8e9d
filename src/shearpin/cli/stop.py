"""Imports click and the standard library only: it must be quick on a machine that is swamped."""

import json
import os

import click

from shearpin.core.errors import MachineError, UsageError
from shearpin.system import home, processes, stopping

_AFTERWARDS = {
    "run": "`shearpin resume {}` continues it.",
    "loop": "`shearpin run` starts it again.",
    "guard": "It will not start again until `shearpin release`.",
}


@click.command("stop")
@click.argument("run", required=False)
@click.option("--all", "everything", is_flag=True, help="Kill every run, and start none until `release`.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON value; all else goes to stderr.")
def command(run: str | None, everything: bool, as_json: bool) -> None:
    """Kill RUN now, with every process that it started.

    Without RUN: this repository's live runs or, outside a repository, all of them. A stopped run keeps its
    work, and can be resumed.
    """
    if os.environ.get("SHEARPIN_RUN") and not os.access(home.home(), os.R_OK):
        raise UsageError("`shearpin stop` cannot see any run from inside the sandbox")
    if run and everything:
        raise UsageError("give a RUN or --all, not both")
    failure = None
    if everything:
        try:
            stopping.latch()
        except OSError as error:
            failure = f"the runs were stopped, but new ones are not kept from starting: {error}"
    wanted = home.find_run(run) if run else None
    repo = None if run or everything else home.enclosing_repository()
    stopped = []
    for live in stopping.all_registered():
        if wanted in (None, live.run) and repo in (None, live.repo):
            stopped += [live.run] if processes.is_alive(live.supervisor) else []
            if survivors := stopping.stop(live):
                failure = (
                    f"these processes could not be killed: {sorted(process.pid for process in survivors)}"
                )
    for name in stopped:
        click.echo(f"Stopped {name}. {_AFTERWARDS[home.kind_of(name)].format(name)}", err=as_json)
    if not stopped:
        click.echo(
            f"{wanted} is not running." if wanted else f"Nothing is running{' here' if repo else ''}.",
            err=as_json,
        )
    if failure:
        raise MachineError(failure)
    if everything:
        click.echo("Nothing will start until `shearpin release`.", err=as_json)
    if as_json:
        click.echo(json.dumps({"stopped": stopped, "latched": stopping.is_latched()}))
