"""The state of a run: a fold of its events, the same when running, resuming and reporting."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, assert_never

from shearpin.core import events as ev
from shearpin.core.spec import Spec
from shearpin.core.usage import Usage
from shearpin.core.verdict import Verdict


@dataclass(frozen=True)
class Step:
    """A turn and its snapshot. Step 0 is the baseline."""

    number: int
    parent: int = 0
    """The step that it started from."""
    agent: int = 0
    usage: Usage = field(default_factory=Usage)
    end: ev.TurnEnded | None = None
    files: Mapping[str, str] = field(default_factory=dict)
    """The hash of each file that a turn on the way here has touched."""
    verdict: Verdict | None = None
    worse: bool = False
    progress: bool = False
    repeats: int | None = None
    """The earlier step whose state this one came back to."""
    result: ev.Result | None = None
    why: str = ""

    @property
    def free(self) -> bool:
        return self.end is not None and self.end.ending == "set back"


@dataclass(frozen=True)
class AgentStatus:
    """How an agent's latest turn ended."""

    at: float
    setback: ev.RecordedSetback | None
    quota: ev.RecordedQuota | None
    strikes: int
    """Its turns in a row that were set back in this way."""
    answered: bool = False
    """Its model has answered in this run, in that turn or an earlier one."""


@dataclass(frozen=True)
class RunState:
    start: ev.Started
    spec: Spec
    steps: tuple[Step, ...]
    best: int = 0
    head: int = 0
    """The step that the workspace holds. It differs from the best only within `slack`."""
    resumed_after: int = 0
    elapsed: float = 0
    now: float = 0
    """The time of the latest event, in seconds since the epoch."""
    conditions: ev.MachineConditions = field(default_factory=ev.MachineConditions)
    withdrawn: tuple[Usage, ...] = ()
    """The spend of the turns that were withdrawn."""
    reports: Mapping[int, AgentStatus] = field(default_factory=dict)
    stale: bool = False
    """A person may have mended the environment since the workspace's snapshot was judged."""
    retired: frozenset[int] = frozenset()
    waiting: ev.WaitStarted | None = None
    originals: Mapping[str, str] = field(default_factory=dict)
    """The baseline's hash of each file that any turn has touched."""
    question: str | None = None
    answers: tuple[tuple[str, str], ...] = ()
    notices: tuple[str, ...] = ()
    stop: ev.StopAsked | None = None
    answered_requests: frozenset[str] = frozenset()
    """The ids of the requests from the inbox that are in the journal."""
    delivery: ev.Delivered | None = None
    end: ev.Ended | None = None
    review: ev.Reviewed | None = None

    @property
    def turns(self) -> tuple[Step, ...]:
        return self.steps[1:]

    @property
    def recent(self) -> tuple[Step, ...]:
        """The turns since the last resume, which is when patience and recurrences start again."""
        return self.steps[self.resumed_after + 1 :]

    @property
    def usage(self) -> Usage:
        total = sum((step.usage for step in self.turns), sum(self.withdrawn, Usage()))
        return total.model_copy(update={"subscription": False}) if self.billed else total

    @property
    def billed(self) -> float | None:
        """The known cost that no subscription pays for."""
        parts = (*self.withdrawn, *(step.usage for step in self.turns))
        return sum((part for part in parts if not part.subscription), Usage()).cost

    @property
    def turns_used(self) -> int:
        return sum(not step.free for step in self.turns)

    def stalled(self, agent: int) -> int:
        """The agent's turns since anyone made progress."""
        since = takewhile(lambda step: not step.progress, reversed(self.recent))
        return sum(step.agent == agent and not step.free for step in since)

    def has_answered(self, agent: int) -> bool:
        return agent in self.reports and self.reports[agent].answered

    def agent_name(self, agent: int) -> str:
        hired = self.conditions.agents
        return hired[agent].name if agent < len(hired) else self.start.agent

    @property
    def awaits_help(self) -> bool:
        return self.end is not None and self.end.outcome in ("escalated", "error")

    @property
    def held(self) -> int:
        return sum(step.result == "held" for step in self.turns)

    def snapshot(self, number: int) -> ev.Snapshot:
        end = self.steps[number].end
        return end.snapshot if end else self.start.base


def replay(events: Iterable[ev.Event]) -> RunState:
    first, *rest = events
    if not isinstance(first, ev.Started):
        raise ValueError("a journal begins with the start of its run")
    baseline = Step(0, result="kept")
    state = RunState(
        first, first.spec, (baseline,), elapsed=first.elapsed, now=first.at, conditions=first.conditions
    )
    for event in rest:
        state = fold(state, event)
    return state


