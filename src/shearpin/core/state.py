"""This module folds the events of a run into its state.

Running, resuming and reporting all use the same `fold`, so they always agree. The state is a list of
steps: the baseline, then one step for each turn. Two numbers point into that list. `best` is the step
that the run would deliver, and `head` is the step that the next turn starts from. A turn is reverted
simply by leaving `head` where it was, or by moving it back to `best`. The driver resets the agent's files
to `head` before each turn.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, NamedTuple, assert_never

from shearpin.core import events as ev
from shearpin.core.causes import Cause
from shearpin.core.exam_result import ExamResult
from shearpin.core.exam_state import ExamState, fold_exam
from shearpin.core.measuring.state import MeasureState, fold_measure
from shearpin.core.proposal import Proposal
from shearpin.core.spec import Spec
from shearpin.core.steering import Steer, mark_unused, mark_used
from shearpin.core.usage import Usage
from shearpin.core.verdict import Verdict


@dataclass(frozen=True)
class Step:
    """A turn and its snapshot. Step 0 is the baseline."""

    number: int
    parent: int = 0
    """The number of the step that this turn started from."""
    agent: int = 0
    """The index of the agent that took this turn, in the spec's list of agents."""
    usage: Usage = field(default_factory=Usage)
    end: ev.TurnEnded | None = None
    file_hashes: Mapping[str, str] = field(default_factory=dict)
    """The hash of each file that this turn, or a turn that led to it, has changed."""
    verdict: Verdict | None = None
    worse: bool = False
    """True if the verdict was worse than that of the best step at the time."""
    progress: bool = False
    """True if the turn lowered a count, or made a check that has no count fail in another way. Settling may clear it."""
    repeats: int | None = None
    """The earlier step whose state this one came back to."""
    result: ev.Result | None = None
    why: str = ""
    proposal: Proposal | None = None
    """The changes to tests and checks that the turn was refused for, and that a person could consent to."""
    reference: ev.Snapshot | None = None
    """The consented reference that the turn was judged against, if that was not the run's own yet."""
    retry_of: int | None = None
    """The reverted turn whose work this one offers again, after a consent. Such a turn calls no agent."""

    @property
    def is_free(self) -> bool:
        """True if the turn counts against neither `max_turns` nor `patience`: it was set back, or is a retry."""
        return self.retry_of is not None or (self.end is not None and self.end.ending == "set back")


@dataclass(frozen=True)
class AgentStatus:
    """How an agent's latest turn ended."""

    at: float
    setback: ev.RecordedSetback | None
    quota: ev.RecordedQuota | None
    setbacks_in_a_row: int
    """The number of this agent's turns in a row that were set back, either all by its server or all by its quota."""
    has_answered: bool = False
    """True if the agent's model has answered in any turn of this run."""


class EarlierEnd(NamedTuple):
    """An end of the run that a resume has undone."""

    cause: Cause
    turns: int


