"""The judge's answer about one snapshot."""

from typing import Literal

from shearpin.core.findings import Finding
from shearpin.core.record import Record, omitted_by_default

Status = Literal["passed", "failed", "skipped", "not-run"]
UNREADABLE = "unreadable output"
"""The subject of the finding that stands for a tool's errors when no reader understands them."""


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
    """Those that ran, but have a branch that was never taken."""


class ToolResult(Record):
    """What one tool said during one check. A tool that ran and found nothing has a reading too."""

    tool: str
    count: float = 0
    """Failing tests, diagnostics, or points of coverage short of the target."""
    failures: tuple[Finding, ...] = ()
    """The failures that have a name. A failing test's `subject` is its key in `tests`."""
    broken: tuple[Finding, ...] = ()
    """Syntax, import, compile and collection failures, which hide others. Not part of `count`."""
    tests: dict[str, CaseResult] = {}
    """Every test by its id. Empty when the tool runs no tests, or only the failing ones are known."""
    ran: int | None = None
    """How many tests passed or failed, where the tool runs tests."""
    complete: bool = True
    """False when the tool stopped early, so that a test missing from `tests` may still exist."""
    coverage: float | None = None
    """The total, in percent."""
    lines: dict[str, LineCoverage] = {}
    """Coverage by file, where the tool gives it."""
    counted: tuple[str, ...] = ()
    """The first lines of output that a `count` with no group matched."""

    @property
    def is_unreadable(self) -> bool:
        """The tool failed, and neither its probe nor its output says where or how often."""
        return any(finding.subject == UNREADABLE for finding in self.broken)

    def abridged(self, most: int) -> "ToolResult":
        shortened = {
            "tests": {},
            "lines": {},
            "counted": (),
            "failures": self.failures[:most],
            "broken": self.broken[:most],
        }
        return self.model_copy(update=shortened)


class CheckResult(Record):
    command: str
    passed: bool
    status: int | None = None
    """The exit status, or None when the check was killed."""
    readings: tuple[ToolResult, ...] = ()
    unusable: str | None = None
    """Why the check gave no answer at all: it hung, or could not start."""
    cannot_start: bool = omitted_by_default(False)
    """The check is unusable because a program or a path that it names is missing."""
    crash: Finding | None = None
    """A syntax or import failure in a program that no reader knows."""
    signature: str = ""
    """A digest of the failure, times and paths aside."""
    tail: str = ""
    """The end of the output."""
    log: str = ""
    """The name of the full log."""
    idle: bool = False
    """It passes only because it does not bind yet."""

    @property
    def broken(self) -> bool:
        return not self.passed and bool(self.unusable or self.crash or any(r.broken for r in self.readings))

    @property
    def fails_unexplained(self) -> bool:
        """The check fails, and no reader can name anything that is wrong."""
        return not self.passed and not self.unusable and all(f.subject == UNREADABLE for f in self.failures)

    @property
    def count(self) -> float:
        return round(sum(reading.count for reading in self.readings), 2)

    @property
    def coverage(self) -> ToolResult | None:
        return next((reading for reading in self.readings if reading.tool == "coverage"), None)

    @property
    def distance(self) -> float | None:
        """None for a broken build. A failing check with no count is 1."""
        if self.broken:
            return None
        return 0 if self.passed else self.count or 1

    @property
    def failures(self) -> list[Finding]:
        """What breaks the build first, since it hides the rest."""
        if self.passed:
            return []
        found = [self.crash] if self.crash else []
        found += [finding for reading in self.readings for finding in reading.broken]
        return found + [finding for reading in self.readings for finding in reading.failures]

    def abridged(self, most: int) -> "CheckResult":
        return self.model_copy(
            update={"readings": tuple(reading.abridged(most) for reading in self.readings)}
        )


class Judgement(Record):
    """A verdict as scripts see it: the result of `shearpin.judge`, and the JSON of the command."""

    passed: bool
    findings: list[Finding]


class Verdict(Record):
    checks: tuple[CheckResult, ...] = ()
    """Empty when a boundary was broken in a way that makes running them pointless."""
    keeps: tuple[CheckResult, ...] = ()
    """The checks that must hold after every turn. One that does not is also among the findings."""
    findings: tuple[Finding, ...] = ()
    """Broken boundaries, which are errors, and warnings for the human."""

    @property
    def results(self) -> tuple[CheckResult, ...]:
        return (*self.checks, *self.keeps)

    @property
    def violations(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def passed(self) -> bool:
        return bool(self.checks) and not self.violations and all(check.passed for check in self.checks)

    @property
    def broken(self) -> bool:
        return any(check.broken for check in self.checks)

    @property
    def distance(self) -> float | None:
        if not self.checks or self.broken:
            return None
        return round(sum(check.distance or 0 for check in self.checks), 2)

    def abridged(self, most: int = 50) -> "Verdict":
        """Small enough for the journal: the counts, without the lists of every test and failure."""
        warnings = [finding for finding in self.findings if finding.severity == "warning"]
        shortened = {
            "checks": tuple(check.abridged(most) for check in self.checks),
            "keeps": tuple(check.abridged(most) for check in self.keeps),
            "findings": (*self.violations[:most], *warnings[:most]),
        }
        return self.model_copy(update=shortened)
