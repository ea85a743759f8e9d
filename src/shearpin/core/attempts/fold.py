"""This module applies the events of a turn's attempts to that turn, which is always the latest.

An attempt is one of several calls of an agent. A candidate is an attempt or a merge of several, stored as a
`Step`.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, assert_never

from shearpin.core import events as ev
from shearpin.core.attempts.candidates import focus_on, get_candidate, list_numbers
from shearpin.core.measuring.state import fold_measure
from shearpin.core.state import Candidate, RunState, Step
from shearpin.core.usage import Usage

Fold = Callable[[RunState, ev.Event], RunState]


def make_attempts(turn: Step, event: ev.AttemptsStarted) -> tuple[Step, ...]:
    return tuple(
        Step(turn.number, turn.parent, assignment.agent, candidate=Candidate((number,), assignment))
        for number, assignment in enumerate(event.assignments, 1)
    )


def fold_attempts(state: RunState, event: ev.AttemptEvent, fold: Fold) -> RunState:
    """Apply one event of the attempts to the state.

    `fold` is the function from `core/fold.py`. It applies a candidate's verdict and measurements as it does a turn's.
    """
    turn = state.steps[-1]
    match event:
        case ev.AttemptSpent():
            state = _replace_candidate(state, replace(turn.attempts[event.attempt - 1], usage=event.usage))
            return _update_turn(state, usage=sum((each.usage for each in state.steps[-1].attempts), Usage()))
        case ev.AttemptEnded():
            step = _update_candidate(turn.attempts[event.attempt - 1], changed_lines=event.changed_lines)
            return _replace_candidate(*_add_files(state, step, event.end.model_copy(update={"at": event.at})))
        case ev.AttemptJudged():
            return _replace_candidate(
                state, _add_verdict(state, turn.attempts[event.attempt - 1], event.judged, fold)
            )
        case ev.AttemptsMerged():
            return _add_merge(state, event, fold)
        case ev.CandidateMeasured():
            step = get_candidate(turn, event.attempts)
            step = fold(focus_on(state, step), event.event).steps[-1]
            assert step.candidate
            measurements = (*step.candidate.measurements, event.event)
            return _replace_candidate(state, _update_candidate(step, measurements=measurements))
        case ev.AttemptsChosen():
            return _choose(state, event)
        case _:
            assert_never(event)


def add_file_hashes(state: RunState, end: ev.TurnEnded) -> tuple[RunState, dict[str, str]]:
    """Return an updated state, and the `file_hashes` for the step that ended with `end`.

    The state's `baseline_hashes` gains the old hash of each file that has now changed for the first time.
    """
    old_hashes = {path: old for path, (old, _) in end.changes.items()}
    new_hashes = {path: new for path, (_, new) in end.changes.items()}
    state = replace(state, baseline_hashes={**old_hashes, **state.baseline_hashes})
    return state, {**state.steps[state.head].file_hashes, **new_hashes}


def _add_files(state: RunState, step: Step, end: ev.TurnEnded) -> tuple[RunState, Step]:
    state, file_hashes = add_file_hashes(state, end)
    return state, replace(step, end=end, file_hashes=file_hashes)


def _add_verdict(state: RunState, step: Step, judged: ev.Judged, fold: Fold) -> Step:
    return _update_candidate(fold(focus_on(state, step), judged).steps[-1], judged=judged)


def _add_merge(state: RunState, event: ev.AttemptsMerged, fold: Fold) -> RunState:
    turn = state.steps[-1]
    candidate = Candidate((*event.onto, *event.added), merge=event)
    step = Step(turn.number, turn.parent, turn.attempts[event.onto[0] - 1].agent, candidate=candidate)
    if event.end and event.judged:
        state, step = _add_files(state, step, event.end)
        step = _add_verdict(state, step, event.judged, fold)
    return _update_turn(state, merges=(*turn.merges, step))


def _choose(state: RunState, event: ev.AttemptsChosen) -> RunState:
    turn, attempts = state.steps[-1], []
    for step in turn.attempts:
        if step.attempt in event.dropped:
            attempts.append(replace(step, result="reverted", why=event.dropped[step.attempt], progress=False))
        elif step.attempt in event.chosen:
            attempts.append(step)
        else:
            attempts.append(replace(step, result="unchanged"))
    # Copy the chosen candidate's pairs of samples to the turn. Its `Measured` event is left out here, because
    # that event is recorded again once the turn has its verdict.
    chosen, measure = get_candidate(turn, event.chosen), state.measure
    assert chosen.candidate
    for measurement in chosen.candidate.measurements:
        if not isinstance(measurement, ev.Measured):
            measure = fold_measure(measure, measurement)
    state = replace(state, measure=measure)
    return _update_turn(state, attempts=tuple(attempts), chosen=event.chosen, agent=chosen.agent)


def _replace_candidate(state: RunState, step: Step) -> RunState:
    """Put `step` in place of the stored candidate that consists of the same attempts."""
    turn = state.steps[-1]
    old = get_candidate(turn, list_numbers(step))
    attempts = tuple(step if each is old else each for each in turn.attempts)
    merges = tuple(step if each is old else each for each in turn.merges)
    return _update_turn(state, attempts=attempts, merges=merges)


def _update_candidate(step: Step, **fields: Any) -> Step:
    assert step.candidate
    return replace(step, candidate=replace(step.candidate, **fields))


def _update_turn(state: RunState, **fields: Any) -> RunState:
    return replace(state, steps=(*state.steps[:-1], replace(state.steps[-1], **fields)))
