"""A standing loop as scripts see it. It has every key of a run, so that one reader does for both."""

from typing import Literal

from shearpin.core import old_causes
from shearpin.core.causes import Cause
from shearpin.core.record import Record
from shearpin.core.summary import Distance, Run, Standing, timestamp
from shearpin.core.usage import Usage
from shearpin.standing.state import Found, LoopState, Phase

Condition = Phase | Literal["interrupted"]
_OUTCOMES: dict[Condition, Standing] = {
    "waiting": "running",
    "ticking": "running",
    "stopped": "stopped",
    "halted": "escalated",
    "ended": "passed",
    "interrupted": "interrupted",
}
_TICK_CAUSES: dict[Found, Cause] = {
    "green": "green",
    "red": "red",
    "queue": "queue",
    "until": "until",
    "halt": "halt",
    "error": "tick-failed",
}


class TickSummary(Record):
    at: str
    found: Found
    said: str
    distance: Distance | None
    runs: list[str]
    """Those that it started."""


class DaySummary(Record):
    turns: int
    cost: float | None
    max_turns: int | None
    max_cost: float | None


class LoopSummary(Record):
    state: Condition
    spec: str | None
    every: float | None
    """Seconds."""
    cron: str | None
    timezone: str
    ticks: int
    reds: int
    """Ticks in a row."""
    last_tick: TickSummary | None
    next_tick: str | None
    today: DaySummary
    accepted: bool
    """The spec and its rule files, as the last tick found them, may run unattended."""
    awaiting: list[str]
    """The runs that a person has yet to review."""


class StandingRun(Run):
    """The run that a tick started or, where `run` is the loop's own id, none."""

    standing: LoopSummary


def summarise_loop(
    name: str, memory: LoopState, now: float, *, alive: bool, run: Run | None = None
) -> StandingRun:
    standing = _standing(memory, now, alive)
    if run:
        return StandingRun(**dict(run), standing=standing)
    last, state = memory.last, standing.state
    said = last.said if last else "it has not ticked yet"
    distance = last.distance if last else None
    return StandingRun(
        run=name,
        outcome=_OUTCOMES.get(state) or (last.outcome if last else "passed"),
        cause=_find_cause(memory, state),
        reason="its supervisor died" if state == "interrupted" else memory.why or said,
        review="accepted" if standing.accepted else "pending",
        branch=None,
        pull_request=None,
        base=memory.commit,
        best=memory.commit,
        usage=Usage(),
        billed=None,
        turns=[],
        unjudged_turn=None,
        goal=memory.goal,
        agent="none",
        sandboxed=False,
        resets_at=None,
        repo=memory.repo,
        started=timestamp(last.at if last else now),
        seconds=round(max((memory.busy_until or 0) - last.at, 0), 1) if last and state != "ticking" else 0,
        baseline_distance=distance,
        distance=distance,
        question=None,
        notices=[],
        reviewed_by=None,
        loop=name,
        standing=standing,
    )


def _find_cause(memory: LoopState, state: Condition) -> Cause | None:
    if state == "interrupted":
        return "supervisor-died"
    if state == "stopped":
        return memory.stop_cause or old_causes.find_stop_cause(memory.why)
    if state == "halted":
        return "halt"
    if state in ("idle", "ended") and memory.last:
        return _TICK_CAUSES.get(memory.last.found, memory.last.stop_cause)
    return None


def _standing(memory: LoopState, now: float, alive: bool) -> LoopSummary:
    repeat, last, today = memory.repeat, memory.last, memory.today(now)
    state: Condition = "interrupted" if memory.phase in ("waiting", "ticking") and not alive else memory.phase
    return LoopSummary(
        state=state,
        spec=memory.source,
        every=repeat.every,
        cron=repeat.cron,
        timezone=str(repeat.zone),
        ticks=memory.ticks,
        reds=memory.reds,
        last_tick=TickSummary(
            at=timestamp(last.at),
            found=last.found,
            said=last.said,
            distance=last.distance,
            runs=list(last.runs),
        )
        if last
        else None,
        next_tick=timestamp(memory.next) if state == "waiting" and memory.next else None,
        today=DaySummary(
            turns=today.turns,
            cost=today.cost,
            max_turns=repeat.max_turns_per_day,
            max_cost=repeat.max_cost_per_day,
        ),
        accepted=memory.unaccepted(memory.rules) is None,
        awaiting=[run.run for run in memory.runs if run.awaits],
    )
