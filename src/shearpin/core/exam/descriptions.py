"""This module describes a run's exam, and what a pass rests on, for people and for scripts.

The exam is hidden tests that one agent, the examiner, writes for another, the builder. The status `not-held`
means that no exam took place. It has nothing to do with a held turn.
"""

from typing import Literal

from shearpin.core.exam.result import ShownTest
from shearpin.core.goal.status import has_checkable_goal
from shearpin.core.record import Record
from shearpin.core.state import RunState
from shearpin.core.text import format_count, format_list, one_line


class ExamSummary(Record):
    """The exam, as the JSON of a run shows it."""

    status: Literal["pending", "passed", "failed", "not-held"]
    """An exam is `pending` until the visible checks pass. It is `not-held` if none of its tests could run."""
    problem: str | None = None
    """Why there is no exam."""
    passing: int | None = None
    failing: int | None = None
    failing_test: ShownTest | None = None
    shown: list[str] = []
    """The ids of the tests that the builder has been shown."""
    dropped: list[str] = []
    """The ids of the tests that a person dropped."""


def summarise_exam(state: RunState) -> ExamSummary | None:
    """Return the state of the exam at the best snapshot, or None if the run has no exam."""
    prepared = state.exam.prepared
    if prepared and prepared.problem:
        return ExamSummary(status="not-held", problem=prepared.problem)
    if not state.exam.calls:
        return None
    summary = ExamSummary(
        status="pending", shown=state.list_shown_tests(), dropped=sorted(state.exam.dropped_ids)
    )
    result = state.best_exam_result
    if result is None:
        return summary
    if not result.passing and not result.failing:
        problem = "none of its tests was seen to run"
        if state.exam.dropped:
            problem = "no test is left"
        return summary.model_copy(update={"status": "not-held", "problem": problem})
    figures = {"passing": result.passing, "failing": result.failing, "failing_test": result.shown}
    return summary.model_copy(update={"status": "failed" if result.failing else "passed", **figures})


def count_project_tests(state: RunState) -> int | None:
    """Return how many of the user's own tests ran at the best snapshot, or None if no check counts tests."""
    baseline, best = state.steps[0].verdict, state.steps[state.best].verdict
    if baseline is None or best is None:
        return None
    pairs = list(zip(baseline.checks or baseline.keeps, best.checks or best.keeps, strict=True))
    if not any(after.runs_tests for _, after in pairs):
        return None
    count = 0
    for before, after in pairs:
        # A reading's `ran` is its number of tests. It is `complete` unless the tool stopped early.
        ran_before = {reading.tool: reading.ran for reading in before.readings if reading.complete}
        for reading in after.readings:
            ran = reading.ran or 0
            # If more tests ran than at the baseline, the builder added the rest, so leave them out. That does
            # not follow if the baseline's build was broken, which kept some of the user's tests from running.
            if not before.broken:
                ran = min(ran, ran_before.get(reading.tool) or ran)
            count += ran
    return count


def has_passing_work(state: RunState) -> bool:
    """Return True if a turn has made the checks pass. A plan does not count, as its tests are meant to fail."""
    verdict = state.steps[state.best].verdict
    if state.best == 0 or state.spec.is_planning or not has_checkable_goal(state):
        return False
    return verdict is not None and bool(verdict.results) and verdict.passed


def describe_basis_of_pass(state: RunState) -> str:
    """Say what a pass rests on, as in `12 of your tests and 9 of the exam's`."""
    count, exam = count_project_tests(state), summarise_exam(state)
    text = "your checks"
    if count is not None:
        text = f"{count:,} of your tests"
    if exam is None:
        return f"{text}, with no exam"
    if exam.status != "passed":
        return f"{text} alone. There was no exam: {exam.problem}"
    text += f" and {exam.passing:,} of the exam's"
    if shown := [test for test in exam.shown if test not in exam.dropped]:
        text += f", of which the builder was shown {len(shown):,}"
    return text


def describe_exam(state: RunState) -> str | None:
    """Say how the exam stands. Return None if the run has no exam."""
    exam = summarise_exam(state)
    if exam is None:
        return None
    if exam.status == "not-held":
        return f"none: {exam.problem}"
    if exam.status == "pending":
        return "not run yet; it runs when the checks pass"
    return f"{format_count(exam.failing or 0, 'failing test')}, and {exam.passing:,} passing"


def describe_dropped_tests(state: RunState) -> list[str]:
    """Return a sentence on the tests that the judge left out of the exam after it was prepared, if there are any."""
    sentences = []
    result = state.best_exam_result
    if result and result.left_out:
        names = one_line(format_list(result.left_out), 400)
        sentences.append(
            f"Left out of the exam, for a syntax error or a name that the goal never asks for: {names}."
        )
    return sentences


def describe_unusable_tests(reasons: dict[str, str]) -> str:
    """List the tests that the judge dropped from the examiner's work, each with its reason."""
    return one_line(format_list([f"{test} {reason}" for test, reason in reasons.items()]), 400)
