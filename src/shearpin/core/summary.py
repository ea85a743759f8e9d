"""A run as scripts see it: the result of `shearpin.run`, and the JSON of every command."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import PlainSerializer, model_validator

from shearpin.core import old_causes
from shearpin.core.causes import Cause
from shearpin.core.decide import next_rest
from shearpin.core.events import Outcome
from shearpin.core.findings import Finding
from shearpin.core.record import Record, omitted_by_default
from shearpin.core.state import RunState, Step
from shearpin.core.usage import Usage

Standing = Outcome | Literal["running", "interrupted"]
Distance = Annotated[float, PlainSerializer(lambda n: int(n) if n == int(n) else n, return_type=int | float)]

EXIT_CODES: dict[Standing, int] = {"passed": 0, "exhausted": 3, "escalated": 4, "stopped": 5, "error": 6}


class TurnSummary(Record):
    turn: int
    agent: str
    result: Literal["kept", "reverted", "unchanged"]
    distance: Distance | None
    """None for a broken build, and when a boundary kept the checks from being run."""
    findings: list[Finding]
    why: str
    commit: str | None
    usage: Usage
    free: bool
    """A quota or a failing server cut it, so it counts against neither `max_turns` nor `patience`."""
    broke_boundary: bool


class Run(Record):
    run: str
    outcome: Standing
    cause: Cause | None
    """A code for `reason`. A run that is under way has none."""
    reason: str
    review: Literal["pending", "accepted", "rejected"]
    branch: str | None
    pull_request: str | None
    """The address of the draft."""
    base: str
    best: str
    usage: Usage
    billed: float | None
    """The part of the known cost that no subscription pays for."""
    turns: list[TurnSummary]
    """Those that have been judged."""
    unjudged_turn: int | None
    """A turn that is under way, or that was cut and will be judged on resume."""
    goal: str
    agent: str
    sandboxed: bool
    resets_at: str | None
    """When a quota that the run is waiting for, or was exhausted by, comes back."""
    repo: str
    started: str
    seconds: float
    baseline_distance: Distance | None
    distance: Distance | None
    """Of the best snapshot."""
    question: str | None
    notices: list[str]
    reviewed_by: str | None
    loop: str | None
    """The standing loop that asked for it."""
    turns_left_out: int = omitted_by_default(0)
    """On the fleet: how many of a long run's judged turns are missing from `turns`."""

    _add_cause = model_validator(mode="before")(old_causes.add_cause)

    @property
    def judged_turns(self) -> int:
        return len(self.turns) + self.turns_left_out


def summarise(state: RunState, outcome: Standing, cause: Cause | None, reason: str) -> Run:
    baseline, best = state.steps[0].verdict, state.steps[state.best].verdict
    rest = None if outcome == "passed" else next_rest(state.spec.budget, state)
    return Run(
        run=state.start.run,
        outcome=outcome,
        cause=cause,
        reason=reason,
        review=state.review.review if state.review else "pending",
        branch=state.delivery.branch if state.delivery else None,
        pull_request=(state.delivery and state.delivery.draft) or None,
        base=state.start.base.commit,
        best=state.snapshot(state.best).commit,
        usage=state.usage,
        billed=state.billed,
        turns=[_turn(state, step) for step in state.turns if step.result],
        unjudged_turn=next((step.number for step in state.turns if not step.result), None),
        goal=state.spec.goal,
        agent=state.start.agent,
        sandboxed=state.conditions.sandboxed,
        resets_at=timestamp(rest.until) if rest and rest.stated else None,
        repo=state.start.repo,
        started=timestamp(state.start.at),
        seconds=round(state.elapsed, 1),
        baseline_distance=baseline.distance if baseline else None,
        distance=best.distance if best else None,
        question=state.question,
        notices=list(state.notices),
        reviewed_by=state.review.by if state.review else None,
        loop=state.start.origin.loop,
    )


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")


def _turn(state: RunState, step: Step) -> TurnSummary:
    assert step.verdict and step.result and step.end
    failures = [finding for check in step.verdict.checks for finding in check.failures]
    return TurnSummary(
        turn=step.number,
        agent=state.agent_name(step.agent),
        # A held turn is not part of what the run delivers, unless a later one makes it so.
        result="reverted" if step.result == "held" else step.result,
        distance=step.verdict.distance,
        findings=[] if step.result == "unchanged" else [*step.verdict.findings, *failures],
        why=step.why,
        commit=step.end.snapshot.commit if step.result == "kept" else None,
        usage=step.usage,
        free=step.free,
        broke_boundary=step.result == "reverted" and bool(step.verdict.violations),
    )
