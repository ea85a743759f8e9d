"""This module warns about each test that was removed or skipped in a file that `unlock` lets the agent change."""

import re
from collections.abc import Iterator
from itertools import groupby

from shearpin.core.findings import Finding
from shearpin.core.regex import compile_lazily
from shearpin.core.text import format_count
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.removed_tests import find_lost_tests
from shearpin.judging.patterns.path_patterns import PathPatterns

_MAX_WARNINGS_PER_FILE = 10
_SKIP_MARK = compile_lazily(r"skip|xfail|ignore|todo|disabled|expectedFailure|\bxit\b", re.IGNORECASE)


def warn_about_unlocked_tests(context: BoundaryContext) -> Iterator[Finding]:
    if not context.unlock:
        return
    lost: list[Finding] = []
    for comparison in context.comparisons:
        before, after = comparison.baseline, comparison.current
        refused = set(find_lost_tests(before, after, context.diff, context.unlock))
        every_loss = find_lost_tests(before, after, context.diff, PathPatterns([]))
        lost += [finding for finding in every_loss if finding not in refused]
    lost += _find_unlisted_losses(context)
    lost = sorted(dict.fromkeys(lost), key=lambda finding: finding.path or "")
    for path, group in groupby(lost, key=lambda finding: finding.path):
        findings = list(group)
        for finding in findings[:_MAX_WARNINGS_PER_FILE]:
            message = f"{finding.message}; `unlock` allows that"
            yield finding.model_copy(update={"severity": "warning", "message": message})
        if others := findings[_MAX_WARNINGS_PER_FILE:]:
            message = f"and {format_count(len(others), 'more test')} there, removed or skipped"
            yield Finding(rule=others[0].rule, severity="warning", path=path, message=message)


def _find_unlisted_losses(context: BoundaryContext) -> Iterator[Finding]:
    """Find the removed and skipped tests of an unlocked file by reading its source, if no runner listed its
    tests.

    That happens when the file did not load at the baseline.
    """
    diff = context.diff
    listed_files = {
        case.path
        for comparison in context.comparisons
        for reading in comparison.baseline.readings
        for name, case in reading.tests.items()
        if name != case.path
    }
    unlisted = [
        old for path, old in diff.before.items() if path in context.unlock and path not in listed_files
    ]
    if not unlisted:
        return
    tests_now = {
        test.name: test for new in diff.after.values() for test in new.language.find_declared_tests(new)
    }
    for old in unlisted:
        for test in old.language.find_declared_tests(old):
            now = tests_now.get(test.name)
            if now is None:
                message = f"{test.name} was deleted or renamed"
                yield Finding(rule="test-removed", path=old.path, subject=test.name, message=message)
            elif _SKIP_MARK.search(now.marks) and not _SKIP_MARK.search(test.marks):
                message = f"{test.name} is now marked to be skipped or to fail"
                yield Finding(rule="test-skipped", path=old.path, subject=test.name, message=message)
