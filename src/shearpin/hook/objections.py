"""This module picks from a verdict what an agent is sent back for: broken rules, and what passed and now fails.

A reading is one tool's counts and failures within a check's result.
"""

from collections.abc import Sequence

from shearpin.core.findings import Finding
from shearpin.core.progress import find_newly_failing_tests
from shearpin.core.text import format_list, one_line, tail
from shearpin.core.verdict import CheckResult
from shearpin.judging.trials import find_new_failures

_MAX_MESSAGE_BYTES = 400
_MAX_OUTPUT_BYTES = 300


def sort_new_failures(before: CheckResult, after: CheckResult) -> tuple[list[Finding], list[Finding]]:
    """Return two lists: the failures of what worked before, and the failures of newly added tests.

    They are kept apart because a person may have asked for a new test that fails.
    """
    old_tests, new_tests = _list_tests(before), _list_tests(after)
    # A failing test that was not listed before is usually new. But treat it as one that used to pass if a
    # passing test has vanished, since it may have been renamed. Do the same if the runner names only the
    # tests that fail.
    has_lost_a_test = any(status == "passed" and name not in new_tests for name, status in old_tests.items())
    are_tests_unnamed = any(reading.ran and not reading.tests for reading in before.readings)
    status_if_unknown = "passed" if has_lost_a_test or are_tests_unnamed else "new"
    broken, added = [], []
    for finding in _find_failures(before, after):
        old_status = old_tests.get(finding.subject or "", status_if_unknown)
        if finding.rule != "test-failed" or old_status == "passed":
            broken.append(finding)
        elif old_status == "new":
            added.append(finding)
    return broken, added


def _find_failures(before: CheckResult, after: CheckResult) -> list[Finding]:
    if after.passed or before.unusable:
        return []
    command = f"`{one_line(after.command)}`"
    if after.unusable:
        return [Finding(rule="check-failed", message=f"{command} {after.unusable}")]
    if before.broken:
        # A broken build hides failures, so count only the tests that are known to have passed before.
        regressed = find_newly_failing_tests(before, after)
        return [finding for finding in after.failures if finding.subject in regressed]
    tools = None if before.passed else {reading.tool for reading in after.readings} - {"coverage"}
    failures = find_new_failures(before, after, tools)
    if after.crash and after.crash not in failures:
        failures.append(after.crash)
    if [finding.rule for finding in failures] == ["check-failed"]:
        output = tail(after.tail, _MAX_OUTPUT_BYTES) or f"it exits with status {after.status}"
        return [Finding(rule="check-failed", message=f"{command} passed before, and now fails: {output}")]
    return failures


def explain_refused_hosts(results: Sequence[CheckResult]) -> list[Finding]:
    """Return a finding for each check that the sandbox kept from reaching some network hosts.

    The agent needs this explanation, because its own network is open and the same check may pass there.
    """
    return [
        Finding(
            rule="sandbox",
            message=f"`{one_line(check.command)}` may not reach {format_list(check.refused_hosts)}, "
            "unless the user adds that to `network` in the spec",
        )
        for check in results
        if check.refused_hosts
    ]


def results_differ(old: Sequence[CheckResult], new: Sequence[CheckResult]) -> bool:
    """Return whether two runs of the checks on one tree gave different answers."""
    return any(
        (first.passed, first.count, _list_tests(first)) != (second.passed, second.count, _list_tests(second))
        for first, second in zip(old, new, strict=True)
    )


def format_finding(finding: Finding) -> str:
    """Return a finding as one line, as in `test_tax.py:12: test_rate was removed [test-removed]`."""
    message = finding.message
    if finding.rule == "test-failed" and finding.subject:
        message = f"{finding.subject} fails: {message}"
    line = f"{one_line(message, _MAX_MESSAGE_BYTES)} [{finding.rule}]"
    if finding.place:
        return f"{one_line(finding.place)}: {line}"
    return line


def _list_tests(result: CheckResult) -> dict[str, str]:
    return {name: case.status for reading in result.readings for name, case in reading.tests.items()}
