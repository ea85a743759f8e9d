"""This module compares each check at the baseline and at the best snapshot, for every report of a run."""

from typing import NamedTuple

from shearpin.core import run_descriptions
from shearpin.core.state import RunState
from shearpin.core.text import format_number
from shearpin.core.verdict import CheckResult


class CheckBeforeAndAfter(NamedTuple):
    command: str
    before: str
    after: str
    passes: bool
    keep: bool = False


def compare_checks(state: RunState) -> list[CheckBeforeAndAfter]:
    """Return a row for each `done` check, and then for each `keep` check."""
    baseline, adopted = state.steps[0].verdict, state.adoption_of_best
    if baseline and adopted and adopted.results:
        # The best turn was judged without the exam's files (the hidden tests), which are part of the result now.
        pairs = enumerate(zip(baseline.results, adopted.results, strict=True))
        return [_compare(*pair, keep=number >= len(baseline.checks)) for number, pair in pairs]
    rows = [_compare(before, after) for before, after in run_descriptions.pair_baseline_with_best(state)]
    best = state.steps[state.best].verdict
    is_best_a_turn = state.best > 0
    if baseline and best and baseline.keeps and best.keeps:
        for before, after in zip(baseline.keeps, best.keeps, strict=True):
            rows.append(_compare(before, after, keep=True))
    elif is_best_a_turn and not state.spec.is_planning:
        # The journal lacks the results of the `keep` checks, so show them as holding. They must hold, because
        # a turn that breaks one is reverted, except in a planning run.
        for check in state.spec.keep:
            rows.append(CheckBeforeAndAfter(check.label, "holds", "holds", passes=True, keep=True))
    return rows


def _compare(before: CheckResult, after: CheckResult, keep: bool = False) -> CheckBeforeAndAfter:
    return CheckBeforeAndAfter(before.command, _describe(before), _describe(after), after.passed, keep)


def _describe(check: CheckResult) -> str:
    """Describe a check's result. Coverage is shown even when it is enough, since it is often the run's goal."""
    parts = [run_descriptions.describe_check(check)]
    for result in check.readings:
        is_enough_coverage = result.tool == "coverage" and not result.count and not check.broken
        if is_enough_coverage and result.coverage is not None:
            parts.append(f"{format_number(result.coverage)}% covered")
    return ", ".join(parts)
