"""The tests of a check, whichever of its tools ran them."""

from shearpin.core.verdict import CaseResult, CheckResult, Status


def cases_of(result: CheckResult, status: Status | None = None) -> dict[str, CaseResult]:
    """By their ids: all of them, or those with one status."""
    tests = (each for reading in result.readings for each in reading.tests.items())
    return {name: case for name, case in tests if status in (None, case.status)}
