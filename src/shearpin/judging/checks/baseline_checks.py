"""The checks that depend on the baseline: `changed`, `at_least = "baseline"` and `keep`."""

from collections.abc import Iterator

from shearpin.core.findings import Finding
from shearpin.core.spec import Check
from shearpin.core.text import one_line, tail
from shearpin.core.verdict import CheckResult
from shearpin.judging.boundaries.regressions import regressions
from shearpin.judging.diff import Diff
from shearpin.judging.patterns.path_patterns import PathPatterns


def changed(check: Check, pattern: PathPatterns, diff: Diff) -> CheckResult:
    """It binds only once something has changed. Deleting the file, or adding white space, is no change to it."""
    touched = (path for path, change in diff.changes.items() if change.new and path in pattern)
    passed = not diff.changes or any(
        diff.old.text(path).split() != diff.new.text(path).split() for path in touched
    )
    said = "" if passed else f"{check.changed} must be changed too, and is not"
    return CheckResult(
        command=check.label, passed=passed, status=int(not passed), idle=not diff.changes, tail=said
    )


def against_baseline(check: Check, first: CheckResult) -> Check:
    """The check, with the baseline's coverage as its target if that is what it asks for."""
    if check.at_least != "baseline" or (total := _total(first)) is None:
        return check
    # The total is rounded to a hundredth.
    return check.model_copy(update={"at_least": max(total - 0.005, 0)})


def unfit(check: Check, first: CheckResult) -> str | None:
    """Why a `keep` check cannot be held to, given its result at the baseline."""
    if check.at_most:
        return first.unusable
    if first.unusable or first.passed or (check.at_least == "baseline" and _total(first) is not None):
        return first.unusable
    return f"must hold after every turn, but fails at the baseline: {_reason(first)}"


def broken_keeps(check: Check, first: CheckResult, now: CheckResult) -> Iterator[Finding]:
    if check.at_most and not first.passed and not now.unusable:
        yield from () if now.passed else regressions(check, first, now)
        return
    # Where the tests were failing already, it is there for its coverage alone.
    fallen = now.coverage.failures if now.coverage and now.coverage.count else ()
    holds = now.passed or (not first.passed and not fallen and _total(now) is not None)
    if not holds:
        place = next(iter(fallen or now.failures), None)
        message = f"`{one_line(check.label, 80)}` must hold after every turn: {place.message if place else _reason(now)}"
        yield Finding(
            rule="keep-failed",
            path=place.path if place else None,
            line=place.line if place else None,
            message=message,
        )


def _total(result: CheckResult) -> float | None:
    return result.coverage.coverage if result.coverage else None


def _reason(result: CheckResult) -> str:
    said = result.failures[0].message if result.failures else result.unusable or tail(result.tail, 200)
    return one_line(said) or f"it exits with status {result.status}"
