"""This module defines `Verdict`, the judge's result for one snapshot.

A verdict has a `CheckResult` for each check. One check can run several tools, as in `ruff check && pytest`, so a check
result has a `ToolResult` for each tool. The stored name for a tool result is a "reading".

The spec has two kinds of check. A `done` check passes once the goal is met, and a `keep` check must hold after
every turn.
"""

from typing import Literal

from shearpin.core.exam.result import ExamResult
from shearpin.core.findings import Finding
from shearpin.core.measuring.records import MeasureSummary
from shearpin.core.record import Record, omitted_by_default

Status = Literal["passed", "failed", "skipped", "not-run"]
UNREADABLE = "unreadable output"
"""The `subject` of the placeholder finding that a failed tool gets when its output cannot be parsed."""


class CaseResult(Record):
    """One test, or one parameter case of it. An expected failure counts as skipped."""

    status: Status
    path: str | None = None
    line: int | None = None


class LineCoverage(Record):
    """Which lines of a file the tests ran."""

    hit: tuple[int, ...] = ()
    missed: tuple[int, ...] = ()
    partial: tuple[int, ...] = ()
    """The lines that ran, but have a branch that was never taken."""


class ToolResult(Record):
    """What one tool reported during one check. A tool that ran and found nothing has a result too."""

    tool: str
    count: float = 0
    """The number of failing tests, of diagnostics, or of points of coverage below the target."""
    failures: tuple[Finding, ...] = ()
    """The failures that have a name. A failing test's `subject` is its key in `tests`."""
    broken: tuple[Finding, ...] = ()
    """The syntax, import, compile and collection failures, which hide other failures. They are not part of `count`."""
    tests: dict[str, CaseResult] = {}
    """Every test by its id. Empty when the tool runs no tests, or only the failing ones are known."""
    ran: int | None = None
    """How many tests passed or failed, where the tool runs tests."""
    complete: bool = True
    """False when the tool stopped early, so that a test missing from `tests` may still exist."""
    coverage: float | None = None
    """The total coverage, in percent."""
    lines: dict[str, LineCoverage] = {}
    """Coverage by file, where the tool gives it."""
    counted: tuple[str, ...] = ()
    """The first lines of output that matched the check's `count`, if that regular expression has no group."""

    @property
    def is_unreadable(self) -> bool:
        """True if the tool failed, and neither its recorded results nor its output says where or how often."""
        return any(finding.subject == UNREADABLE for finding in self.broken)

    def abridge(self, limit: int) -> "ToolResult":
        """Return a copy with at most `limit` findings of each kind, and no details of tests or lines."""
        shortened = {
            "tests": {},
            "lines": {},
            "counted": (),
            "failures": self.failures[:limit],
            "broken": self.broken[:limit],
        }
        return self.model_copy(update=shortened)


class CheckResult(Record):
    command: str
    passed: bool
    status: int | None = None
    """The exit status, or None when the check was killed."""
    readings: tuple[ToolResult, ...] = ()
    """The result of each tool that the check ran."""
    unusable: str | None = None
    """Why the check gave no answer at all: it hung, or could not start."""
    cannot_start: bool = omitted_by_default(False)
    """True if the check is unusable because a program or a path that it names is missing."""
    missed_tests: bool = omitted_by_default(False)
    """True if the command has a test runner that the judge can read, but failed before that runner gave a result."""
    refused_hosts: tuple[str, ...] = omitted_by_default(())
    """The hosts to add to `network`, if the check seems to fail only because the sandbox blocked them."""
    crash: Finding | None = None
    """A syntax or import failure, found in the output of a program that Shearpin has no parser for."""
    signature: str = ""
    """A digest of the failure that ignores times and paths."""
    tail: str = ""
    """The end of the output."""
    log: str = ""
    """The name of the full log."""
    idle: bool = False
    """True if the check passes only because it does not apply yet, like `changed` before any turn has changed a file."""

    @property
    def broken(self) -> bool:
        """True if the build is broken or the check cannot run, so that the real failures cannot be counted."""
        if self.passed:
            return False
        return bool(self.unusable or self.crash or any(reading.broken for reading in self.readings))

    @property
    def runs_tests(self) -> bool:
        """True if the check runs tests that the judge can read."""
        return any(reading.ran is not None for reading in self.readings)

    @property
    def has_readable_tests(self) -> bool:
        """True if the check runs tests that the judge can read, or will once its earlier steps pass."""
        return self.runs_tests or self.missed_tests

    @property
    def fails_unexplained(self) -> bool:
        """True if the check fails, and no specific failure could be parsed from its output."""
        if self.passed or self.unusable:
            return False
        return all(finding.subject == UNREADABLE for finding in self.failures)

    @property
    def count(self) -> float:
        return round(sum(reading.count for reading in self.readings), 2)

    @property
    def coverage(self) -> ToolResult | None:
        return next((reading for reading in self.readings if reading.tool == "coverage"), None)

    @property
    def distance(self) -> float | None:
        """How much is still wrong. It is None for a broken build, and 1 for a failing check that has no count."""
        if self.broken:
            return None
        if self.passed:
            return 0
        return self.count or 1

    @property
    def failures(self) -> list[Finding]:
        """The failures that have a name. Build failures come first, because they hide the rest."""
        if self.passed:
            return []
        failures = []
        if self.crash:
            failures.append(self.crash)
        for reading in self.readings:
            failures += reading.broken
        for reading in self.readings:
            failures += reading.failures
        return failures

    def abridge(self, limit: int) -> "CheckResult":
        return self.model_copy(
            update={"readings": tuple(reading.abridge(limit) for reading in self.readings)}
        )


