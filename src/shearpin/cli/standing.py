"""This module holds what `status` and `accept` do for a standing loop.

A standing loop is a spec that repeats, and a tick is one round of it.
"""

import click

from shearpin.cli.plain_output import print_json, print_warnings
from shearpin.core.errors import MachineError
from shearpin.loop import run_folder
from shearpin.standing import approval
from shearpin.standing import view as views
from shearpin.standing.state import LoopState
from shearpin.standing.status import load_loop, summarise_stored_loop
from shearpin.standing.store import LoopStore
from shearpin.standing.summary import StandingRun
from shearpin.system import home, journal
from shearpin.views.lines import make_console


def list_loops(repo: str | None) -> list[StandingRun]:
    """Return the loops of one repository or, with None, of all. The loop that ticked last comes first."""
    loops = []
    for store, state in _read_loops(repo):
        try:
            loops.append(summarise_stored_loop(store, state))
        except MachineError as error:
            print_warnings([error])
    return sorted(loops, key=lambda loop: loop.started, reverse=True)


def show_loop(name: str, as_json: bool) -> None:
    loop = load_loop(name)
    if as_json:
        print_json(loop.model_dump())
    else:
        make_console().print(*views.format_overview(loop), sep="\n")


def accept_loop(prefix: str | None, as_json: bool) -> bool:
    """Accept a standing loop and return True, or return False if the user means a run.

    The user means a loop if `prefix` names one or, with no prefix, if the latest thing done in this
    repository was a manual tick.
    """
    name = _find_latest_tick_or_run() if prefix is None else home.find_run(prefix)
    if name is None or home.classify_id(name) != "loop":
        return False
    store = LoopStore(name)
    state = approval.accept(store)
    click.echo(
        f"Accepted {name}. It may run unattended until its spec or its rule files change.", err=as_json
    )
    if as_json:
        print_json(summarise_stored_loop(store, state).model_dump())
    return True


def _find_latest_tick_or_run() -> str | None:
    """Return the id of the newest thing in this repository that `accept` could mean.

    The candidates are the latest run, and each loop whose manual tick awaits acceptance. Return None if
    there is no such loop.
    """
    repo = home.find_enclosing_repository()
    if repo is None:
        return None
    # A loop's `trial` is set while its last manual tick awaits acceptance.
    candidates = [
        (state.last.at, store.id) for store, state in _read_loops(repo) if state.trial and state.last
    ]
    if not candidates:
        return None
    runs, _ = run_folder.list_runs(repo)
    if runs and (start := journal.read_start(runs[0].journal)):
        candidates.append((start.at, start.run))
    _, newest_id = max(candidates)
    return newest_id


def _read_loops(repo: str | None) -> list[tuple[LoopStore, LoopState]]:
    loops = []
    for store in map(LoopStore, home.list_ids("loop")):
        try:
            state = store.read()
            if state and repo in (None, state.repo):
                loops.append((store, state))
        except MachineError as error:
            print_warnings([error])
    return loops
