"""Telling a test that a turn broke from one that fails now and then."""

from shearpin.core.findings import Finding
from shearpin.core.progress import failing_tests
from shearpin.core.verdict import CheckResult, Reading
from shearpin.judging.cases import cases_of
from shearpin.judging.signature import signature


def reconcile(first: CheckResult, second: CheckResult) -> tuple[CheckResult, list[Finding]]:
    """One result from two runs on one tree, in which a test fails only if it failed both times."""
    if second.broken:
        return first, []
    flaky = failing_tests(first) ^ failing_tests(second)
    flaky -= _not_run(first, flaky) | _not_run(second, flaky)
    warnings = {
        f.subject: Finding(
            rule="flaky-test",
            severity="warning",
            path=f.path,
            line=f.line,
            subject=f.subject,
            message=f"{f.subject} is flaky: it both failed and passed on the same files",
        )
        for f in (*first.failures, *second.failures)
        if f.subject in flaky
    }
    readings = tuple(_forgiven(reading, flaky) for reading in second.readings)
    # A check passes only by a run of its own that passed, so some failure must be left to show.
    if not second.passed and any(reading.count for reading in readings):
        second = second.model_copy(
            update={"readings": readings, "signature": signature(second.status, readings, "")}
        )
    return second, list(warnings.values())


def _not_run(check: CheckResult, names: set[str]) -> set[str]:
    cases = cases_of(check)
    return {name for name in names if cases and (name not in cases or cases[name].status == "not-run")}


def _forgiven(reading: Reading, flaky: set[str]) -> Reading:
    failures = tuple(finding for finding in reading.failures if finding.subject not in flaky)
    tests = {
        n: c.model_copy(update={"status": "passed"}) if n in flaky else c for n, c in reading.tests.items()
    }
    count = max(reading.count - (len(reading.failures) - len(failures)), 0)
    return reading.model_copy(update={"failures": failures, "tests": tests, "count": count})
