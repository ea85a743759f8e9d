"""This module spares a change one run of the checks, if nothing failed at the baseline.

A pass needs a run in a fresh checkout, and a second run of whatever may have passed by luck. If the first run is the
fresh one, only the new and the changed tests are left to repeat. One fresh pass is always enough for any other.
"""

from collections.abc import Sequence

from shearpin.core.events import Snapshot
from shearpin.core.verdict import CheckResult
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.diff import Diff
from shearpin.judging.focus.selection import Focus, can_focus, split_test_ids
from shearpin.judging.trials import CheckComparison, TrialRunner


def loses_nothing(baseline: Sequence[CheckResult], results: Sequence[CheckResult]) -> bool:
    """Return whether every check passes, and so does every test that passed at the baseline."""
    for before, after in zip(baseline, results, strict=True):
        has_all_tests = collect_cases(before, "passed").keys() <= collect_cases(after, "passed").keys()
        if not after.passed or not has_all_tests or _count_run(after) < _count_run(before):
            return False
    return True


def passes_again(comparison: CheckComparison, snapshot: Snapshot, diff: Diff, runner: TrialRunner) -> bool:
    """Repeat a check's new and changed tests, or all of it if its tests cannot be told apart. Return True if they pass."""
    old, passing = collect_cases(comparison.baseline), collect_cases(comparison.current, "passed")
    doubtful = [name for name, case in passing.items() if name not in old or case.path in diff.changes]
    if passing and not doubtful:
        return True
    focus = Focus(split_test_ids(doubtful)) if can_focus(comparison.current) else None
    repeat = runner.run(comparison, snapshot, overlay={}, focus=focus)
    return repeat.passed and set(doubtful) <= collect_cases(repeat, "passed").keys()


def _count_run(result: CheckResult) -> int:
    return sum(reading.ran or 0 for reading in result.readings)
