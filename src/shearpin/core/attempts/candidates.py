"""This module finds the candidates of the latest turn, and lets the rules for a turn be applied to a
candidate.

A candidate is work that may be chosen as the turn's result: one attempt (a call of an agent), or a merge
of several. Like a turn, it is stored as a `Step`.
"""

from dataclasses import replace

from shearpin.core.measuring.state import fold_measure
from shearpin.core.state import RunState, Step


def find_candidate(turn: Step, attempts: tuple[int, ...]) -> Step | None:
    """Return the attempt, or the latest merge, that consists of exactly these attempts."""
    for step in reversed((*turn.attempts, *turn.merges)):
        if step.candidate and step.candidate.attempts == attempts:
            return step
    return None


def get_candidate(turn: Step, attempts: tuple[int, ...]) -> Step:
    step = find_candidate(turn, attempts)
    assert step
    return step


def list_numbers(step: Step) -> tuple[int, ...]:
    """Return the numbers of the attempts that a candidate consists of."""
    assert step.candidate
    return step.candidate.attempts


def focus_on(state: RunState, step: Step) -> RunState:
    """Return the state as it would be if this candidate were the whole of the latest turn."""
    assert step.candidate
    measure = state.measure
    for event in step.candidate.measurements:
        measure = fold_measure(measure, event)
    return replace(state, steps=(*state.steps[:-1], step), measure=measure)
