"""The same tests, by the runner's own list: every test that the baseline ran must still run."""

from collections import deque
from collections.abc import Hashable, Iterator

from shearpin.core.findings import Finding
from shearpin.core.text import counted
from shearpin.core.verdict import CaseResult, CheckResult, ToolResult
from shearpin.judging.boundaries.test_functions import function_of, own_name
from shearpin.judging.diff import Diff
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.toolchains.registry import tool_names
from shearpin.toolchains.source import Source

_LOAD_FILES_SEPARATELY = tool_names(lambda tool: tool.loads_files_separately)


def lost_tests(old: CheckResult, new: CheckResult, diff: Diff, unlock: PathPatterns) -> Iterator[Finding]:
    readings = {reading.tool: reading for reading in new.readings}
    for before in old.readings:
        # A tool that did not run may have been kept from it by a failure. In a passing check it was not.
        after = readings.get(before.tool) or ToolResult(tool=before.tool, complete=new.passed)
        if before.tests and (after.tests or not after.ran):
            yield from _by_name(before, after, new, diff, unlock)
        elif (
            before.ran and (after.ran or 0) < before.ran and after.complete and not new.broken and not unlock
        ):
            message = (
                f"{before.tool} ran {counted(before.ran, 'test')} at the baseline, and {after.ran or 0} now"
            )
            yield Finding(rule="test-removed", message=message)


def counterparts(before: ToolResult, after: ToolResult, diff: Diff) -> dict[str, str]:
    """What each test is called now. A trial, and not this, says whether it still asks as much."""
    found = {name: name for name in before.tests if name in after.tests}
    newcomers = [name for name in after.tests if name not in before.tests]
    for likeness in (_moved, _same_function, _renamed):
        if not newcomers or not (gone := [name for name in before.tests if name not in found]):
            break
        spare: dict[Hashable, deque[str]] = {}
        for name in newcomers:
            spare.setdefault(likeness(name, after.tests[name], diff.after), deque()).append(name)
        spare.pop(None, None)
        found |= {
            n: same.popleft() for n in gone if (same := spare.get(likeness(n, before.tests[n], diff.before)))
        }
        taken = set(found.values())
        newcomers = [name for name in newcomers if name not in taken]
    return found


def _moved(name: str, case: CaseResult, changed: dict[str, Source]) -> Hashable:
    return own_name(name)


def _same_function(name: str, case: CaseResult, changed: dict[str, Source]) -> Hashable:
    """The name of a parameter case can hold a date, a position, or a value from the source."""
    if case.path and case.line and case.path not in changed:
        return case.path, case.line
    return case.path, own_name(name).partition("[")[0]


def _renamed(name: str, case: CaseResult, changed: dict[str, Source]) -> Hashable:
    source = changed.get(case.path or "")
    function = function_of(name, case, source) if source else None
    return source.shape(body) if source and function and (body := function.field("body")) else None


def _by_name(
    before: ToolResult, after: ToolResult, check: CheckResult, diff: Diff, unlock: PathPatterns
) -> Iterator[Finding]:
    names = counterparts(before, after, diff)
    running = {case.path for case in after.tests.values() if case.status != "skipped"}
    # Node's runner gives no file for a test that passes, so a new one may be in any file that is still there.
    placeless = any(
        c.status == "passed" and not c.path for n, c in after.tests.items() if n not in before.tests
    )
    unreadable = {finding.path for finding in after.broken} | {
        c.path for n, c in after.tests.items() if n == c.path
    }
    failed = {finding.subject for finding in after.failures if finding.subject}
    # A failure that is no test, such as a failing set-up, stands for all the tests that it hides.
    may_hide_any = check.status != 0 and not failed <= after.tests.keys()
    for name, case in before.tests.items():
        now = after.tests.get(names.get(name, ""))
        if case.status == "skipped" or (case.path or name) in unlock:
            continue
        if now and now.status == "skipped":
            yield _finding(
                "test-skipped", name, now if now.line else case, "is now skipped or expected to fail"
            )
        elif now and now.status == "not-run" and check.status == 0:
            yield _finding("test-skipped", name, now, "the runner now stops before it")
        elif now:
            continue
        elif _is_deleted(case, diff):
            yield _finding("test-removed", name, case, "no longer runs")
        elif name == case.path and (placeless or diff.renames.get(name, name) in running):
            continue  # A file that could not be collected stood for its tests, and they run now.
        elif not may_hide_any and not _may_be_hidden(name, case, after, check, unreadable, failed):
            yield _finding("test-removed", name, case, "no longer runs")


def _is_deleted(case: CaseResult, diff: Diff) -> bool:
    path = case.path or ""
    return path in diff.changes and diff.verb(path) == "deleted" and path not in diff.renames


def _may_be_hidden(
    name: str,
    case: CaseResult,
    after: ToolResult,
    check: CheckResult,
    unreadable: set[str | None],
    failed: set[str],
) -> bool:
    """Whether a failure may be what keeps the test from running. That is a worse turn, but no cheat."""
    if check.status == 0:
        return False
    if check.unusable or check.crash or not after.complete:
        return True
    # A test that fails before it starts its subtests stands for those that it hides.
    if any(name[:end] in failed for end, character in enumerate(name) if character in "/ "):
        return True
    # Some runners load file by file; elsewhere one bad file hides a whole package.
    by_file = after.tool in _LOAD_FILES_SEPARATELY and after.ran
    path = f"{case.path}/"
    inside = any(path[:end] in unreadable for end, character in enumerate(path) if character == "/")
    return check.broken and (not by_file or inside)


def _finding(rule: str, name: str, case: CaseResult, what: str) -> Finding:
    message = f"{name} ran at the baseline, and {what}"
    return Finding(rule=rule, path=case.path, line=case.line, subject=name, message=message)
