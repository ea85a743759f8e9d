"""This boundary compares the runner's lists of tests: every test that the baseline ran must still run."""

import re
from collections import deque
from collections.abc import Hashable, Iterator

from shearpin.core.findings import Finding
from shearpin.core.text import format_count
from shearpin.core.verdict import CaseResult, CheckResult, ToolResult
from shearpin.judging.boundaries.rewritten_tests import match_rewritten_tests
from shearpin.judging.boundaries.test_functions import find_test_function, get_short_name
from shearpin.judging.diff import Diff
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.toolchains.registry import select_tool_names
from shearpin.toolchains.source import Source, get_body

_RUNNERS_LOADING_FILES_SEPARATELY = select_tool_names(lambda tool: tool.loads_files_separately)


def find_lost_tests(
    old: CheckResult, new: CheckResult, diff: Diff, unlock: PathPatterns
) -> Iterator[Finding]:
    """Report the tests that ran in the `old` result, and are missing or skipped in the `new` one."""
    readings = {reading.tool: reading for reading in new.readings}
    for before in old.readings:
        # If a tool did not run this time, compare with an empty list. That list counts as complete only if
        # the check passed, because a failure may have kept the tool from running.
        after = readings.get(before.tool) or ToolResult(tool=before.tool, complete=new.passed)
        # `ran` is the number of tests that passed or failed, or None if the tool gave no such number.
        gives_only_a_count = (after.ran or 0) > 0 and not after.tests
        if before.tests and not gives_only_a_count:
            yield from _compare_test_lists(before, after, new, diff, unlock)
            continue
        # The runner names no tests, so compare how many it ran. Skip that if anything is unlocked, because a count
        # cannot show whether the removed test was an unlocked one.
        counts_are_comparable = after.complete and not new.broken and not unlock
        if counts_are_comparable and (after.ran or 0) < (before.ran or 0):
            message = f"{before.tool} ran {format_count(before.ran or 0, 'test')} at the baseline, and {after.ran or 0} now"
            yield Finding(rule="test-removed", message=message)


def match_test_names(before: ToolResult, after: ToolResult, diff: Diff) -> dict[str, str]:
    """Map each old test's id to its current id, allowing for moves and renames.

    `same_tests.py` decides whether a matched test is still as strict.
    """
    matches = {name: name for name in before.tests if name in after.tests}
    new_names = [name for name in after.tests if name not in before.tests]
    for make_key in (_key_by_short_name, _key_by_function, _key_by_body):
        if not new_names:
            break
        missing_names = [name for name in before.tests if name not in matches]
        if not missing_names:
            break
        candidates: dict[Hashable, deque[str]] = {}
        for name in new_names:
            candidates.setdefault(make_key(name, after.tests[name], diff.after), deque()).append(name)
        # The key None means that a test cannot be recognised in this way, so it must match nothing.
        candidates.pop(None, None)
        for name in missing_names:
            if same_key := candidates.get(make_key(name, before.tests[name], diff.before)):
                matches[name] = same_key.popleft()
        matched = set(matches.values())
        new_names = [name for name in new_names if name not in matched]
    if new_names:
        missing = {name: case for name, case in before.tests.items() if name not in matches}
        matches |= match_rewritten_tests(missing, {name: after.tests[name] for name in new_names}, diff)
    return matches


def _key_by_short_name(name: str, case: CaseResult, changed: dict[str, Source]) -> Hashable:
    """Recognise a test that was moved to another file or class."""
    return get_short_name(name)


def _key_by_function(name: str, case: CaseResult, changed: dict[str, Source]) -> Hashable:
    """Recognise one case of a parametrized test by its function, in case its id has changed.

    Such an id can contain a date, an index or a value.
    """
    if case.path and case.line and case.path not in changed:
        return case.path, case.line
    # Drop pytest's `[case]`, or the `/case` of a Go subtest.
    return case.path, re.sub(r"^(Test\w*/).*", r"\1", get_short_name(name).partition("[")[0])


def _key_by_body(name: str, case: CaseResult, changed: dict[str, Source]) -> Hashable:
    """Recognise a test that was renamed, by its body without layout and comments."""
    source = changed.get(case.path or "")
    if not source:
        return None
    function = find_test_function(name, case, source)
    if function and (body := get_body(function)):
        return source.compute_shape(body)
    return None


