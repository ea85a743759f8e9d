"""This module updates a standing loop's state from the journals of its runs, which hold the spend and the reviews.

A tick is one round of a standing loop.
"""

import time
from contextlib import suppress

from shearpin.core.causes import BUDGET_KEYS
from shearpin.core.durations import DAY
from shearpin.core.errors import NewerFormatError, ShearpinError, UsageError
from shearpin.core.fold import replay
from shearpin.core.spec import Budget
from shearpin.core.state import RunState
from shearpin.loop.review.branch import has_work
from shearpin.loop.run_folder import RunFolder
from shearpin.standing import daily_budget
from shearpin.standing.state import LoopState, Rules, TrackedRun
from shearpin.standing.store import LoopStore
from shearpin.system import journal
from shearpin.system.files import remove
from shearpin.system.process import live_runs

KEPT_RUNS = 100
ON_ANOTHER_MACHINE = -1
"""The value of `TrackedRun.read` for a run whose journal is on another machine. Such a run is not updated.

For any other run, that field is the size of the journal when it was last read.
"""
_KEPT_RULES = 10
"""A loop remembers this many versions of its rules (its spec and rule files) that a person has accepted."""
_KEPT_PATHS = 20
"""Of the files that accepting a run changed in the user's checkout, this many are remembered."""
_TWO_DAYS = 2 * DAY
_MAX_IDLE_SECONDS = 8 * DAY
"""A standing loop ticks at least weekly, so one that has been idle for longer than this is no longer in use."""


def catch_up(loop_state: LoopState) -> LoopState:
    """Return the loop's state, updated from each run whose journal has grown since it was last read."""
    runs = []
    for run in loop_state.runs:
        path = RunFolder(run.run).journal
        try:
            if run.read != ON_ANOTHER_MACHINE and (size := path.stat().st_size) != run.read:
                events = journal.read(path)
                state = replay(events)
                charges = tuple(daily_budget.collect_charges(events))
                run = _update_from_state(run, state).model_copy(update={"read": size, "charges": charges})
                if state.review and state.review.review == "accepted":
                    loop_state = add_accepted_rules(loop_state, run.rules)
        except NewerFormatError:
            # The run's spend and review are unknown, so the loop must not go on as if it had none.
            raise
        except (FileNotFoundError, ShearpinError):
            # Stop waiting for a review, because the run's journal is gone or damaged. Its known spend still counts.
            run = run.model_copy(update={"lapsed": True})
        runs.append(run)
    return loop_state.model_copy(update={"runs": tuple(runs)})


def add_accepted_rules(loop_state: LoopState, rules: Rules) -> LoopState:
    earlier = [accepted for accepted in loop_state.accepted if accepted != rules]
    return loop_state.model_copy(update={"accepted": (*earlier, rules)[-_KEPT_RULES:]})


def prune_runs(loop_state: LoopState, now: float) -> LoopState:
    """Delete the folders of old runs that await no review. Their branches are kept."""
    # Keep any run with a charge in the last two days, because the daily budget may still count it.
    old_ids = {
        run.run
        for run in loop_state.runs[:-KEPT_RUNS]
        if not run.awaits_review
        and not live_runs.is_running(run.run)
        and all(charge.at < now - _TWO_DAYS for charge in run.charges)
    }
    for run_id in old_ids:
        with suppress(OSError):
            remove(RunFolder(run_id).path)
    return loop_state.model_copy(
        update={"runs": tuple(run for run in loop_state.runs if run.run not in old_ids)}
    )


def sync_loop_state(state: RunState) -> None:
    """Save a run's spend and review in its standing loop's state. Call this before deleting the run's folder."""
    loop_id, run_id = state.start.origin.loop, state.start.run
    if loop_id is None:
        return
    store = LoopStore(loop_id)
    if not store.file.exists():
        return
    size = RunFolder(run_id).journal.stat().st_size
    loop_state = store.read()
    if loop_state and any(run.run == run_id and run.read != size for run in loop_state.runs):
        with store.hold_lock():
            store.write(catch_up(store.read() or loop_state))


def is_loop_needed(loop_id: str, idle_seconds: float) -> bool:
    """Return True if a loop's state is still needed: for today's spend, for its runs, or for cron's next tick."""
    loop_state = LoopStore(loop_id).read()
    if loop_state is None:
        return False
    today = loop_state.sum_daily_spend(time.time())
    has_runs = any(RunFolder(run.run).journal.exists() for run in loop_state.runs)
    awaits_cron = loop_state.phase == "idle" and loop_state.accepted and idle_seconds < _MAX_IDLE_SECONDS
    return bool(today.turns or today.cost or has_runs or awaits_cron)


def find_running_run(loop_state: LoopState) -> str | None:
    return next((run.run for run in loop_state.runs if live_runs.is_running(run.run)), None)


def cap_to_daily_budget(state: RunState, budget: Budget) -> Budget:
    """Return the budget for resuming a run. If a standing loop started the run, lower it to what the day has left."""
    loop_id = state.start.origin.loop
    if loop_id is None or (loop_state := LoopStore(loop_id).read()) is None:
        return budget
    loop_state = catch_up(loop_state)
    if other := find_running_run(loop_state):
        raise UsageError(f"run {other} of the same standing loop is under way; resume when it has ended")
    left = daily_budget.compute_budget_left(
        loop_state.repeat, budget, loop_state.sum_daily_spend(time.time())
    )
    cost = state.usage.cost
    reports_its_cost = cost is not None and all(
        step.usage.cost is not None for step in state.turns if not step.is_exempt_from_turn_limits
    )
    capped = daily_budget.cap_budget(
        budget, left, agent_reports_cost=reports_its_cost, turns=state.turns_used, cost=cost or 0
    )
    # Allow the resume even when the day's budget is spent, if a turn that was paid for still has to be judged.
    can_judge_last_turn = state.steps[-1].result is None and capped.max_turns and capped.max_cost
    if left.exhausted_reason and not can_judge_last_turn:
        raise UsageError(f"the day's budget of {loop_id} is spent ({left.exhausted_reason}); resume tomorrow")
    return capped


def _update_from_state(run: TrackedRun, state: RunState) -> TrackedRun:
    outcome, exhausted_limit = None, None
    if state.end:
        outcome, exhausted_limit = state.end.outcome, BUDGET_KEYS.get(state.end.cause)
    # Do not call a person for a run that hit only the daily budget or a quota, because such a run has not given up.
    # `lowered` names the run's limits that were lowered to fit the daily budget.
    spent_own_budget = exhausted_limit is not None and exhausted_limit not in run.lowered
    needs_person = not state.review and (has_work(state) or spent_own_budget or outcome == "escalated")
    applied = []
    if state.review and state.review.applied:
        applied = sorted(state.steps[state.best].file_hashes)[:_KEPT_PATHS]
    return run.model_copy(
        update={"needs_person": needs_person, "errored": outcome == "error", "applied": tuple(applied)}
    )
