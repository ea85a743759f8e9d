"""This module summarises a standing loop for scripts.

The summary includes every key of a run's summary, so a script can parse both in the same way.

A tick is one round of a standing loop.
"""

from typing import Literal

from shearpin.core import old_causes
from shearpin.core.causes import Cause
from shearpin.core.record import Record
from shearpin.core.summary import Distance, Run, RunStatus, format_timestamp
from shearpin.core.usage import Usage
from shearpin.standing.state import LoopState, Phase, Tick, TickKind

LoopCondition = Phase | Literal["interrupted"]
_OUTCOMES: dict[LoopCondition, RunStatus] = {
    "waiting": "running",
    "ticking": "running",
    "stopped": "stopped",
    "halted": "escalated",
    "ended": "passed",
    "interrupted": "interrupted",
}
"""The outcome for each condition. An idle loop has the outcome of its last tick."""
_TICK_CAUSES: dict[TickKind, Cause] = {
    "green": "green",
    "red": "red",
    "queue": "queue",
    "until": "until",
    "halt": "halt",
    "error": "tick-failed",
}


class TickSummary(Record):
    at: str
    found: TickKind
    said: str
    distance: Distance | None
    runs: list[str]
    """The ids of the runs that the tick started."""


class DaySummary(Record):
    turns: int
    cost: float | None
    max_turns: int | None
    max_cost: float | None


class LoopSummary(Record):
    state: LoopCondition
    spec: str | None
    every: float | None
    """The interval in seconds."""
    cron: str | None
    timezone: str
    ticks: int
    reds: int
    """The number of ticks in a row whose checks failed."""
    last_tick: TickSummary | None
    next_tick: str | None
    today: DaySummary
    accepted: bool
    """True if the spec and its rule files, as the last tick found them, may run unattended."""
    awaiting: list[str]
    """The runs that a person has yet to review."""


class StandingRun(Run):
    """A loop's summary, added to the run that its tick started. If there is no such run, `run` is the loop's own id."""

    standing: LoopSummary


def summarise_loop(
    name: str, state: LoopState, now: float, *, alive: bool, run: Run | None = None
) -> StandingRun:
    """Summarise the loop with the id `name`. `alive` says whether a process is running the loop."""
    standing = _make_loop_summary(state, now, alive)
    if run:
        return StandingRun(**dict(run), standing=standing)
    condition = standing.state
    last_tick = state.last or Tick(at=now, found="green", said="it has not ticked yet")
    reason = state.why or last_tick.said
    if condition == "interrupted":
        reason = "its supervisor died"
    seconds: float = 0
    if state.last and condition != "ticking":
        seconds = round(max((state.busy_until or 0) - last_tick.at, 0), 1)
    return StandingRun(
        run=name,
        outcome=_OUTCOMES.get(condition) or last_tick.outcome,
        cause=_find_cause(state, condition),
        reason=reason,
        review="accepted" if standing.accepted else "pending",
        branch=None,
        pull_request=None,
        base=state.commit,
        best=state.commit,
        usage=Usage(),
        billed=None,
        turns=[],
        unjudged_turn=None,
        goal=state.goal,
        agent="none",
        sandboxed=False,
        resets_at=None,
        repo=state.repo,
        started=format_timestamp(last_tick.at),
        seconds=seconds,
        baseline_distance=last_tick.distance,
        distance=last_tick.distance,
        question=None,
        notices=[],
        reviewed_by=None,
        loop=name,
        standing=standing,
    )


def _find_cause(state: LoopState, condition: LoopCondition) -> Cause | None:
    if condition == "interrupted":
        return "supervisor-died"
    if condition == "stopped":
        return state.stop_cause or old_causes.find_stop_cause(state.why)
    if condition == "halted":
        return "halt"
    if condition in ("idle", "ended") and state.last:
        return _TICK_CAUSES.get(state.last.found, state.last.stop_cause)
    return None


def _make_loop_summary(state: LoopState, now: float, alive: bool) -> LoopSummary:
    repeat, today = state.repeat, state.sum_daily_spend(now)
    condition: LoopCondition = state.phase
    if state.phase in ("waiting", "ticking") and not alive:
        condition = "interrupted"
    last_tick = next_tick = None
    if state.last:
        last_tick = _summarise_tick(state.last)
    if condition == "waiting" and state.next:
        next_tick = format_timestamp(state.next)
    return LoopSummary(
        state=condition,
        spec=state.source,
        every=repeat.every,
        cron=repeat.cron,
        timezone=str(repeat.zone),
        ticks=state.ticks,
        reds=state.reds,
        last_tick=last_tick,
        next_tick=next_tick,
        today=DaySummary(
            turns=today.turns,
            cost=today.cost,
            max_turns=repeat.max_turns_per_day,
            max_cost=repeat.max_cost_per_day,
        ),
        accepted=state.are_rules_accepted,
        awaiting=[run.run for run in state.runs if run.awaits_review],
    )


def _summarise_tick(tick: Tick) -> TickSummary:
    return TickSummary(
        at=format_timestamp(tick.at),
        found=tick.found,
        said=tick.said,
        distance=tick.distance,
        runs=list(tick.runs),
    )
