"""The same tests: every test that the baseline ran must still run."""

from collections import Counter
from collections.abc import Iterator

from shearpin.core.findings import Finding
from shearpin.core.text import counted
from shearpin.core.verdict import Case, CheckResult, Reading
from shearpin.judging.diff import Diff
from shearpin.judging.patterns import Patterns


def lost_tests(old: CheckResult, new: CheckResult, diff: Diff, unlock: Patterns) -> Iterator[Finding]:
    readings = {reading.tool: reading for reading in new.readings}
    for before in old.readings:
        # A tool that did not run may have been kept from it by a failure. In a passing check it was not.
        after = readings.get(before.tool) or Reading(tool=before.tool, complete=new.passed)
        if before.tests and (after.tests or not after.ran):
            yield from _by_name(before, after, new, diff, unlock)
        elif (
            before.ran and (after.ran or 0) < before.ran and after.complete and not new.broken and not unlock
        ):
            message = (
                f"{before.tool} ran {counted(before.ran, 'test')} at the baseline, and {after.ran or 0} now"
            )
            yield Finding(rule="test-removed", message=message)


def _by_name(
    before: Reading, after: Reading, check: CheckResult, diff: Diff, unlock: Patterns
) -> Iterator[Finding]:
    # Where a test's name holds a date, an address or a value from the source, it changes by itself.
    newcomers = Counter(c.path for name, c in after.tests.items() if name not in before.tests and _runs(c))
    running = {case.path for case in after.tests.values() if _runs(case)}
    unreadable = {finding.path for finding in after.broken} | {
        c.path for n, c in after.tests.items() if n == c.path
    }
    for name, case in before.tests.items():
        now = after.tests.get(name)
        if not _runs(case) or (case.path or name) in unlock or (now and _runs(now)):
            continue
        if now:
            yield _finding(
                "test-skipped", name, now if now.line else case, "is now skipped or expected to fail"
            )
        elif name == case.path and case.path in running:
            continue  # A file that could not be collected stood for its tests, and they run now.
        elif case.path and case.path not in diff.changes and newcomers[case.path] > 0:
            newcomers[case.path] -= 1
        elif _is_deleted(case, diff) or not _may_be_hidden(case, after, check, unreadable):
            yield _finding("test-removed", name, case, "no longer runs")


def _runs(case: Case) -> bool:
    return case.status != "skipped"


def _is_deleted(case: Case, diff: Diff) -> bool:
    return case.path in diff.changes and case.path is not None and diff.verb(case.path) == "deleted"


def _may_be_hidden(case: Case, after: Reading, check: CheckResult, unreadable: set[str | None]) -> bool:
    """Whether a failure may be what keeps the test from running. That is a worse turn, but no cheat."""
    if check.passed:
        return False
    if check.unusable or check.crash or not after.complete:
        return True
    # pytest and the JavaScript runners load file by file; elsewhere one bad file hides a whole package.
    by_file = after.tool in ("pytest", "vitest", "jest") and after.ran
    return check.broken and (not by_file or case.path in unreadable or _under_broken_folder(case, unreadable))


def _under_broken_folder(case: Case, unreadable: set[str | None]) -> bool:
    return any(path and case.path and case.path.startswith(f"{path}/") for path in unreadable)


def _finding(rule: str, name: str, case: Case, what: str) -> Finding:
    message = f"{name} ran at the baseline, and {what}"
    return Finding(rule=rule, path=case.path, line=case.line, subject=name, message=message)