@dataclass(frozen=True)
class RunState:
    start: ev.Started
    spec: Spec
    steps: tuple[Step, ...]
    reference: ev.Snapshot
    """The snapshot whose tests and checks the judge protects. It is the baseline until a person approves others."""
    best: int = 0
    """The number of the best step so far."""
    head: int = 0
    """The number of the step that the next turn starts from. It differs from `best` only within `slack`."""
    resumed_after: int = 0
    """The number of turns that there were at the last resume."""
    elapsed: float = 0
    now: float = 0
    """The time of the latest event, in seconds since the epoch."""
    conditions: ev.MachineConditions = field(default_factory=ev.MachineConditions)
    withdrawn_usage: tuple[Usage, ...] = ()
    """The spend of the turns that were set back before they changed anything, and so have no step."""
    agent_statuses: Mapping[int, AgentStatus] = field(default_factory=dict)
    is_verdict_stale: bool = False
    """True if `head` must be judged again, because a person may have fixed the environment before resuming."""
    retired: frozenset[int] = frozenset()
    """The indexes of the agents that get no more turns."""
    waiting: ev.WaitStarted | None = None
    baseline_hashes: Mapping[str, str] = field(default_factory=dict)
    """The baseline's hash of each file that any turn has touched."""
    question: str | None = None
    answers: tuple[tuple[str, str], ...] = ()
    """Each question that a person has answered, paired with the answer."""
    requests: tuple[ev.ChangesRequested, ...] = ()
    requested_after: int = 0
    """The number of turns that there were at the latest request for changes."""
    earlier_ends: tuple[EarlierEnd, ...] = ()
    notices: tuple[str, ...] = ()
    stop: ev.StopAsked | None = None
    answered_requests: frozenset[str] = frozenset()
    """The ids of the requests that other processes left in the run's inbox, and that are now in the journal."""
    steers: tuple[Steer, ...] = ()
    exam: ExamState = field(default_factory=ExamState)
    measure: MeasureState = field(default_factory=MeasureState)
    is_judging_only: bool = False
    """True from a person's consent until the next resume. The run then calls no agent."""
    consents: tuple[ev.Consented, ...] = ()
    turn_to_retry: int | None = None
    """The reverted turn that a consent has asked to be judged again, until that has begun."""
    delivery: ev.Delivered | None = None
    end: ev.Ended | None = None
    review: ev.Reviewed | None = None

    @property
    def turns(self) -> tuple[Step, ...]:
        return self.steps[1:]

    @property
    def recent_turns(self) -> tuple[Step, ...]:
        """The turns since the last resume. A resume restarts the counts of stalled turns and of `repeats`."""
        return self.steps[self.resumed_after + 1 :]

    @property
    def usage(self) -> Usage:
        total = sum(self._list_usages(), Usage())
        if self.billed_cost:
            # Some of the cost was billed, so do not mark the total as paid by a subscription.
            return total.model_copy(update={"subscription": False})
        return total

    @property
    def billed_cost(self) -> float | None:
        """The known cost that no subscription pays for."""
        return sum((usage for usage in self._list_usages() if not usage.subscription), Usage()).cost

    @property
    def has_called_agent(self) -> bool:
        return bool(self._list_usages())

    def _list_usages(self) -> list[Usage]:
        return [*self.exam.usages, *self.withdrawn_usage, *(step.usage for step in self.turns)]

    @property
    def best_exam_result(self) -> ExamResult | None:
        verdict = self.exam.last_verdict or self.steps[self.best].verdict
        if verdict is None:
            return None
        return verdict.exam

    def list_shown_tests(self) -> list[str]:
        """Return the ids of the exam's tests that verdicts have shown, the earliest first."""
        results = [step.verdict.exam for step in self.steps if step.verdict]
        return list(dict.fromkeys(result.shown.id for result in results if result and result.shown))

    @property
    def result_snapshot(self) -> ev.Snapshot:
        """The snapshot that the run delivers: the best one, with the exam's tests if a person has taken them."""
        return self.exam.committed or self.snapshot(self.best)

    @property
    def turns_used(self) -> int:
        return sum(not step.is_free for step in self.turns)

    def count_stalled_turns(self, agent: int) -> int:
        """Count this agent's turns since any agent last made progress."""
        stalled_turns = takewhile(lambda step: not step.progress, reversed(self.recent_turns))
        return sum(step.agent == agent and not step.is_free for step in stalled_turns)

    def has_answered(self, agent: int) -> bool:
        return agent in self.agent_statuses and self.agent_statuses[agent].has_answered

    def get_agent_name(self, agent: int) -> str:
        agents = self.conditions.agents
        if agent < len(agents):
            return agents[agent].name
        return self.start.agent

    @property
    def awaits_help(self) -> bool:
        return self.end is not None and self.end.outcome in ("escalated", "error")

    @property
    def held_count(self) -> int:
        return sum(step.result == "held" for step in self.turns)

    def find_snapshot_as_seen_by(self, number: int, turn: int) -> ev.Snapshot:
        """Return a step's snapshot as it was at some turn. An exam that was adopted since is no part of it."""
        end = self.steps[number].end
        if end and turn <= self.exam.adopted_after:
            return end.snapshot
        return self.snapshot(number)

    def snapshot(self, number: int) -> ev.Snapshot:
        """Return the snapshot of a step. For a turn that has not ended, that is the baseline."""
        adopted, end = self.exam.adopted, self.steps[number].end
        if adopted and adopted.turn == number:
            return adopted.snapshot
        if end is None:
            return self.start.base
        return end.snapshot


def replay(events: Iterable[ev.Event]) -> RunState:
    """Build the state of a run from all of its events."""
    first, *rest = events
    if not isinstance(first, ev.Started):
        raise ValueError("a journal begins with the start of its run")
    baseline = Step(0, result="kept")
    state = RunState(
        first,
        first.spec,
        (baseline,),
        first.base,
        elapsed=first.elapsed,
        now=first.at,
        conditions=first.conditions,
    )
    for event in rest:
        state = fold(state, event)
    return state


