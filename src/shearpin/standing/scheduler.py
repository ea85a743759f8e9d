"""This module is the main loop of a standing loop: it waits until a tick is due, does the tick, and repeats.

A tick's `found` is its kind, and its `said` is its message for the user. A loop halts when it needs a
person to accept its spec, and ends when the spec's `until` command passes.
"""

import time
from contextlib import suppress

from shearpin.core.causes import BY_STOP
from shearpin.core.errors import ShearpinError
from shearpin.core.summary import Run
from shearpin.loop.cleanup import clean_run
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.stop_signals import StopFinder, listen_for_stop
from shearpin.standing import approval, run_history, tick_checks
from shearpin.standing.standing_loop import LoopRequest, StandingLoop
from shearpin.standing.state import Phase, Tick, TickKind
from shearpin.standing.store import LoopBusy, LoopStore
from shearpin.standing.summary import StandingRun, summarise_loop
from shearpin.standing.tick import run_tick
from shearpin.standing.tick_wait import QueueWatch, wait_for_tick
from shearpin.system.git.repository import Repository
from shearpin.system.process import live_runs

_FINAL_PHASES: dict[TickKind, Phase] = {"until": "ended", "halt": "halted", "stop": "stopped"}
"""The kinds of tick that end the loop, each with the phase in which it leaves the loop."""
_PREFIXES: dict[TickKind, str] = {"halt": "halted: ", "error": "error: "}


def run_standing_loop(request: LoopRequest, *, once: bool) -> StandingRun:
    """Run ticks until the loop is stopped, halts or ends. With `once`, run a single tick."""
    live_runs.refuse_if_latched()
    repo = Repository.find_enclosing(request.context.cwd)
    store = LoopStore(request.name) if request.name else LoopStore.for_spec(request.spec, repo.root)
    loop = StandingLoop(request, repo, store)
    if not loop.state.accepted:
        # Check this before anything is written, so that a loop that was only ever refused leaves no folder.
        approval.require_approval(loop, commit=None)
    try:
        with store.hold_lock():
            # Read the state again, now that no other process can change it.
            loop = StandingLoop(request, repo, store)
            last_tick = _run_ticks(loop, once)
    except LoopBusy as busy:
        if not once:
            raise
        why = f"No tick: {busy}"
        loop.print_line(why)
        # Change the state only in memory, for the summary. The saved state belongs to the other process.
        loop.update(phase="ticking", why=why)
        return summarise_loop(store.id, loop.state, time.time(), alive=True)
    run = None
    if once and last_tick:
        run = _find_run_with_outcome(last_tick)
    return summarise_loop(store.id, loop.state, time.time(), alive=False, run=run)


def _find_run_with_outcome(tick: Tick) -> Run | None:
    """Return the latest of the tick's runs that ended as the tick did."""
    statuses = [RunFolder(run_id).load_status() for run_id in reversed(tick.runs)]
    return next((run for _, run in statuses if run.outcome == tick.outcome), None)


def _run_ticks(loop: StandingLoop, once: bool) -> Tick | None:
    """Run the loop while holding its lock, and return the last tick."""
    loop_id = loop.store.id
    _recover(loop)
    live_runs.forget_stop(loop_id)
    with listen_for_stop([loop_id]) as find_stop, live_runs.register(loop_id, str(loop.repo.root)):
        last_tick = _tick_once(loop, find_stop) if once else _tick_until_ended(loop, find_stop)
    is_person_present = loop.request.by_hand
    if is_person_present and last_tick and (advice := approval.suggest_next_step(loop, last_tick)):
        loop.print_line(advice)
    return last_tick


def _tick_once(loop: StandingLoop, find_stop: StopFinder) -> Tick:
    loop.request.context.on_standing_loop_start(loop.store.id)
    tick = run_tick(loop, find_stop, first=True)
    _save_final_phase(loop, tick)
    if tick.found == "halt":
        raise approval.NeedsApproval(tick.said)
    _print_tick(loop, tick)
    if tick.found not in _FINAL_PHASES:
        loop.save(phase="idle")
    return tick


def _tick_until_ended(loop: StandingLoop, find_stop: StopFinder) -> Tick | None:
    _check_at_start(loop)
    loop.print_line(f"{loop.store.id} is standing. `shearpin status` shows it, and `shearpin stop` ends it.")
    loop.save(phase="waiting", next=None)
    loop.request.context.on_standing_loop_start(loop.store.id)
    previous, queue_watch = None, QueueWatch(loop)
    while wait_for_tick(loop, previous, find_stop, queue_watch):
        tick = run_tick(loop, find_stop, first=previous is None)
        _save_final_phase(loop, tick)
        # Print a tick only if its message has changed, so that repeated lines do not fill a log.
        if previous is None or previous.said != tick.said:
            _print_tick(loop, tick)
        if tick.found in _FINAL_PHASES:
            return tick
        previous = tick
    request = find_stop() or BY_STOP
    loop.save(phase="stopped", why=request.reason, stop_cause=request.cause)
    loop.print_line(f"{loop.format_time(time.time())}  {request.reason}")
    return previous


def _save_final_phase(loop: StandingLoop, tick: Tick) -> None:
    if tick.found in _FINAL_PHASES:
        loop.save(phase=_FINAL_PHASES[tick.found], why=tick.said, stop_cause=tick.stop_cause)


def _print_tick(loop: StandingLoop, tick: Tick) -> None:
    loop.print_line(f"{loop.format_time(tick.at)}  {_PREFIXES.get(tick.found, '')}{tick.said}")


def _check_at_start(loop: StandingLoop) -> None:
    """Refuse an unaccepted loop now, while the user is there, and not at its first tick in the night."""
    try:
        approval.require_approval(loop, commit=None)
    except approval.NeedsApproval as halt:
        loop.save(phase="halted", why=str(halt))
        raise


def _recover(loop: StandingLoop) -> None:
    """Clean up after an earlier process of this loop that died, and record what its run had spent."""
    live_runs.kill_leftovers(loop.store.id)
    tick_checks.clear_scratch(RunFolder(loop.store.id))
    for run in loop.state.runs:
        folder = RunFolder(run.run)
        died_while_registered = live_runs.find_live_run(folder.id) and not live_runs.is_running(folder.id)
        if died_while_registered:
            with suppress(ShearpinError, OSError):
                clean_run(folder, before_deleting=run_history.sync_loop_state)
