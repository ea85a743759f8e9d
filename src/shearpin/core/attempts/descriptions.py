"""This module describes a turn's attempts, or calls of an agent, in the same words for the prompt, terminal and page."""

from collections.abc import Sequence

from shearpin.core.state import Step
from shearpin.core.text import format_count, format_list, one_line


def name_work(turn: int, attempt: int | None) -> str:
    """Name a turn or one of its attempts, as in "turn 2" or "attempt 3 of turn 2"."""
    if attempt is None:
        return f"turn {turn}"
    return f"attempt {attempt} of turn {turn}"


def name_attempts(numbers: Sequence[int]) -> str:
    """Name attempts, as in "attempt 2" or "attempts 1, 2 and 4"."""
    *others, last = sorted(numbers)
    if not others:
        return f"attempt {last}"
    return f"attempts {', '.join(map(str, others))} and {last}"


def describe_division(turn: Step) -> str:
    """Say how a turn's work is divided among its attempts."""
    count = format_count(len(turn.attempts), "attempt")
    if len(turn.attempts) == 1:
        return f"{count}, because the budget allows no more"
    if turn.is_split:
        return f"{count}, each with a share of the failures"
    return f"{count}, which compete on the same work"


def describe_assignment(attempt: Step) -> str:
    assert attempt.candidate
    assignment = attempt.candidate.assignment
    if assignment.approach:
        return assignment.approach
    return (
        f"{format_count(assignment.failures, 'failure')} in {one_line(format_list(assignment.places), 200)}"
    )
