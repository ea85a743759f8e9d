"""This module summarises a run for scripts. `Run` is the result of `shearpin.run`, and the JSON of every command.

The exam is hidden tests that a second agent writes from the goal. An attempt is one of several calls of
an agent in one turn.
"""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import PlainSerializer, model_validator

from shearpin.core import old_causes
from shearpin.core.advice import Steer
from shearpin.core.causes import Cause
from shearpin.core.consent.given import describe_consents
from shearpin.core.consent.offers import PendingConsent, find_pending_consent
from shearpin.core.decisions.next_turn import find_next_backoff
from shearpin.core.events import Ending, Outcome
from shearpin.core.exam.descriptions import ExamSummary, count_project_tests, summarise_exam
from shearpin.core.findings import AuditWarning, Finding
from shearpin.core.goal.descriptions import list_open_tasks
from shearpin.core.measuring.descriptions import summarise_measure, summarise_turn_measurement
from shearpin.core.measuring.records import MeasureSummary, TurnMeasurement
from shearpin.core.record import Record, omitted_by_default
from shearpin.core.state import RunState, Step
from shearpin.core.usage import Usage
from shearpin.core.verdict import NO_VERDICT

ReviewStatus = Literal["pending", "accepted", "rejected"]

RunStatus = Outcome | Literal["running", "interrupted"]
"""The outcome of a run, or the state of a run that has no outcome yet."""


def _drop_zero_fraction(number: float) -> int | float:
    if number == int(number):
        return int(number)
    return number


Distance = Annotated[float, PlainSerializer(_drop_zero_fraction, return_type=int | float)]

EXIT_CODES: dict[RunStatus, int] = {"passed": 0, "exhausted": 3, "escalated": 4, "stopped": 5, "error": 6}


class AttemptSummary(Record):
    """One attempt of a turn. The keys that it shares with `TurnSummary` describe this attempt's own work."""

    attempt: int
    agent: str
    result: Literal["kept", "reverted", "unchanged"] | None
    """It is None until the turn has been judged."""
    distance: Distance | None
    findings: list[Finding]
    why: str
    usage: Usage
    ending: Ending | None
    """It is None while the agent works."""
    broke_boundary: bool
    share: list[str]
    """The files whose failures the attempt was given, cut short if many. It is empty if the attempts competed."""
    approach: str | None
    measure: TurnMeasurement | None = omitted_by_default(None)


class TurnSummary(Record):
    turn: int
    agent: str
    result: Literal["kept", "reverted", "unchanged"]
    distance: Distance | None
    """The distance is None for a broken build, and when a broken boundary kept the checks from being run."""
    findings: list[Finding]
    why: str
    commit: str | None
    usage: Usage
    free: bool
    """True if the turn counts against neither `max_turns` nor `patience`: it was set back, or follows a consent."""
    broke_boundary: bool
    measure: TurnMeasurement | None = omitted_by_default(None)
    """It is left out if the turn was not measured."""
    attempts: list[AttemptSummary] = omitted_by_default([])
    """It is left out unless the spec's `parallel` is above 1."""


class Run(Record):
    run: str
    outcome: RunStatus
    cause: Cause | None
    """A code for `reason`. A run that is under way has none."""
    reason: str
    review: ReviewStatus
    branch: str | None
    pull_request: str | None
    """The address of the draft pull request."""
    base: str
    """The baseline's commit. `best` is the commit of the best snapshot."""
    best: str
    usage: Usage
    billed: float | None
    """The part of the known cost that no subscription pays for."""
    turns: list[TurnSummary]
    """The turns that have been judged."""
    unjudged_turn: int | None
    """The number of a turn that is under way, or that was interrupted and will be judged on resume."""
    goal: str
    agent: str
    sandboxed: bool
    resets_at: str | None
    """The reset time of the quota that the run is waiting for, or that exhausted it."""
    repo: str
    started: str
    seconds: float
    baseline_distance: Distance | None
    distance: Distance | None
    """The distance of the best snapshot."""
    question: str | None
    notices: list[str]
    reviewed_by: str | None
    loop: str | None
    """The id of the standing loop that started the run."""
    tests: int | None = omitted_by_default(None)
    """How many of the user's own tests ran at the best snapshot. It is left out if no check names a number."""
    exam: ExamSummary | None = omitted_by_default(None)
    """It is left out if the run has no exam."""
    measure: MeasureSummary | None = omitted_by_default(None)
    """It is left out if the spec has no `[measure]`."""
    open_tasks: list[str] = omitted_by_default([])
    """The tasks that the agent left open in its notes. It is left out if there are none."""
    requests: list[str] = omitted_by_default([])
    """The changes that a person has asked for. It is left out if there are none."""
    steers: tuple[Steer, ...] = omitted_by_default(())
    """The advice that people have given with `steer`. It is left out if there is none."""
    pending_consent: PendingConsent | None = omitted_by_default(None)
    """It is left out unless the run ended with a refused change to tests or checks that a person could allow."""
    consents: tuple[str, ...] = omitted_by_default(())
    """A sentence for each consent that a person has given. It is left out if there is none."""
    audit_warnings: list[AuditWarning] = omitted_by_default([])
    """What the audit warned of before the run. It is left out if there was nothing."""
    unjudged_attempts: list[AttemptSummary] = omitted_by_default([])
    """The attempts of `unjudged_turn`. It is left out if there are none."""
    turns_left_out: int = omitted_by_default(0)
    """On the fleet: how many of a long run's judged turns are missing from `turns`."""

    # An older release stored no `cause`, so one is derived from the `reason` when such a record is loaded.
    _infer_missing_cause = model_validator(mode="before")(old_causes.add_cause)

    @property
    def judged_turns(self) -> int:
        return len(self.turns) + self.turns_left_out


