"""This module collects the tests of a check, whichever of its tools ran them."""

from shearpin.core.verdict import CaseResult, CheckResult, Status


def collect_cases(result: CheckResult, status: Status | None = None) -> dict[str, CaseResult]:
    """Return a check's tests by their ids. If `status` is given, return only the tests with that status."""
    tests = (item for reading in result.readings for item in reading.tests.items())
    return {name: case for name, case in tests if status in (None, case.status)}


def count_tests_run(result: CheckResult) -> int:
    return sum(reading.ran or 0 for reading in result.readings)
