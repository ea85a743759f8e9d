"""This module works out what a report says of failures: those that are left, and those that a turn caused."""

from collections import Counter
from typing import NamedTuple

from shearpin.core.findings import Finding
from shearpin.core.run_descriptions import describe_check
from shearpin.core.state import RunState, Step
from shearpin.core.text import one_line
from shearpin.core.verdict import NO_VERDICT, CheckResult
from shearpin.views.line_history import list_ancestors


class Breakage(NamedTuple):
    """What a turn made fail in one check."""

    failures: list[Finding]
    output: str = ""
    """The end of the check's output, if it names no new failure."""


def describe_failure(finding: Finding) -> str:
    """Return a finding's message, after the name of its test or the code of its diagnostic."""
    has_name = finding.rule in ("test-failed", "diagnostic", "mismatch")
    if has_name and finding.subject and not finding.message.startswith(finding.subject):
        return ": ".join(filter(None, (finding.subject, finding.message)))
    return finding.message


def count_unlisted_failures(check: CheckResult) -> int:
    """Count the failures that a check's tools counted, beyond those that its result lists."""
    listing = (reading for reading in check.readings if reading.failures and reading.tool != "coverage")
    return sum(max(int(reading.count) - len(reading.failures), 0) for reading in listing)


def list_breakages(state: RunState, step: Step) -> list[Breakage]:
    """Return what fails after a worse turn, and did not fail at the best step before it."""
    verdict = step.verdict
    if step.result not in ("reverted", "held") or verdict is None or verdict.violations:
        return []
    if step.attempt and not step.worse:
        return []
    best = next(each for each in list_ancestors(state, step.parent) if not each.worse).verdict or NO_VERDICT
    if verdict.exam and verdict.exam.shown:
        was_failing = best.exam and best.exam.shown and best.exam.shown.id == verdict.exam.shown.id
        return [] if was_failing else [Breakage([verdict.exam.shown.finding])]
    return list(filter(None, map(_compare_check, best.checks, verdict.checks)))


def _compare_check(before: CheckResult, after: CheckResult) -> Breakage | None:
    if after.passed:
        return None
    # If some of the earlier failures are unknown, any test that fails now may be one of them.
    if not count_unlisted_failures(before) and (failures := _list_new_failures(before, after)):
        return Breakage(failures)
    if not (before.passed or after.broken > before.broken or after.count > before.count):
        return None
    message = f"`{one_line(after.command, 80)}`: {describe_check(before)} → {describe_check(after)}"
    return Breakage([Finding(rule="check-failed", message=message)], after.tail.strip())


def _list_new_failures(before: CheckResult, after: CheckResult) -> list[Finding]:
    earlier = Counter(map(_identify, before.failures))
    new_failures = []
    for failure in after.failures:
        earlier[_identify(failure)] -= 1
        if earlier[_identify(failure)] < 0:
            new_failures.append(failure)
    return new_failures


def _identify(failure: Finding) -> tuple[str | None, ...]:
    """Return what stays the same of a failure when lines move, and when a test fails in another way."""
    if failure.rule == "test-failed" and failure.subject:
        return (failure.subject,)
    return failure.path, failure.subject, failure.message
