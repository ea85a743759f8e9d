"""This module reads how a standing loop stands now, for a process other than the one that runs it."""

import time

from shearpin.core.errors import UsageError
from shearpin.standing import run_history
from shearpin.standing.state import LoopState
from shearpin.standing.store import LoopStore
from shearpin.standing.summary import StandingRun, summarise_loop
from shearpin.system.process import live_runs


def load_loop(name: str) -> StandingRun:
    store = LoopStore(name)
    state = store.read()
    if state is None:
        raise UsageError(f"{name} has not ticked yet")
    return summarise_stored_loop(store, state)


def summarise_stored_loop(store: LoopStore, state: LoopState) -> StandingRun:
    return summarise_loop(
        store.id, run_history.catch_up(state), time.time(), alive=live_runs.is_running(store.id)
    )