def summarise(state: RunState, outcome: RunStatus, cause: Cause | None, reason: str) -> Run:
    baseline = state.steps[0].verdict or NO_VERDICT
    best = state.steps[state.best].verdict or NO_VERDICT
    review: ReviewStatus = "pending"
    reviewed_by = branch = pull_request = resets_at = None
    if state.review:
        review, reviewed_by = state.review.review, state.review.by
    if state.delivery:
        branch, pull_request = state.delivery.branch, state.delivery.draft or None
    if outcome != "passed":
        backoff = find_next_backoff(state.spec.budget, state)
        if backoff and backoff.is_reset_time:
            resets_at = format_timestamp(backoff.until)
    return Run(
        run=state.start.run,
        outcome=outcome,
        cause=cause,
        reason=reason,
        review=review,
        branch=branch,
        pull_request=pull_request,
        base=state.start.base.commit,
        best=state.result_snapshot.commit,
        usage=state.usage,
        billed=state.billed_cost,
        turns=[_summarise_turn(state, step) for step in state.turns if step.result],
        unjudged_turn=next((step.number for step in state.turns if not step.result), None),
        goal=state.spec.goal,
        agent=state.start.agent,
        sandboxed=state.conditions.sandboxed,
        resets_at=resets_at,
        repo=state.start.repo,
        started=format_timestamp(state.start.at),
        seconds=round(state.elapsed, 1),
        baseline_distance=baseline.distance,
        distance=best.distance,
        question=state.question,
        notices=list(state.notices),
        reviewed_by=reviewed_by,
        loop=state.start.origin.loop,
        tests=count_project_tests(state),
        exam=summarise_exam(state),
        measure=summarise_measure(state),
        open_tasks=list_open_tasks(state),
        requests=[request.text for request in state.requests],
        pending_consent=None if outcome == "running" else find_pending_consent(state),
        consents=tuple(describe_consents(state)),
        steers=state.steers,
        audit_warnings=list(state.start.audit_warnings),
        unjudged_attempts=_summarise_unjudged_attempts(state),
    )


def format_timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")


def _summarise_turn(state: RunState, step: Step) -> TurnSummary:
    assert step.verdict and step.result and step.end
    result = step.result
    if result == "held":
        # A held turn is not part of what the run delivers, unless a later turn makes up for it.
        result = "reverted"
    findings = []
    if result != "unchanged":
        findings = [*step.verdict.findings, *step.verdict.failures]
    commit = None
    if result == "kept":
        commit = step.end.snapshot.commit
    return TurnSummary(
        turn=step.number,
        agent=state.get_agent_name(step.agent),
        result=result,
        distance=step.verdict.distance,
        findings=findings,
        why=step.why,
        commit=commit,
        usage=step.usage,
        free=step.is_exempt_from_turn_limits,
        broke_boundary=step.result == "reverted" and bool(step.verdict.violations),
        measure=summarise_turn_measurement(state, step),
        attempts=[_summarise_attempt(state, attempt) for attempt in step.list_attempts()],
    )


def _summarise_unjudged_attempts(state: RunState) -> list[AttemptSummary]:
    last = state.steps[-1]
    if last.result:
        return []
    return [_summarise_attempt(state, attempt) for attempt in last.attempts]


def _summarise_attempt(state: RunState, step: Step) -> AttemptSummary:
    assert step.candidate and step.attempt
    assignment, verdict, result = step.candidate.assignment, step.verdict or NO_VERDICT, step.result
    distance = verdict.distance
    if result == "held":
        result = "reverted"
    if result == "unchanged":
        distance = (state.steps[step.parent].verdict or NO_VERDICT).distance
    return AttemptSummary(
        attempt=step.attempt,
        agent=state.get_agent_name(step.agent),
        result=result,
        distance=distance,
        findings=[*verdict.findings, *verdict.failures],
        why=step.why,
        usage=step.usage,
        ending=step.end.ending if step.end else None,
        broke_boundary=bool(verdict.violations),
        share=list(assignment.places),
        approach=assignment.approach or None,
        measure=summarise_turn_measurement(state, step),
    )
