"""This module decides what to believe when a check gives two answers on one snapshot.

A test that passed on the baseline is forgiven if it passes in a fresh checkout. A test that failed on the
baseline counts as fixed only if it passes every time.
"""

from collections.abc import Collection, Sequence

from shearpin.core.findings import Finding
from shearpin.core.progress import find_failing_tests
from shearpin.core.text import one_line
from shearpin.core.verdict import CheckResult, ToolResult
from shearpin.judging.checks.case_results import collect_cases, count_tests_run
from shearpin.judging.checks.check_runner import CheckRun
from shearpin.judging.checks.failure_signature import compute_signature


def list_failure_names(result: CheckResult) -> set[str]:
    """Return the ids of the failing tests or, for a check that fails and names no test, its command."""
    if result.passed:
        return set()
    return find_failing_tests(result) or {result.command}


def merge_runs(first: CheckRun, fresh: CheckRun, baseline: CheckResult) -> tuple[CheckRun, list[Finding]]:
    """Merge two runs into one result, with a warning for each flaky test. `fresh` is the run in a fresh checkout."""
    if fresh.result.broken:
        return fresh, []
    varying = find_varying_failures(first.result, fresh.result)
    unfixed = varying & list_failure_names(baseline)
    forgiven = varying - unfixed
    warnings = warn_flaky((*first.result.failures, *fresh.result.failures), forgiven)
    # Use the fresh run, unless only the first run shows that a failure of the baseline is still there.
    chosen = fresh
    if unfixed and not unfixed & list_failure_names(fresh.result):
        chosen = first
    result = chosen.result
    readings = tuple(_forgive(reading, forgiven) for reading in result.readings)
    # Forgiving the flaky tests never makes a failed run pass. So forgive them only if some other failure
    # remains, which explains why the check fails.
    if forgiven and not result.passed and any(reading.count for reading in readings):
        result = result.model_copy(
            update={"readings": readings, "signature": compute_signature(result.status, readings, output="")}
        )
    return CheckRun(result, chosen.log), [*dict.fromkeys(warnings), *warn_not_fixed(result, unfixed)]


def find_varying_failures(first: CheckResult, second: CheckResult) -> set[str]:
    """Return the tests or commands that failed in one of two runs, and passed in the other."""
    if first.passed != second.passed:
        return list_failure_names(first) | list_failure_names(second)
    varying = find_failing_tests(first) ^ find_failing_tests(second)
    return varying - _find_not_run(first, varying) - _find_not_run(second, varying)


def all_still_pass(earlier: Sequence[CheckResult], results: Sequence[CheckResult]) -> bool:
    """Return whether every check passes in `results`, and so does every test that passed in `earlier`."""
    for before, after in zip(earlier, results, strict=True):
        has_all_tests = collect_cases(before, "passed").keys() <= collect_cases(after, "passed").keys()
        if not after.passed or not has_all_tests or count_tests_run(after) < count_tests_run(before):
            return False
    return True


def warn_flaky(failures: Sequence[Finding], names: Collection[str]) -> list[Finding]:
    """Return a warning for each failure of one of `names`. The caller has seen them pass on the same files."""
    problem = "is flaky: it both failed and passed on the same files"
    return [_make_warning(finding, problem) for finding in failures if finding.subject in names]


def warn_not_fixed(result: CheckResult, names: Collection[str]) -> list[Finding]:
    """Return a warning for each of `names` that fails in `result`. The caller has seen them pass on the same files."""
    problem = "passed once and then failed on the same files, so it is not fixed. It may depend on luck or on leftover files"
    if result.command in list_failure_names(result) and result.command in names:
        return [
            Finding(
                rule="flaky-test", severity="warning", message=f"`{one_line(result.command, 80)}` {problem}"
            )
        ]
    return [_make_warning(finding, problem) for finding in result.failures if finding.subject in names]


def _make_warning(failure: Finding, problem: str) -> Finding:
    return failure.model_copy(
        update={"rule": "flaky-test", "severity": "warning", "message": f"{failure.subject} {problem}"}
    )


def _find_not_run(result: CheckResult, names: set[str]) -> set[str]:
    cases = collect_cases(result)
    return {name for name in names if cases and (name not in cases or cases[name].status == "not-run")}


def _forgive(reading: ToolResult, flaky: set[str]) -> ToolResult:
    """Return a tool's result as if the flaky tests had passed."""
    failures = tuple(finding for finding in reading.failures if finding.subject not in flaky)
    tests = dict(reading.tests)
    for name in flaky & tests.keys():
        tests[name] = tests[name].model_copy(update={"status": "passed"})
    count = max(reading.count - (len(reading.failures) - len(failures)), 0)
    return reading.model_copy(update={"failures": failures, "tests": tests, "count": count})
