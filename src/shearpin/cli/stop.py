"""Imports click and the standard library only: it must be quick on a machine that is swamped."""

import os
from contextlib import suppress

import click

from shearpin.cli.plain_output import as_json, print_json, run_argument
from shearpin.core.errors import MachineError, UsageError
from shearpin.system import home
from shearpin.system.process import live_runs, process_tree

_AFTERWARDS = {
    "run": "`shearpin resume {}` continues it.",
    "loop": "`shearpin run` starts it again.",
    "fleet": "`shearpin fleet submit --retry` continues it.",
    "guard": "It will not start again until `shearpin release`.",
}


@click.command("stop")
@run_argument
@click.option(
    "--all", "everything", is_flag=True, help="Kill every run and guard; none starts until `release`."
)
@as_json
def command(run: str | None, everything: bool, as_json: bool) -> None:
    """Kill RUN now, with every process that it started.

    RUN may be a standing loop or a guard. Without it: all that was started in this repository or, outside
    one, everything. A stopped run keeps its work, and can be resumed; a stopped guard waits for `release`.
    """
    if os.environ.get("SHEARPIN_RUN") and not os.access(home.home(), os.R_OK):
        raise UsageError("`shearpin stop` cannot see any run from inside the sandbox")
    if run is not None and everything:
        raise UsageError("give a RUN or --all, not both")
    failure = None
    if everything:
        try:
            live_runs.latch()
        except OSError as error:
            failure = f"the runs were stopped, but new ones are not kept from starting: {error}"
    wanted = None if run is None else home.find_run(run)
    repo = None if run or everything else home.enclosing_repository()
    if wanted and home.kind_of(wanted) == "guard":
        # Also between two starts by a service manager.
        with suppress(OSError):
            live_runs.mark_stopped(wanted)
    stopped: dict[str, str] = {}
    elsewhere = []
    for live in live_runs.all_registered():
        if wanted in (None, live.run) and repo in (None, live.repo):
            if process_tree.is_alive(live.supervisor):
                on_fleet = live.repo.startswith(home.fleet_folder() + os.sep)
                stopped[live.run] = "fleet" if on_fleet else home.kind_of(live.run)
            if survivors := live_runs.stop(live):
                failure = (
                    f"these processes could not be killed: {sorted(process.pid for process in survivors)}"
                )
        elif not wanted and home.kind_of(live.run) == "guard" and process_tree.is_alive(live.supervisor):
            elsewhere.append(live.run)
    for name, kind in stopped.items():
        click.echo(f"Stopped {name}. {_AFTERWARDS[kind].format(name)}", err=as_json)
    if not stopped:
        click.echo(
            f"{wanted} is not running." if wanted else f"Nothing is running{' here' if repo else ''}.",
            err=as_json,
        )
    for name in elsewhere:
        click.echo(
            f"{name} was started elsewhere, and still runs; `shearpin stop {name}` ends it.", err=as_json
        )
    if failure:
        raise MachineError(failure)
    if everything:
        click.echo("Nothing will start until `shearpin release`.", err=as_json)
    if as_json:
        print_json({"stopped": list(stopped), "latched": live_runs.is_latched()})
