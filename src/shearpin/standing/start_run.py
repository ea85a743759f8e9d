"""This module starts a standing loop's runs, within what is left of the daily budget.

A tick's `found` is its kind, such as `red` if the checks fail. Its `said` is its message for the user.
"""

import time
from contextlib import suppress
from dataclasses import replace

from shearpin.core.causes import BY_STOP
from shearpin.core.events import Activity, Event, Origin, Started
from shearpin.core.spec import Budget
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.core.text import format_count
from shearpin.loop import lifecycle
from shearpin.loop.context import RunContext
from shearpin.queue import entry_point
from shearpin.standing import approval, daily_budget
from shearpin.standing.standing_loop import StandingLoop
from shearpin.standing.state import Tick, TickFailure, TrackedRun
from shearpin.system.files import remove


def start_repair_run(loop: StandingLoop, failure: TickFailure, distance: float | None) -> Tick:
    """Do a run that tries to fix the failure of a red tick, and return the tick's result."""
    budget = _make_run_budget(loop)
    assert budget
    folder = lifecycle.start(
        loop.request.spec.model_copy(update={"budget": budget}),
        _make_context(loop, failure),
        origin=Origin(loop=loop.store.id, batch=loop.request.batch),
        base=failure.commit,
    )
    state, run = folder.load_status()
    assert state.end
    if run.cause == "nothing-to-do":
        loop.print_line("The checks passed when they were run again, so that run is dropped.")
        remove(folder.path)
        loop.update(runs=tuple(tracked for tracked in loop.state.runs if tracked.run != run.run))
        return Tick(found="green", said=f"green at {failure.commit[:7]}", distance=0)
    message = f"red at {failure.commit[:7]}; run {run.run} {run.outcome}: {run.reason}"
    return _add_runs([run], Tick(found="red", said=message, outcome=state.end.outcome, distance=distance))


def work_queue(loop: StandingLoop) -> Tick:
    """Do a run for each open row of the loop's queue, and return the tick's result."""
    spec = loop.request.spec

    def make_row_budget() -> Budget | None:
        # Each row starts from the user's files as they are by then, so check the rule files again.
        with suppress(approval.NeedsApproval):
            approval.require_approval(loop, loop.state.commit)
            return _make_run_budget(loop)
        return None

    base = None
    if loop.repeat.ref:
        base = loop.state.commit
    result = entry_point.work_through_queue(
        spec, _make_context(loop, failure=None), make_budget=make_row_budget, loop=loop.store.id, base=base
    )
    # If changed rule files ended the work early, `make_row_budget` suppressed the error. Raise it now.
    approval.require_approval(loop, loop.state.commit)
    statuses = [folder.load_status() for folder in result.runs]
    runs = [run for _, run in statuses]
    if not runs:
        reason = _compute_budget_left(loop).exhausted_reason
        if reason and entry_point.is_due(spec, loop.request.context.cwd):
            return Tick(found="queue", said=f"the open rows wait for tomorrow; {reason}", outcome="exhausted")
    return _add_runs(runs, Tick(found="queue", said=result.summary, outcome=result.outcome))


def _add_runs(runs: list[Run], tick: Tick) -> Tick:
    """Add its runs to a tick. A stopped run stops the loop too, because its user does not want another to start."""
    tick = tick.model_copy(update={"runs": tuple(run.run for run in runs)})
    if tick.outcome != "stopped":
        return tick
    stopped = next((run for run in runs if run.outcome == "stopped"), None) or BY_STOP
    return tick.model_copy(update={"found": "stop", "said": stopped.reason, "stop_cause": stopped.cause})


def _compute_budget_left(loop: StandingLoop) -> daily_budget.DailyBudgetLeft:
    # First read what is new in the runs' journals, so that their latest spend counts.
    loop.catch_up()
    return daily_budget.compute_budget_left(
        loop.repeat, loop.request.spec.budget, loop.state.sum_daily_spend(time.time())
    )


def _make_run_budget(loop: StandingLoop) -> Budget | None:
    """Return the budget for the next run, or None if the daily budget is spent."""
    left = _compute_budget_left(loop)
    if left.exhausted_reason:
        return None
    spec_budget = loop.request.spec.budget
    budget = daily_budget.cap_budget(spec_budget, left, agent_reports_cost=loop.state.agent_reports_cost)
    limits = {"max_turns": format_count(budget.max_turns, "turn"), "max_cost": f"${budget.max_cost:,.2f}"}
    if lowered := _list_lowered_keys(spec_budget, budget):
        loop.print_line(
            f"The day's budget leaves {' and '.join(limits[key] for key in lowered)} for this run."
        )
    return budget


def _list_lowered_keys(spec_budget: Budget, budget: Budget) -> tuple[str, ...]:
    return tuple(key for key in ("max_turns", "max_cost") if getattr(budget, key) < getattr(spec_budget, key))


def _make_context(loop: StandingLoop, failure: TickFailure | None) -> RunContext:
    def track(event: Event | Activity, state: RunState) -> None:
        """Save a run in the loop's state before its first turn, so that a crash cannot hide what the run spends."""
        if isinstance(event, Started):
            lowered = _list_lowered_keys(loop.request.spec.budget, state.spec.budget)
            run = TrackedRun(
                run=event.run, at=event.at, rules=loop.state.rules, failure=failure, lowered=lowered
            )
            loop.save(runs=(*loop.state.runs, run))

    return replace(loop.request.context.with_first_observer(track), print_line=loop.print_line)
