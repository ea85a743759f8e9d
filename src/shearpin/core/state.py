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


@dataclass(frozen=True)
class State:
    start: ev.Started
    spec: Spec
    steps: tuple[Step, ...]
    best: int = 0
    head: int = 0
    """The step that the workspace holds. It differs from the best only within `slack`."""
    resumed_after: int = 0
    elapsed: float = 0
    originals: Mapping[str, str] = field(default_factory=dict)
    """The baseline's hash of each file that any turn has touched."""
    question: str | None = None
    answers: tuple[tuple[str, str], ...] = ()
    notices: tuple[str, ...] = ()
    stop: str | None = None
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
        return sum((step.usage for step in self.turns), Usage())

    @property
    def stalled(self) -> int:
        """Turns in a row without progress."""
        return sum(1 for _ in takewhile(lambda step: not step.progress, reversed(self.recent)))

    @property
    def held(self) -> int:
        return sum(step.result == "held" for step in self.turns)

    def snapshot(self, number: int) -> ev.Snapshot:
        end = self.steps[number].end
        return end.snapshot if end else self.start.base


def replay(events: Iterable[ev.Event]) -> State:
    first, *rest = events
    if not isinstance(first, ev.Started):
        raise ValueError("a journal begins with the start of its run")
    state = State(start=first, spec=first.spec, steps=(Step(0, result="kept"),), elapsed=first.elapsed)
    for event in rest:
        state = fold(state, event)
    return state


def fold(state: State, event: ev.Event) -> State:
    state = replace(state, elapsed=max(state.elapsed, event.elapsed))
    match event:
        case ev.Started():
            raise ValueError("a run starts once")
        case ev.Resumed():
            return _resume(state, event)
        case ev.Noticed():
            return replace(state, notices=tuple(dict.fromkeys((*state.notices, event.message))))
        case ev.TurnStarted():
            return replace(state, steps=(*state.steps, Step(event.turn, parent=state.head)))
        case ev.Spent():
            return _amend(state, event.turn, usage=event.usage)
        case ev.TurnEnded():
            originals = {path: old for path, (old, _) in event.changes.items()} | dict(state.originals)
            files = dict(state.steps[state.head].files) | {p: new for p, (_, new) in event.changes.items()}
            state = replace(state, originals=originals, question=event.question)
            return _amend(state, event.turn, end=event, files=files)
        case ev.Judged():
            repeats = None if event.closer else _recurrence(state, state.steps[event.turn], event.verdict)
            facts = {"worse": event.worse, "progress": event.progress and repeats is None, "repeats": repeats}
            return _amend(state, event.turn, verdict=event.verdict, **facts)
        case ev.Settled():
            return _settle(_amend(state, event.turn, result=event.result, why=event.why), event)
        case ev.StopAsked():
            return replace(state, stop=event.reason)
        case ev.Delivered():
            return replace(state, delivery=event)
        case ev.Ended():
            return replace(state, end=event)
        case ev.Reviewed():
            return replace(state, review=event)
        case _:
            assert_never(event)


def _amend(state: State, number: int, **facts: Any) -> State:
    steps = state.steps
    return replace(state, steps=(*steps[:number], replace(steps[number], **facts), *steps[number + 1 :]))


def _resume(state: State, event: ev.Resumed) -> State:
    answers = state.answers + (((state.question or "", event.answer),) if event.answer else ())
    # A question that the human has not been shown yet must still reach them.
    seen = event.answer or (state.end and state.end.outcome == "escalated")
    baseline = state.steps[0].verdict
    if baseline and any(check.unusable for check in baseline.checks):
        state = _amend(state, 0, verdict=None)
    return replace(
        state,
        spec=state.spec.model_copy(update={"budget": event.budget}),
        resumed_after=len(state.turns),
        question=None if seen else state.question,
        answers=answers,
        stop=None,
        end=None,
    )


def _settle(state: State, event: ev.Settled) -> State:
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
        state = _amend(state, held.number, result=event.result, why=why)
    if event.result == "kept":
        return replace(state, best=event.turn, head=event.turn)
    return _amend(replace(state, head=state.best), event.turn, progress=False)


def _recurrence(state: State, step: Step, verdict: Verdict) -> int | None:
    """The earlier step that had this same tree or, failing alike, one of the files that this turn wrote.

    Going file by file sees a flap even while some other file keeps changing.
    """
    if not step.end:
        return None
    for earlier in state.steps[: step.number]:
        if not earlier.verdict or earlier.result == "unchanged" or earlier.number == step.parent:
            continue
        if state.snapshot(earlier.number).tree == step.end.snapshot.tree:
            return earlier.number
        if _failure(earlier.verdict) == _failure(verdict) and any(
            earlier.files.get(path, state.originals[path]) == new
            for path, (_, new) in step.end.changes.items()
        ):
            return earlier.number
    return None


def _failure(verdict: Verdict) -> tuple[list[str], set[tuple[str, str | None]]]:
    return [check.signature for check in verdict.checks], {(f.rule, f.path) for f in verdict.violations}