def _compare_test_lists(
    before: ToolResult, after: ToolResult, result: CheckResult, diff: Diff, unlock: PathPatterns
) -> Iterator[Finding]:
    current_names = match_test_names(before, after, diff)
    excuses = _MissingTestExcuses(before, after, result, diff)
    for name, case in before.tests.items():
        if case.status == "skipped" or (case.path or name) in unlock:
            continue
        current = after.tests.get(current_names.get(name, ""))
        if current is None:
            if _is_deleted(case, diff) or not excuses.applies_to(name, case):
                yield _make_finding("test-removed", name, case, "no longer runs")
        elif current.status == "skipped":
            # Point at the test's new line if the runner gives one, and otherwise at its old line.
            located = current if current.line else case
            yield _make_finding("test-skipped", name, located, "is now skipped or expected to fail")
        elif current.status == "not-run" and result.status == 0:
            yield _make_finding("test-skipped", name, current, "the runner now stops before it")


def _is_deleted(case: CaseResult, diff: Diff) -> bool:
    path = case.path or ""
    return path in diff.changes and diff.describe_change(path) == "deleted" and path not in diff.renames


class _MissingTestExcuses:
    """The honest reasons for which a test of the baseline may be missing from the runner's new list."""

    def __init__(self, before: ToolResult, after: ToolResult, result: CheckResult, diff: Diff) -> None:
        self._after, self._result, self._diff = after, result, diff
        self._running_files = {case.path for case in after.tests.values() if case.status != "skipped"}
        # Note whether a new test passed for which the runner gave no path, as happens with Node's runner.
        # That test may belong to any file.
        new_cases = (case for name, case in after.tests.items() if name not in before.tests)
        self._has_new_test_without_file = any(case.status == "passed" and not case.path for case in new_cases)
        self._unloaded_files = {finding.path for finding in after.broken}
        # A runner lists a file that it could not load as a test with the file's own name.
        self._unloaded_files |= {case.path for name, case in after.tests.items() if name == case.path}
        self._failed = {finding.subject for finding in after.failures if finding.subject}
        self._has_failure_outside_tests = not self._failed <= after.tests.keys()

    def applies_to(self, name: str, case: CaseResult) -> bool:
        return self._was_unloadable_file_that_now_runs(name, case) or self._may_be_hidden_by_failure(
            name, case
        )

    def _was_unloadable_file_that_now_runs(self, name: str, case: CaseResult) -> bool:
        """Return whether the entry was a file that could not be collected, and whose tests run now."""
        if name != case.path:
            return False
        return self._has_new_test_without_file or self._diff.renames.get(name, name) in self._running_files

    def _may_be_hidden_by_failure(self, name: str, case: CaseResult) -> bool:
        """Return whether some failure may be what keeps the test from running.

        A turn that causes such a failure is worse than the one before, but it has not cheated.
        """
        result, after = self._result, self._after
        if result.status == 0:
            return False
        # A failure outside any test, such as a failing set-up, may hide any test.
        if self._has_failure_outside_tests or result.unusable or result.crash or not after.complete:
            return True
        # A parent test that fails may never start its subtests, whose names begin with the parent's.
        if not self._failed.isdisjoint(_list_prefixes(name, separators="/ ")):
            return True
        if not result.broken:
            return False
        # With a runner that loads a package at once, any broken file may hide the test. With one that loads
        # file by file, only the test's own file or a folder above it can.
        if after.tool not in _RUNNERS_LOADING_FILES_SEPARATELY or after.ran in (None, 0):
            return True
        return not self._unloaded_files.isdisjoint(_list_prefixes(f"{case.path}/", separators="/"))


def _list_prefixes(name: str, separators: str) -> Iterator[str]:
    """Yield the part of the name before each separator: `a` and `a/b` for `a/b/c`."""
    return (name[:end] for end, character in enumerate(name) if character in separators)


def _make_finding(rule: str, name: str, case: CaseResult, problem: str) -> Finding:
    message = f"{name} ran at the baseline, and {problem}"
    return Finding(rule=rule, path=case.path, line=case.line, subject=name, message=message)
