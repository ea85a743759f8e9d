"""Starting a standing loop's runs, within what the day has left."""

import time
from contextlib import suppress
from dataclasses import replace

from shearpin.core.causes import BY_STOP
from shearpin.core.events import Activity, Event, Origin, Started
from shearpin.core.spec import Budget
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.core.text import counted
from shearpin.loop import lifecycle
from shearpin.loop.context import RunContext
from shearpin.queue import entry_point
from shearpin.standing import approval, daily_budget
from shearpin.standing.standing_loop import StandingLoop
from shearpin.standing.state import Tick, TickFailure, TrackedRun
from shearpin.system.files import remove


def start_repair_run(post: StandingLoop, failure: TickFailure, distance: float | None) -> Tick:
    order, budget = post.order, _allowance(post)
    assert budget
    folder = lifecycle.start(
        order.spec.model_copy(update={"budget": budget}),
        _make_context(post, failure),
        origin=Origin(loop=post.book.id, batch=order.batch),
        base=failure.commit,
    )
    state, run = folder.look()
    assert state.end
    if run.cause == "nothing-to-do":
        post.tell("The checks passed when they were run again, so that run is dropped.")
        remove(folder.path)
        post.update(runs=tuple(each for each in post.memory.runs if each.run != run.run))
        return Tick(found="green", said=f"green at {failure.commit[:7]}", distance=0)
    said = f"red at {failure.commit[:7]}; run {run.run} {run.outcome}: {run.reason}"
    return _after([run], Tick(found="red", said=said, outcome=state.end.outcome, distance=distance))


def work_queue(post: StandingLoop) -> Tick:
    order = post.order

    def allowance() -> Budget | None:
        # Each row starts from the user's files as they are by then, rule files included.
        with suppress(approval.NeedsApproval):
            approval.check(post, post.memory.commit)
            return _allowance(post)
        return None

    shift = entry_point.work(
        order.spec,
        _make_context(post, None),
        allowance=allowance,
        loop=post.book.id,
        base=post.memory.commit if post.repeat.ref else None,
    )
    approval.check(post, post.memory.commit)
    runs, outcome = [folder.look()[1] for folder in shift.runs], shift.outcome
    if not runs and (spent := _left(post).spent) and entry_point.is_due(order.spec, order.context.cwd):
        return Tick(found="queue", said=f"the open rows wait for tomorrow; {spent}", outcome="exhausted")
    return _after(runs, Tick(found="queue", said=shift.summary, outcome=outcome))


def _after(runs: list[Run], tick: Tick) -> Tick:
    """Whoever stops a loop's run does not want the next tick to start another."""
    tick = tick.model_copy(update={"runs": tuple(run.run for run in runs)})
    if tick.outcome != "stopped":
        return tick
    stopped = next((run for run in runs if run.outcome == "stopped"), None) or BY_STOP
    return tick.model_copy(update={"found": "stop", "said": stopped.reason, "stop_cause": stopped.cause})


def _left(post: StandingLoop) -> daily_budget.DailyBudgetLeft:
    post.catch_up()
    return daily_budget.left(post.repeat, post.order.spec.budget, post.memory.today(time.time()))


def _allowance(post: StandingLoop) -> Budget | None:
    if (rest := _left(post)).spent:
        return None
    whole = post.order.spec.budget
    budget = daily_budget.capped(whole, rest, priced=post.memory.priced)
    limits = {"max_turns": counted(budget.max_turns, "turn"), "max_cost": f"${budget.max_cost:,.2f}"}
    if lowered := _lowered(whole, budget):
        post.tell(f"The day's budget leaves {' and '.join(limits[key] for key in lowered)} for this run.")
    return budget


def _lowered(whole: Budget, budget: Budget) -> tuple[str, ...]:
    return tuple(key for key in ("max_turns", "max_cost") if getattr(budget, key) < getattr(whole, key))


def _make_context(post: StandingLoop, failure: TickFailure | None) -> RunContext:
    def track(news: Event | Activity, state: RunState) -> None:
        """A run is in the loop's file before its first turn, so that no crash hides what it spends."""
        if isinstance(news, Started):
            lowered = _lowered(post.order.spec.budget, state.spec.budget)
            run = TrackedRun(
                run=news.run, at=news.at, rules=post.memory.rules, failure=failure, lowered=lowered
            )
            post.save(runs=(*post.memory.runs, run))

    return replace(post.order.context.with_first_observer(track), tell=post.tell)
