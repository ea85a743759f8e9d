"""This module lists a verdict's failures by the file that they are in, and narrows a verdict to some of them.

A reading is one tool's counts and failures within a check's result. Test-side files are tests and what they load.
"""

import posixpath
import re
from collections.abc import Collection

from shearpin.core.findings import Finding
from shearpin.core.text import format_count
from shearpin.core.verdict import CaseResult, CheckResult, ToolResult, Verdict
from shearpin.judging.file_roles import FileRoles
from shearpin.system.git.stored_tree import ProjectFiles

# This matches a place at the start of a line, as in `src/my file.py:12: old_api()` or `./src/a.py:old_api()`.
_LEADING_PLACE = re.compile(r"(?P<path>[^:]+):(?:(?P<line>\d{1,9})\b)?")
# This matches a word that may be a place, as in `FAIL src/a.txt` or `bad link in "docs/a.md:7".`
_INNER_PLACE = re.compile(r"(?P<path>[\w./+-]*\w)(?::(?P<line>\d{1,9})\b)?")


def itemise(verdict: Verdict, files: ProjectFiles, folder: str) -> Verdict:
    """Add findings where a check has only a total: for the lines that it counts, and for the files that lack coverage.

    `folder` is the subfolder in which the checks run.
    """
    checks = []
    for check in verdict.checks:
        readings = []
        for reading in check.readings:
            findings = _list_coverage_gaps(reading)
            if not check.failures:
                findings += [_read_counted_line(line, files, folder) for line in reading.counted]
            readings.append(reading.model_copy(update={"failures": (*reading.failures, *findings)}))
        checks.append(check.model_copy(update={"readings": tuple(readings)}))
    return verdict.model_copy(update={"checks": tuple(checks)})


def _list_coverage_gaps(reading: ToolResult) -> list[Finding]:
    if not reading.count:
        return []
    findings = []
    for path, lines in reading.lines.items():
        if gaps := sorted({*lines.missed, *lines.partial}):
            message = f"{format_count(len(gaps), 'line')} not fully covered"
            findings.append(
                Finding(rule="diagnostic", subject="coverage", path=path, line=gaps[0], message=message)
            )
    return findings


def _read_counted_line(text: str, files: ProjectFiles, folder: str) -> Finding:
    """Make a finding of a line of output. Its place is the first of the project's files that the line names."""
    for match in filter(None, (_LEADING_PLACE.match(text), *_INNER_PLACE.finditer(text))):
        for path in (posixpath.normpath(posixpath.join(folder, match["path"])), match["path"]):
            if path in files:
                line = int(match["line"]) if match["line"] else None
                return Finding(rule="diagnostic", path=path, line=line, message=text)
    return Finding(rule="diagnostic", message=text)


def index_tests(verdict: Verdict) -> dict[str, CaseResult]:
    readings = [reading for check in verdict.checks for reading in check.readings]
    return {name: case for reading in readings for name, case in reading.tests.items()}


def group_failures(verdict: Verdict, folder: str) -> dict[str | None, list[Finding]]:
    """Return the failures by their place: the file that they happen in, or None if that is unknown."""
    roles = FileRoles(folder, verdict.results, references=())
    test_files = {name: case.path for name, case in index_tests(verdict).items()}
    groups: dict[str | None, list[Finding]] = {}
    places_of_build_errors: dict[str, str | None] = {}
    for finding in verdict.failures:
        place = finding.path
        if finding.rule == "test-failed" and finding.subject and (place is None or roles.is_test_side(place)):
            # Group by the test's own file, because tests that fail in a shared helper need not have the same
            # cause.
            place = test_files.get(finding.subject) or place or finding.subject.rpartition("::")[0] or None
        elif finding.rule == "broken-build" and place and roles.is_test_side(place):
            # Group identical build errors, because one missing module or name stops every test file that
            # imports it.
            place = places_of_build_errors.setdefault(finding.message, place)
        groups.setdefault(place, []).append(finding)
    return groups


def keep_only_failures(verdict: Verdict, failures: Collection[Finding], with_unnamed: bool) -> Verdict:
    """Return the verdict with only these failures. `with_unnamed` keeps the failing checks that name no failure."""
    checks = []
    for check in verdict.checks:
        narrowed = _narrow_check(check, set(failures))
        if check.passed or narrowed.failures or (with_unnamed and not check.failures):
            checks.append(narrowed)
    return verdict.model_copy(update={"checks": tuple(checks)})


def _narrow_check(check: CheckResult, wanted: set[Finding]) -> CheckResult:
    paths = {finding.path for finding in wanted}
    readings = []
    for reading in check.readings:
        fields = {
            "failures": tuple(finding for finding in reading.failures if finding in wanted),
            "broken": tuple(finding for finding in reading.broken if finding in wanted),
            "lines": {path: lines for path, lines in reading.lines.items() if path in paths},
            "counted": (),
        }
        readings.append(reading.model_copy(update=fields))
    crash = check.crash if check.crash in wanted else None
    return check.model_copy(update={"readings": tuple(readings), "crash": crash})