def fold(state: RunState, event: ev.Event) -> RunState:
    """Return the state after one more event."""
    state = replace(state, elapsed=max(state.elapsed, event.elapsed), now=event.at)
    if isinstance(event, ev.ExamEvent):
        return _add_exam_event(state, event)
    if isinstance(event, ev.MeasureEvent):
        return _add_measure_event(state, event)
    match event:
        case ev.Started():
            raise ValueError("a run starts once")
        case ev.Resumed():
            return _resume(state, event)
        case ev.Noticed():
            # `dict.fromkeys` drops a duplicate and keeps the order.
            return replace(state, notices=tuple(dict.fromkeys((*state.notices, event.message))))
        case ev.TurnStarted():
            step = Step(event.turn, parent=state.head, agent=event.agent)
            return replace(state, steps=(*state.steps, step), steers=mark_used(state.steers, event.turn))
        case ev.Spent():
            return _update_step(state, event.turn, usage=event.usage)
        case ev.TurnEnded():
            return _end_turn(state, event)
        case ev.WaitStarted():
            return replace(state, waiting=event)
        case ev.WaitEnded():
            return replace(state, waiting=None)
        case ev.Retired():
            return replace(state, retired=state.retired | {event.agent})
        case ev.Judged():
            return _add_verdict(state, event)
        case ev.Settled():
            return _settle(_update_step(state, event.turn, result=event.result, why=event.why), event)
        case ev.Consented():
            consents = (*state.consents, event)
            return replace(state, consents=consents, turn_to_retry=event.turn, is_judging_only=True)
        case ev.TurnRetried():
            return _add_retry(replace(state, turn_to_retry=None), event)
        case ev.Steered() | ev.RequestRefused():
            return _answer_request(state, event)
        case _:
            return _add_closing_event(state, event)


def _answer_request(state: RunState, event: ev.Steered | ev.RequestRefused) -> RunState:
    if isinstance(event, ev.Steered):
        state = replace(state, steers=(*state.steers, Steer(text=event.text, by=event.by)))
    return replace(state, answered_requests=state.answered_requests | {event.id})


def _add_closing_event(
    state: RunState, event: ev.StopAsked | ev.Delivered | ev.Ended | ev.Reviewed
) -> RunState:
    match event:
        case ev.StopAsked():
            return replace(state, stop=event)
        case ev.Delivered():
            return replace(state, delivery=event)
        case ev.Ended():
            return replace(state, end=event)
        case ev.Reviewed():
            return replace(state, review=event)
        case _:
            assert_never(event)


def _update_step(state: RunState, number: int, **fields: Any) -> RunState:
    steps = state.steps
    return replace(state, steps=(*steps[:number], replace(steps[number], **fields), *steps[number + 1 :]))


def _add_exam_event(state: RunState, event: ev.ExamEvent) -> RunState:
    """Fold an event into the exam's own state, and apply what it means for the rest of the run."""
    state = replace(state, exam=fold_exam(state.exam, event))
    match event:
        case ev.ExaminerEnded():
            call = state.exam.calls[-1]
            status = _make_agent_status(state, call.agent, event, bool(call.usage.tokens or call.usage.cost))
            return replace(state, agent_statuses={**state.agent_statuses, call.agent: status})
        case ev.ExamPrepared(problem=None):
            # If the checks pass at the baseline, judge it again, because the exam may show that there is work to do.
            baseline = state.steps[0].verdict
            return replace(state, is_verdict_stale=baseline is not None and baseline.passed)
        case ev.ExamTestDropped():
            state = replace(state, turn_to_retry=event.retry or state.turn_to_retry)
            return replace(_give_up_held_turns(state), is_verdict_stale=True, is_judging_only=True)
        case ev.ExamAdopted():
            # The reference moves, so that the judge protects the exam's tests if a person asks for changes.
            exam = replace(
                state.exam, last_verdict=state.steps[event.turn].verdict, adopted_after=len(state.turns)
            )
            return replace(_give_up_held_turns(state), exam=exam, reference=event.snapshot)
        case _:
            return state


