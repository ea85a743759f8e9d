"""This module handles the checks that depend on the baseline.

- A `changed` check runs no command, and requires a change to the files that it names.
- `at_least = "baseline"` requires the coverage that the baseline had.
- A `keep` check must hold after every turn. With `at_most = "baseline"`, it may still have the baseline's
  failures.
"""

from collections.abc import Iterator

from shearpin.core.findings import Finding
from shearpin.core.spec import Check
from shearpin.core.text import one_line, tail
from shearpin.core.verdict import CheckResult
from shearpin.judging.boundaries.regressions import find_regressions
from shearpin.judging.diff import Diff
from shearpin.judging.patterns.path_patterns import PathPatterns


def run_changed_check(check: Check, pattern: PathPatterns, diff: Diff) -> CheckResult:
    """Require a change to a file that matches `pattern`, but only once some file has changed.

    Deleting the file, or changing only its white space, does not count as a change to it.
    """
    touched = (path for path, change in diff.changes.items() if change.new and path in pattern)
    if not diff.changes or any(
        diff.old.text(path).split() != diff.new.text(path).split() for path in touched
    ):
        # An idle check passes only because it does not apply yet.
        return CheckResult(command=check.label, passed=True, status=0, idle=not diff.changes, tail="")
    message = f"{check.changed} must be changed too, and is not"
    return CheckResult(command=check.label, passed=False, status=1, idle=False, tail=message)


def set_baseline_target(check: Check, baseline: CheckResult) -> Check:
    """Return the check with `at_least = "baseline"` replaced by the baseline's coverage."""
    total = _get_total_coverage(baseline)
    if check.at_least != "baseline" or total is None:
        return check
    # The total was rounded to a hundredth, so lower the target by the largest possible rounding error.
    return check.model_copy(update={"at_least": max(total - 0.005, 0)})


def allow_old_failures(keep: Check, baseline: CheckResult) -> Check:
    """Give `at_most = "baseline"` to a `keep` check whose failures at the baseline can be counted.

    A check that fails without a count, or misses a coverage target, is left as it is, since nothing would
    show it getting worse.
    """
    has_counted_failures = any(reading.count and reading.tool != "coverage" for reading in baseline.readings)
    misses_target = baseline.coverage and baseline.coverage.count
    if baseline.passed or not has_counted_failures or misses_target:
        return keep
    return keep.model_copy(update={"at_most": "baseline"})


def explain_unusable_keep(check: Check, baseline: CheckResult) -> str | None:
    """Return why a `keep` check cannot be enforced, given its result at the baseline, or None if it can be."""
    # A check that only has to get no worse than the baseline need not pass there.
    is_relative = check.at_most or (
        check.at_least == "baseline" and _get_total_coverage(baseline) is not None
    )
    if is_relative or baseline.unusable or baseline.passed:
        # This is the reason why the check hung or could not start, and None if it gave an answer.
        return baseline.unusable
    return f"must hold after every turn, but fails at the baseline: {_explain_failure(baseline)}"


def check_keep(check: Check, baseline: CheckResult, current: CheckResult) -> Iterator[Finding]:
    """Yield a finding if a `keep` check no longer holds."""
    if current.passed:
        return
    coverage_failures: tuple[Finding, ...] = ()
    if current.coverage and current.coverage.count:
        coverage_failures = current.coverage.failures
    has_lost_coverage = check.at_least == "baseline" and coverage_failures
    allows_old_failures = allow_old_failures(check, baseline).at_most
    if allows_old_failures and not (baseline.passed or current.unusable or has_lost_coverage):
        yield from find_regressions(check, baseline, current)
        return
    # If the check's tests were failing at the baseline already, only its coverage has to hold.
    if not baseline.passed and not coverage_failures and _get_total_coverage(current) is not None:
        return
    rule = f"`{one_line(check.label, 80)}` must hold after every turn"
    if failures := coverage_failures or current.failures:
        failure = failures[0]
        yield Finding(
            rule="keep-failed", path=failure.path, line=failure.line, message=f"{rule}: {failure.message}"
        )
    else:
        yield Finding(rule="keep-failed", message=f"{rule}: {_explain_failure(current)}")


def _get_total_coverage(result: CheckResult) -> float | None:
    return result.coverage.coverage if result.coverage else None


def _explain_failure(result: CheckResult) -> str:
    reason = result.unusable or tail(result.tail, 200)
    if result.failures:
        reason = result.failures[0].message
    return one_line(reason) or f"it exits with status {result.status}"
