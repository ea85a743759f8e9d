"""This boundary lets a `keep` check that failed at the baseline go on failing, but in no new way.

A `keep` check is one that must hold after every turn. The boundary applies if the check is set to
`at_most = "baseline"`. `baseline_checks.allow_old_failures` adds that setting to any `keep` check whose
failures at the baseline could be counted.
"""

from collections.abc import Iterator

from shearpin.core.findings import Finding
from shearpin.core.progress import find_newly_failing_tests
from shearpin.core.spec import Check
from shearpin.core.text import one_line, tail
from shearpin.core.verdict import CheckResult
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.trials import CheckComparison, find_new_failures


def find_regressions(check: Check, before: CheckResult, after: CheckResult) -> list[Finding]:
    """Return a finding about the first failure that `before` did not have, if there is one."""
    new_failures = _find_certain_new_failures(before, after)
    rule = f"`{one_line(check.label, 80)}` may have no failure that the baseline did not have"
    return [
        Finding(
            rule="keep-failed", path=finding.path, line=finding.line, message=f"{rule}: {_describe(finding)}"
        )
        for finding in new_failures[:1]
    ]


def find_hidden_regressions(context: BoundaryContext) -> Iterator[Finding]:
    """Look for new failures that are masked by a failure which the baseline had too.

    This is done only for the final verdict, which comes when every `done` check passes or no later turn
    will come.
    """
    if not context.is_final:
        return
    for comparison in context.comparisons:
        still_fails = not comparison.baseline.passed and not comparison.current.passed
        if (
            comparison.check.at_most
            and still_fails
            and not _find_certain_new_failures(comparison.baseline, comparison.current)
        ):
            yield from _find_masked_failures(context, comparison)


def _find_masked_failures(context: BoundaryContext, comparison: CheckComparison) -> Iterator[Finding]:
    # Run every step on both snapshots, because in `lint && test` an old lint failure hides every new test failure.
    before = context.trial_runner.run_every_step(comparison, context.baseline) or comparison.baseline
    after = context.trial_runner.run_every_step(comparison, context.snapshot) or comparison.current
    label = one_line(comparison.check.label, 80)
    if findings := find_regressions(comparison.check, before, after):
        yield from findings
    elif _has_failure_changed(comparison.baseline, comparison.current) or _has_failure_changed(before, after):
        # Only warn, because the different output may just as well mean a fix. The turn is kept, and `core.decide`
        # hands the run to a person when it sees this rule.
        message = (
            f"`{label}` failed at the baseline and now fails with other output. It neither names nor counts its "
            "failures, so run it on the branch to see whether it got worse, or give it a `count`"
        )
        yield Finding(rule="failure-changed", severity="warning", message=message)
    elif _may_hide_failures(before) or (before.fails_unexplained and not before.count):
        message = f"`{label}` failed at the baseline too, and does not list all its failures, so new ones may be hidden"
        yield Finding(rule="not-checked", severity="warning", message=message)


def _find_certain_new_failures(before: CheckResult, after: CheckResult) -> list[Finding]:
    findings = find_new_failures(before, after)
    if _may_hide_failures(before):
        # The earlier result is incomplete, so a failure that it lacks may have been there all along. Count only a
        # broken build, and the tests that are known to have started failing.
        regressed = find_newly_failing_tests(before, after)
        findings = [
            finding for finding in findings if finding.rule == "broken-build" or finding.subject in regressed
        ]
    if after.crash and not before.crash:
        findings.append(after.crash)
    elif after.fails_unexplained and not after.count and not before.fails_unexplained:
        reason = one_line(tail(after.tail, 200)) or f"it exits with status {after.status}"
        findings.append(Finding(rule="check-failed", message=reason))
    return findings


def _has_failure_changed(before: CheckResult, after: CheckResult) -> bool:
    """Return whether a failure that cannot be named or counted has changed, apart from times and paths."""
    is_unread = before.fails_unexplained and not before.count
    # A signature is a digest of how a check failed.
    return is_unread and not after.passed and after.signature != before.signature


def _may_hide_failures(result: CheckResult) -> bool:
    return result.broken or not all(reading.complete for reading in result.readings)


def _describe(finding: Finding) -> str:
    return one_line(f"{finding.subject}: {finding.message}" if finding.subject else finding.message, 400)
