"""The `stop` command. It imports only click and the standard library, to be quick on a swamped machine."""

import os
from contextlib import suppress

import click

from shearpin.cli.plain_output import json_option, print_json, run_argument
from shearpin.core.errors import MachineError, UsageError
from shearpin.system import home
from shearpin.system.process import live_runs, process_tree

_HOW_TO_CONTINUE = {
    "run": "`shearpin resume {}` continues it.",
    "loop": "`shearpin run` starts it again.",
    "fleet": "`shearpin fleet submit --retry` continues it.",
    "guard": "It will not start again until `shearpin release`.",
}


class _StopResult:
    """What one `stop` did."""

    def __init__(self) -> None:
        self.stopped: dict[str, str] = {}
        """The kind of each run, loop or guard that was stopped, by its id."""
        self.guards_elsewhere: list[str] = []
        """The live guards that were left alone, because they were started outside this repository."""
        self.failure: str | None = None


@click.command("stop")
@run_argument
@click.option(
    "--all", "everything", is_flag=True, help="Kill every run and guard; none starts until `release`."
)
@json_option
def command(run: str | None, everything: bool, as_json: bool) -> None:
    """Kill RUN now, with every process that it started.

    RUN may be a standing loop or a guard. Without RUN, stop all that was started in this repository or, outside
    a repository, everything. A stopped run keeps its work, and can be resumed. A stopped guard waits for `release`.
    """
    is_inside_run = bool(os.environ.get("SHEARPIN_RUN"))
    if is_inside_run and not os.access(home.locate_state_folder(), os.R_OK):
        raise UsageError("`shearpin stop` cannot see any run from inside the sandbox")
    if run is not None and everything:
        raise UsageError("give a RUN or --all, not both")
    result = _StopResult()
    if everything:
        try:
            live_runs.latch()
        except OSError as error:
            result.failure = f"the runs were stopped, but new ones are not kept from starting: {error}"

    wanted_id = None if run is None else home.find_run(run)
    repo = None if run or everything else home.find_enclosing_repository()
    _stop_matching(wanted_id, repo, result)

    for line in _describe_result(result, wanted_id, repo):
        click.echo(line, err=as_json)
    if result.failure:
        raise MachineError(result.failure)
    if everything:
        click.echo("Nothing will start until `shearpin release`.", err=as_json)
    if as_json:
        print_json({"stopped": list(result.stopped), "latched": live_runs.is_latched()})


def _stop_matching(wanted_id: str | None, repo: str | None, result: _StopResult) -> None:
    """Stop the runs, loops and guards that have the id `wanted_id` and were started in `repo`.

    If `wanted_id` is None, every id matches. If `repo` is None, every repository matches.
    """
    if wanted_id and home.classify_id(wanted_id) == "guard":
        # The guard is latched even if it is not running, since a service manager may be about to restart it.
        with suppress(OSError):
            live_runs.mark_stopped(wanted_id)
    for live in live_runs.list_live_runs():
        is_alive = process_tree.is_alive(live.supervisor)
        kind = home.classify_id(live.run)
        if wanted_id in (None, live.run) and repo in (None, live.repo):
            if live.repo.startswith(home.locate_fleet_folder() + os.sep):
                kind = "fleet"
            if is_alive:
                result.stopped[live.run] = kind
            if survivors := live_runs.stop(live):
                pids = sorted(process.pid for process in survivors)
                result.failure = f"these processes could not be killed: {pids}"
        elif not wanted_id and kind == "guard" and is_alive:
            result.guards_elsewhere.append(live.run)


def _describe_result(result: _StopResult, wanted_id: str | None, repo: str | None) -> list[str]:
    if result.stopped:
        lines = [
            f"Stopped {name}. {_HOW_TO_CONTINUE[kind].format(name)}" for name, kind in result.stopped.items()
        ]
    elif wanted_id:
        lines = [f"{wanted_id} is not running."]
    elif repo:
        lines = ["Nothing is running here."]
    else:
        lines = ["Nothing is running."]
    for name in result.guards_elsewhere:
        lines.append(f"{name} was started elsewhere, and still runs; `shearpin stop {name}` ends it.")
    return lines
