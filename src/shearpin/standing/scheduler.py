"""Keeping a loop standing: a tick when one is due, and a wait that any stop ends."""

import time
from contextlib import suppress

from shearpin.core.causes import BY_STOP
from shearpin.core.errors import ShearpinError
from shearpin.loop.cleanup import clean_run
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.stop_signals import stoppable
from shearpin.standing import approval, run_history, tick_checks
from shearpin.standing.standing_loop import LoopRequest, StandingLoop
from shearpin.standing.state import Found, Phase, Tick
from shearpin.standing.store import LoopBusy, LoopStore
from shearpin.standing.summary import StandingRun, summarise_loop
from shearpin.standing.tick import tick
from shearpin.standing.tick_wait import QueueWatch, wait
from shearpin.system.git.repository import Repository
from shearpin.system.process import live_runs

_ENDINGS: dict[Found, Phase] = {"until": "ended", "halt": "halted", "stop": "stopped"}
_PREFIXES: dict[Found, str] = {"halt": "halted: ", "error": "error: "}


def serve(order: LoopRequest, *, once: bool) -> StandingRun:
    """Returns when the loop is stopped, halts or ends or, with `once`, after a tick."""
    live_runs.refuse_if_latched()
    repo = Repository.around(order.context.cwd)
    book = LoopStore(order.name) if order.name else LoopStore.of(order.spec, repo.root)
    if not (post := StandingLoop(order, repo, book)).memory.accepted:
        # Before anything is written: a loop that was only ever refused is no loop.
        approval.check(post, None)
    try:
        with book.locked():
            post = StandingLoop(order, repo, book)
            last = _hold(post, once)
    except LoopBusy as busy:
        if not once:
            raise
        post.tell(why := f"No tick: {busy}")
        post.update(phase="ticking", why=why)
        return summarise_loop(book.id, post.memory, time.time(), alive=True)
    runs = [RunFolder(name).look()[1] for name in reversed(last.runs)] if once and last else []
    run = next((run for run in runs if last and run.outcome == last.outcome), None)
    return summarise_loop(book.id, post.memory, time.time(), alive=False, run=run)


def _hold(post: StandingLoop, once: bool) -> Tick | None:
    name = post.book.id
    _recover(post)
    live_runs.forget_stop(name)
    with stoppable([name]) as stop, live_runs.on_record(name, str(post.repo.root)):
        if not once:
            _check_at_start(post)
            post.tell(f"{name} is standing. `shearpin status` shows it, and `shearpin stop` ends it.")
        last, watch = None, QueueWatch(post)
        while once or wait(post, last, stop, watch):
            previous, last = last, tick(post, stop, first=last is None)
            if last.found in _ENDINGS:
                post.save(phase=_ENDINGS[last.found], why=last.said, stop_cause=last.stop_cause)
            if last.found == "halt" and once:
                raise approval.NeedsApproval(last.said)
            # A line for every quiet tick would fill a log, and hide the ones that matter.
            if not previous or previous.said != last.said:
                post.tell(f"{post.clock(last.at)}  {_PREFIXES.get(last.found, '')}{last.said}")
            if last.found in _ENDINGS:
                break
            if once:
                post.save(phase="idle")
                break
        else:
            request = stop() or BY_STOP
            post.save(phase="stopped", why=request.reason, stop_cause=request.cause)
            post.tell(f"{post.clock(time.time())}  {post.memory.why}")
    if post.order.by_hand and last and (step := approval.next_step(post, last)):
        post.tell(step)
    return last


def _check_at_start(post: StandingLoop) -> None:
    """Whoever starts a schedule hears now that it is refused, and not at its first tick in the night."""
    try:
        approval.check(post, None)
    except approval.NeedsApproval as halt:
        post.save(phase="halted", why=str(halt))
        raise


def _recover(post: StandingLoop) -> None:
    """Clear up after a process of this loop that died, and learn what its run had spent."""
    live_runs.sweep(post.book.id)
    tick_checks.clear(RunFolder(post.book.id))
    for folder in (RunFolder(run.run) for run in post.memory.runs):
        if live_runs.registered(folder.id) and not live_runs.is_running(folder.id):
            with suppress(ShearpinError, OSError):
                clean_run(folder, close_account=run_history.sync_loop_state)