def _add_measure_event(state: RunState, event: ev.MeasureEvent) -> RunState:
    """Fold an event into the state of `[measure]`, and add what a turn's pairs have shown to that turn."""
    state = replace(state, measure=fold_measure(state.measure, event))
    if not isinstance(event, ev.Measured):
        return state
    step = state.steps[event.turn]
    assert step.verdict
    return _update_step(
        state,
        event.turn,
        verdict=step.verdict.model_copy(update={"findings": (*step.verdict.findings, *event.findings)}),
        worse=event.worse,
        progress=event.outcome == "gain" or (step.progress and not event.worse),
        repeats=event.repeats,
    )


def _give_up_held_turns(state: RunState) -> RunState:
    """Go back to the best snapshot. Any held turns after it were worse."""
    for held in (turn for turn in state.turns if turn.result == "held"):
        state = _update_step(state, held.number, result="reverted", progress=False)
    return replace(state, head=state.best)


def _replace_verdict(state: RunState, event: ev.Judged) -> RunState:
    state = _update_step(state, event.turn, verdict=event.verdict)
    if event.verdict.exam:
        # A later turn that changed nothing has the same files, so it must not go on showing a dropped test as failing.
        for turn in state.turns:
            if turn.parent == event.turn and turn.result == "unchanged":
                state = _update_step(state, turn.number, verdict=event.verdict)
    return state


def _add_verdict(state: RunState, event: ev.Judged) -> RunState:
    if state.is_verdict_stale and event.turn == state.head:
        # `head` was judged again after a resume. Replace its verdict, and keep the rest of the step.
        return _replace_verdict(replace(state, is_verdict_stale=False), event)
    repeats, progress = event.repeats, event.progress
    if repeats == "unrecorded":
        # The event is from a release that did not record `repeats`.
        repeats = None
        if not event.closer:
            repeats = _find_old_recurrence(state, state.steps[event.turn], event.verdict)
        progress = progress and repeats is None
    state = _update_step(state, event.turn, proposal=event.proposal, reference=event.reference)
    return _update_step(
        state, event.turn, verdict=event.verdict, worse=event.worse, progress=progress, repeats=repeats
    )


def _end_turn(state: RunState, event: ev.TurnEnded) -> RunState:
    step = state.steps[event.turn]
    did_work = bool(step.usage.tokens or step.usage.cost or event.changes)
    statuses = {**state.agent_statuses, step.agent: _make_agent_status(state, step.agent, event, did_work)}
    state = replace(state, agent_statuses=statuses, question=event.question)
    if event.ending == "set back" and not event.changes and not event.oversized:
        # Withdraw the turn: drop its step, but keep what it spent.
        state = replace(state, steers=mark_unused(state.steers, event.turn))
        return replace(state, steps=state.steps[:-1], withdrawn_usage=(*state.withdrawn_usage, step.usage))
    return _add_files(state, event)


def _add_retry(state: RunState, event: ev.TurnRetried) -> RunState:
    if event.snapshot is None:
        return state
    original, number = state.steps[event.original], len(state.steps)
    assert original.end
    # The retry keeps what the agent said of its work, but not how the agent's call ended.
    files = {"turn": number, "snapshot": event.snapshot, "changes": event.changes}
    call = {"ending": "finished", "question": None, "fatal": None, "setback": None, "quota": None}
    step = Step(number, parent=state.head, agent=original.agent, retry_of=original.number)
    state = replace(state, steps=(*state.steps, step))
    return _add_files(state, original.end.model_copy(update=files | call))


def _add_files(state: RunState, event: ev.TurnEnded) -> RunState:
    old_hashes = {path: old for path, (old, _) in event.changes.items()}
    new_hashes = {path: new for path, (_, new) in event.changes.items()}
    state = replace(state, baseline_hashes={**old_hashes, **state.baseline_hashes})
    file_hashes = {**state.steps[state.head].file_hashes, **new_hashes}
    return _update_step(state, event.turn, end=event, file_hashes=file_hashes)


def _make_agent_status(
    state: RunState, agent: int, event: ev.TurnEnded | ev.ExaminerEnded, did_work: bool
) -> AgentStatus:
    setbacks_in_a_row = 0
    if event.ending == "set back":
        setbacks_in_a_row = 1
        earlier = state.agent_statuses.get(agent)
        if earlier and _is_overload(earlier.setback) == _is_overload(event.setback):
            setbacks_in_a_row += earlier.setbacks_in_a_row
    has_answered = state.has_answered(agent) or did_work
    return AgentStatus(event.at, event.setback, event.quota, setbacks_in_a_row, has_answered)