class Judgement(Record):
    """A verdict as scripts see it: the result of `shearpin.judge`, and the JSON of the command."""

    passed: bool
    findings: list[Finding]
    measure: MeasureSummary | None = omitted_by_default(None)
    """It is left out unless the spec has `[measure]`, and the checks let the working tree be measured."""


class Verdict(Record):
    checks: tuple[CheckResult, ...] = ()
    """The results of the `done` checks. There are none if the spec has none, or if a broken boundary made it
    pointless to run them.
    """
    keeps: tuple[CheckResult, ...] = ()
    """The results of the `keep` checks, which must hold after every turn. A failure is also listed in `findings`."""
    findings: tuple[Finding, ...] = ()
    """The broken boundaries, which are errors, and the warnings for the user."""
    exam: ExamResult | None = omitted_by_default(None)
    """The exam's result. There is one only if the run has an exam, and everything else in the verdict passes."""
    is_unchecked: bool = omitted_by_default(False)
    """True if the checks were not run. Empty `checks` cannot show that, since a spec may have no `done` check."""

    @property
    def failing_exam_count(self) -> int:
        if self.exam is None:
            return 0
        return self.exam.failing

    @property
    def results(self) -> tuple[CheckResult, ...]:
        return (*self.checks, *self.keeps)

    @property
    def failures(self) -> list[Finding]:
        """The named failures of all of the `done` checks.

        If the verdict reveals a failing test of the exam, that test is the only failure.
        """
        if self.exam and self.exam.shown:
            return [self.exam.shown.finding]
        return [finding for check in self.checks for finding in check.failures]

    @property
    def violations(self) -> list[Finding]:
        """The findings that are broken boundaries."""
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def passed(self) -> bool:
        """True if every `done` check passes and nothing is broken. With only `keep` checks, that proves no goal."""
        if self.is_unchecked or self.violations or self.failing_exam_count:
            return False
        return all(check.passed for check in self.checks)

    @property
    def broken(self) -> bool:
        return any(check.broken for check in self.checks)

    @property
    def distance(self) -> float | None:
        """It is None for a broken build, and if there is neither a `done` check nor an exam to measure it by."""
        if not (self.checks or self.exam) or self.broken:
            return None
        return round(sum(check.distance or 0 for check in self.checks) + self.failing_exam_count, 2)

    def abridge(self, limit: int = 50) -> "Verdict":
        """Return a copy that is small enough for the journal, without every test and failure.

        It keeps the counts, and all of the warnings, since a reviewer must see each one.
        """
        warnings = [finding for finding in self.findings if finding.severity == "warning"]
        shortened = {
            "checks": tuple(check.abridge(limit) for check in self.checks),
            "keeps": tuple(check.abridge(limit) for check in self.keeps),
            "findings": (*self.violations[:limit], *warnings),
        }
        return self.model_copy(update=shortened)


NO_VERDICT = Verdict(is_unchecked=True)
"""Stands in for the verdict of a step that has none. It has no results, and does not pass."""