def fold(state: RunState, event: ev.Event) -> RunState:
    state = replace(state, elapsed=max(state.elapsed, event.elapsed), now=event.at)
    match event:
        case ev.Started():
            raise ValueError("a run starts once")
        case ev.Resumed():
            return _resume(state, event)
        case ev.Noticed():
            return replace(state, notices=tuple(dict.fromkeys((*state.notices, event.message))))
        case ev.TurnStarted():
            return replace(
                state, steps=(*state.steps, Step(event.turn, parent=state.head, agent=event.agent))
            )
        case ev.Spent():
            return _amend(state, event.turn, usage=event.usage)
        case ev.TurnEnded():
            return _end_turn(state, event)
        case ev.WaitStarted():
            return replace(state, waiting=event)
        case ev.WaitEnded():
            return replace(state, waiting=None)
        case ev.Retired():
            return replace(state, retired=state.retired | {event.agent})
        case ev.Judged() if state.stale and event.turn == state.head:
            return _amend(replace(state, stale=False), event.turn, verdict=event.verdict)
        case ev.Judged():
            return _add_verdict(state, event)
        case ev.Settled():
            return _settle(_amend(state, event.turn, result=event.result, why=event.why), event)
        case ev.StopAsked():
            return replace(state, stop=event)
        case ev.RequestRefused():
            return replace(state, answered_requests=state.answered_requests | {event.id})
        case ev.Delivered():
            return replace(state, delivery=event)
        case ev.Ended():
            return replace(state, end=event)
        case ev.Reviewed():
            return replace(state, review=event)
        case _:
            assert_never(event)


def _amend(state: RunState, number: int, **facts: Any) -> RunState:
    steps = state.steps
    return replace(state, steps=(*steps[:number], replace(steps[number], **facts), *steps[number + 1 :]))


def _add_verdict(state: RunState, event: ev.Judged) -> RunState:
    repeats, progress = event.repeats, event.progress
    if repeats == "unrecorded":
        repeats = (
            None if event.closer else _find_old_recurrence(state, state.steps[event.turn], event.verdict)
        )
        progress = progress and repeats is None
    facts = {"worse": event.worse, "progress": progress, "repeats": repeats}
    return _amend(state, event.turn, verdict=event.verdict, **facts)


def _end_turn(state: RunState, event: ev.TurnEnded) -> RunState:
    step = state.steps[event.turn]
    earlier = state.reports.get(step.agent)
    alike = earlier and _is_overload(earlier.setback) == _is_overload(event.setback)
    strikes = 1 + (earlier.strikes if earlier and alike else 0) if event.ending == "set back" else 0
    answered = state.has_answered(step.agent) or bool(step.usage.tokens or step.usage.cost or event.changes)
    reports = {
        **state.reports,
        step.agent: AgentStatus(event.at, event.setback, event.quota, strikes, answered),
    }
    state = replace(state, reports=reports, question=event.question)
    if event.ending == "set back" and not event.changes and not event.oversized:
        return replace(state, steps=state.steps[:-1], withdrawn=(*state.withdrawn, step.usage))
    originals = {path: old for path, (old, _) in event.changes.items()} | dict(state.originals)
    files = dict(state.steps[state.head].files) | {path: new for path, (_, new) in event.changes.items()}
    return _amend(replace(state, originals=originals), event.turn, end=event, files=files)


def _is_overload(setback: ev.RecordedSetback | None) -> bool:
    return setback is not None and setback.kind == "overload"


def _resume(state: RunState, event: ev.Resumed) -> RunState:
    answers = state.answers + (((state.question or "", event.answer),) if event.answer else ())
    # A question that the human has not been shown yet must still reach them.
    seen = event.answer or (state.end and state.end.outcome == "escalated")
    # After a crash a wait goes on. A person who resumes may have mended the cause, and a refusal costs
    # nothing, so the agent is asked again. Overage and the reserve do cost, so those reports stand.
    afresh = {agent: replace(report, setback=None, strikes=0) for agent, report in state.reports.items()}
    return replace(
        state,
        conditions=event.conditions,
        reports=afresh if state.end else state.reports,
        stale=state.stale or state.awaits_help,
        retired=frozenset(),
        waiting=None,
        spec=state.spec.model_copy(update={"budget": event.budget}),
        resumed_after=len(state.turns),
        question=None if seen else state.question,
        answers=answers,
        stop=None,
        end=None,
    )


def _settle(state: RunState, event: ev.Settled) -> RunState:
    step = state.steps[event.turn]
    if event.result == "unchanged":
        return _amend(state, event.turn, verdict=state.steps[state.head].verdict)
    if event.result == "held":
        return replace(state, head=event.turn)
    if event.result == "reverted" and step.verdict and step.verdict.violations:
        # Only this turn broke a boundary, so the held turns before it stand.
        return _amend(state, event.turn, progress=False)
    for held in (s for s in state.turns if s.result == "held"):
        why = "" if event.result == "kept" else f"{held.why}, and no later turn made up for it"
        state = _amend(state, held.number, result=event.result, why=why, progress=False)
    if event.result == "kept":
        return replace(state, best=event.turn, head=event.turn)
    return _amend(replace(state, head=state.best), event.turn, progress=False)


def _find_old_recurrence(state: RunState, step: Step, verdict: Verdict) -> int | None:
    """Work out `repeats` for an event from before `Judged` recorded it.

    This function and its helper are frozen, so that old journals always replay alike. Today's rule is in `progress`.
    """
    if not step.end:
        return None
    for earlier in state.steps[: step.number]:
        if not earlier.verdict or earlier.result == "unchanged" or earlier.number == step.parent:
            continue
        if state.snapshot(earlier.number).tree == step.end.snapshot.tree:
            return earlier.number
        if _outline_old_failure(earlier.verdict) == _outline_old_failure(verdict) and any(
            earlier.files.get(path, state.originals[path]) == new
            for path, (_, new) in step.end.changes.items()
        ):
            return earlier.number
    return None


def _outline_old_failure(verdict: Verdict) -> tuple[list[str], set[tuple[str, str | None]]]:
    return [check.signature for check in verdict.checks], {(f.rule, f.path) for f in verdict.violations}