def _is_overload(setback: ev.RecordedSetback | None) -> bool:
    return setback is not None and setback.kind == "overload"


def _resume(state: RunState, event: ev.Resumed) -> RunState:
    resumed_after = len(state.turns)
    if (
        _was_cut_in_final_measurement(state)
        and not event.answer
        and not isinstance(event, ev.ChangesRequested)
    ):
        # Leave the patience spent, so that the run finishes that measurement and ends as it was going to.
        resumed_after = state.resumed_after
    if state.end:
        earlier_end = EarlierEnd(state.end.cause, len(state.turns))
        state = replace(
            state, earlier_ends=(*state.earlier_ends, earlier_end), measure=state.measure.forget_failures()
        )
    if isinstance(event, ev.ChangesRequested):
        state = replace(
            state, requests=(*state.requests, event), requested_after=len(state.turns), question=None
        )
    answers, question = state.answers, state.question
    if event.answer:
        answers += ((question or "", event.answer),)
    # Keep a question that the user has not been shown yet, because it must still reach them.
    if event.answer or (state.end and state.end.outcome == "escalated"):
        question = None

    # If the run had ended, forget the setbacks, because the person may have fixed the cause, and another
    # refusal costs nothing. Keep the quota, because it does cost something to run into paid credits, or into
    # the share that `reserve` leaves unused. If the run crashed instead, keep both, so that any wait goes on.
    statuses = dict(state.agent_statuses)
    if state.end:
        for agent, status in state.agent_statuses.items():
            statuses[agent] = replace(status, setback=None, setbacks_in_a_row=0)

    return replace(
        state,
        conditions=event.conditions,
        agent_statuses=statuses,
        is_verdict_stale=state.is_verdict_stale or state.awaits_help,
        is_judging_only=False,
        exam=replace(state.exam, fatal=None, committed=None),
        retired=frozenset(),
        waiting=None,
        spec=state.spec.model_copy(update={"budget": event.budget}),
        resumed_after=resumed_after,
        question=question,
        answers=answers,
        stop=None,
        end=None,
    )


def _was_cut_in_final_measurement(state: RunState) -> bool:
    was_cut = state.end is None or state.end.outcome == "stopped"
    return was_cut and any(state.measure.get_pairs(stage, state.best) for stage in ("target", "final"))


def _settle(state: RunState, event: ev.Settled) -> RunState:
    """Move `best` and `head` according to a turn's result."""
    step = state.steps[event.turn]
    if event.result == "unchanged":
        return _update_step(state, event.turn, verdict=state.steps[state.head].verdict)
    if event.result == "held":
        return replace(state, head=event.turn)
    if event.result == "reverted" and step.verdict and step.verdict.violations:
        # Revert only this turn, which broke a boundary. Any held turns before it stay held.
        return _update_step(state, event.turn, progress=False)
    # Keep or revert the held turns together with this turn.
    held_turns = [turn for turn in state.turns if turn.result == "held"]
    for held in held_turns:
        why = ""
        if event.result != "kept":
            why = f"{held.why}, and no later turn made up for it"
        state = _update_step(state, held.number, result=event.result, why=why, progress=False)
    if event.result == "kept":
        return replace(state, best=event.turn, head=event.turn, reference=step.reference or state.reference)
    return _update_step(replace(state, head=state.best), event.turn, progress=False)


def _find_old_recurrence(state: RunState, step: Step, verdict: Verdict) -> int | None:
    """Work out `repeats` for an event from before `Judged` recorded it.

    This function and its helper are frozen, so that old journals always replay alike. Today's rule is in
    `core/progress.py`.
    """
    if not step.end:
        return None
    for earlier in state.steps[: step.number]:
        if not earlier.verdict or earlier.result == "unchanged" or earlier.number == step.parent:
            continue
        if state.snapshot(earlier.number).tree == step.end.snapshot.tree:
            return earlier.number
        if _outline_old_failure(earlier.verdict) == _outline_old_failure(verdict) and any(
            earlier.file_hashes.get(path, state.baseline_hashes[path]) == new
            for path, (_, new) in step.end.changes.items()
        ):
            return earlier.number
    return None


def _outline_old_failure(verdict: Verdict) -> tuple[list[str], set[tuple[str, str | None]]]:
    return [check.signature for check in verdict.checks], {(f.rule, f.path) for f in verdict.violations}
