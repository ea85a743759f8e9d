"""What to believe when a check gives two answers on one snapshot.

A test that passed on the baseline is forgiven if it passes in a fresh checkout. A test that failed on the baseline
is mended only if it passes every time.
"""

from collections.abc import Collection

from shearpin.core.findings import Finding
from shearpin.core.progress import failing_tests
from shearpin.core.text import one_line
from shearpin.core.verdict import CheckResult, ToolResult
from shearpin.judging.checks.case_results import cases_of
from shearpin.judging.checks.check_runner import CheckRun
from shearpin.judging.checks.failure_signature import signature


def failure_names(result: CheckResult) -> set[str]:
    """The failing tests. A check that fails and names none is known by its command."""
    if result.passed:
        return set()
    return failing_tests(result) or {result.command}


def reconcile(first: CheckRun, fresh: CheckRun, baseline: CheckResult) -> tuple[CheckRun, list[Finding]]:
    """One result from two runs, of which the second was in a fresh checkout. Also a warning for each flaky test."""
    if fresh.result.broken:
        return fresh, []
    varying = varying_failures(first.result, fresh.result)
    unmended = varying & failure_names(baseline)
    forgiven = varying - unmended
    warnings = [
        _warning(finding, "is flaky: it both failed and passed on the same files")
        for finding in (*first.result.failures, *fresh.result.failures)
        if finding.subject in forgiven
    ]
    chosen = fresh
    if unmended and not unmended & failure_names(fresh.result):
        chosen = first
    result = chosen.result
    readings = tuple(_forgive(reading, forgiven) for reading in result.readings)
    # A check passes only by a run of its own that passed, so some failure must be left to show.
    if forgiven and not result.passed and any(reading.count for reading in readings):
        result = result.model_copy(
            update={"readings": readings, "signature": signature(result.status, readings, "")}
        )
    return CheckRun(result, chosen.log), [*dict.fromkeys(warnings), *not_mended(result, unmended)]


def varying_failures(first: CheckResult, second: CheckResult) -> set[str]:
    """What failed in one of two runs, and passed in the other."""
    if first.passed != second.passed:
        return failure_names(first) | failure_names(second)
    varying = failing_tests(first) ^ failing_tests(second)
    return varying - _not_run(first, varying) - _not_run(second, varying)


def not_mended(result: CheckResult, names: Collection[str]) -> list[Finding]:
    """A warning for each of these that fails in `result`, after it had passed on the same files."""
    said = "passed once and then failed on the same files, so it is not mended. It may depend on luck or on leftover files"
    if result.command in failure_names(result) and result.command in names:
        return [
            Finding(rule="flaky-test", severity="warning", message=f"`{one_line(result.command, 80)}` {said}")
        ]
    return [_warning(finding, said) for finding in result.failures if finding.subject in names]


def _warning(failure: Finding, said: str) -> Finding:
    return failure.model_copy(
        update={"rule": "flaky-test", "severity": "warning", "message": f"{failure.subject} {said}"}
    )


def _not_run(check: CheckResult, names: set[str]) -> set[str]:
    cases = cases_of(check)
    return {name for name in names if cases and (name not in cases or cases[name].status == "not-run")}


def _forgive(reading: ToolResult, flaky: set[str]) -> ToolResult:
    failures = tuple(finding for finding in reading.failures if finding.subject not in flaky)
    tests = {
        n: c.model_copy(update={"status": "passed"}) if n in flaky else c for n, c in reading.tests.items()
    }
    count = max(reading.count - (len(reading.failures) - len(failures)), 0)
    return reading.model_copy(update={"failures": failures, "tests": tests, "count": count})
