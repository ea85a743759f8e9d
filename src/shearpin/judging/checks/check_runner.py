"""Running one check in the judge's checkout, and reading its result."""

import re
import shutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shearpin.core.durations import show_duration
from shearpin.core.errors import MachineError
from shearpin.core.events import Snapshot
from shearpin.core.spec import Check
from shearpin.core.text import one_line, plain, tail
from shearpin.core.verdict import CheckResult, ToolResult
from shearpin.judging.checks import build_caches, hidden_tests
from shearpin.judging.checks.failure_signature import signature
from shearpin.judging.harness.footprint import CheckFootprint
from shearpin.judging.harness.shell import unchained
from shearpin.judging.matches import comparison
from shearpin.judging.patterns.pattern_search import PatternSearch, SearchFailed
from shearpin.system.files import read_untrusted, remove
from shearpin.system.process.keeper import JobExit
from shearpin.system.workspace.dev_servers import DevServers
from shearpin.system.workspace.workspace import Workspace
from shearpin.toolchains import probes, readers
from shearpin.toolchains.readers import Evidence

_TAIL = 3000
_NEARLY_FULL = 20_000_000
ReportKind = Literal["junit", "sarif", "coverage"]


@dataclass(frozen=True)
class CheckRun:
    result: CheckResult
    log: str


class CheckRunner:
    """The judge's site, fitted with the probes that make tools report in a form that can be read."""

    def __init__(self, site: Workspace, timeout: float, facts: Mapping[str, Path]) -> None:
        """`facts` has the frozen copy of each `matches` and `hidden` path."""
        self.site, self.timeout, self._facts = site, timeout, facts
        self._probes, self._reports = site.area / "probes", site.area / "reports"
        self.search = PatternSearch(site.keeper, site.area, timeout)
        probes.install(self._probes)
        self._dev_servers = DevServers(site.origin, site.sandbox)

    def rebuild(self, snapshot: Snapshot) -> None:
        self.site.rebuild(snapshot)
        probes.install(self._probes)

    def run(self, check: Check, reach: CheckFootprint, timeout: float | None = None) -> CheckRun:
        """Run a check on the files that the checkout has now."""
        if check.hidden is None:
            return self._run(check, check.run, reach, timeout)
        with hidden_tests.laid_out(self._facts[check.hidden], self.site.cwd, check.run) as command:
            ran = self._run(check, command, reach, timeout)
        return CheckRun(hidden_tests.without_details(ran.result), ran.log)

    def _run(self, check: Check, command: str, reach: CheckFootprint, timeout: float | None) -> CheckRun:
        site = self.site
        # A report left by an earlier run, or written by the agent, is not evidence.
        stale = {_stamp(path) for path in self._declared(check).values()} - {None}
        reformat = frozenset(() if check.count or check.matches else reach.tools - reach.piped)
        env = probes.instrument(
            build_caches.switched_off(site.env),
            self._probes,
            self._reports,
            reformat=reformat,
            origin=site.origin,
        )
        if check.matches:
            command = f"{{ {command}\n}} > {self._reports}/stdout"
        ended, output = self._execute(check, command, timeout or self.timeout, env)
        evidence = Evidence(plain(output), ended.status, self._reports, site.root, site.cwd)
        log = self._as_in_any_checkout(readers.transcript(evidence))
        try:
            readings, unwritten = self._read(check, reach, evidence, stale)
        except SearchFailed as error:
            why = (
                f"has a `count` pattern that {error}; begin the pattern with `^` or with fixed text, not `.*`"
            )
            return CheckRun(CheckResult(command=check.run, passed=False, unusable=why), site.keys.redact(log))
        if check.matches and ended.status == 0:
            printed = read_untrusted(self._reports / "stdout", comparison.SIZE_LIMIT + 1) or b""
            readings += (comparison.reconcile(printed, self._facts[check.matches], check.tolerance or 0),)
            log += plain(printed.decode(errors="replace"))
        passed = ended.status == 0 and not _contradicted(check, readings, reach)
        unusable = self._unusable(ended, evidence, readings, unwritten)
        cannot_start = False
        if not unusable and ended.status != 0:
            unusable = self._explain_failed_start(evidence, readings)
            cannot_start = unusable is not None
        if ended.status != 0:
            self._refuse_full_disk(output)
        passed = passed and not unusable
        counted = any(reading.count or reading.broken for reading in readings)
        result = CheckResult(
            command=check.run,
            passed=passed,
            status=ended.status,
            readings=readings,
            unusable=unusable,
            cannot_start=cannot_start,
            crash=None if passed or counted else readers.crash(evidence),
            signature="" if passed else signature(ended.status, readings, log),
            tail="" if passed else tail(log.strip(), _TAIL),
        )
        # Side files hold what the tests printed too, and that may be a key.
        return CheckRun(site.keys.scrub(result), site.keys.redact(log))

    def _execute(
        self, check: Check, command: str, timeout: float, env: Mapping[str, str]
    ) -> tuple[JobExit, str]:
        def job(meanwhile: Callable[[], object]) -> tuple[JobExit, str]:
            remove(self._reports)
            self._reports.mkdir()
            return self.site.shell(build_caches.without_cache_flags(command), timeout, env, meanwhile)

        outcome, server = self._dev_servers.watch(job, command)
        if server:
            raise MachineError(
                f"the check `{one_line(check.run, 80)}` used your own server on {server.place} "
                f"(process {server.pid}, `{one_line(self.site.keys.redact(server.command), 80)}`), so it would test "
                "your files and not the snapshot. Stop that server or, if it does not serve this project, start "
                "it from another folder"
            )
        build_caches.refuse_cached_answer(check.run, plain(outcome[1]))
        return outcome

    def failed_setup(self, check: Check, ended: JobExit, output: str) -> CheckRun:
        self._refuse_full_disk(output)
        log = self._as_in_any_checkout(plain(output))
        how = self._timed_out() if ended.cut else f"exited with status {ended.status}"
        unusable = f"could not run, because `setup` {how}: {one_line(tail(log, 300), 300)}"
        return CheckRun(
            CheckResult(command=check.label, passed=False, unusable=unusable, tail=tail(log, _TAIL)), log
        )

    def _declared(self, check: Check) -> dict[ReportKind, Path]:
        named: dict[ReportKind, str | None] = {
            "junit": check.junit,
            "sarif": check.sarif,
            "coverage": check.coverage,
        }
        return {kind: self.site.cwd / self.site.localise(path) for kind, path in named.items() if path}

    def _read(
        self, check: Check, reach: CheckFootprint, evidence: Evidence, stale: Collection[object]
    ) -> tuple[tuple[ToolResult, ...], str | None]:
        """The readings, and what is wrong with a report that the spec promised."""
        found, declared, unwritten = list(readers.read(evidence)), [], None
        target = None if check.at_least == "baseline" else check.at_least
        for kind, path in self._declared(check).items():
            try:
                if _stamp(path) in stale:
                    raise ValueError(f"{path.name} was there already, and the command did not write it")
                declared.append(readers.read_report(kind, path, evidence, target))
            except ValueError as error:
                unwritten = self._as_in_any_checkout(str(error))
        if check.coverage and check.at_least is None and any(r.tool == "coverage" for r in found):
            declared = [reading for reading in declared if reading.tool != "coverage"]
        if check.count or declared:
            found = [reading for reading in found if not reading.is_unreadable]
        # What the spec names replaces what was recognised, so that nothing is counted twice.
        found = [r for r in found if r.broken or not _replaced(r, check, declared)]
        readings = [
            *found,
            *(r for r in declared if not any(o.broken and _replaced(o, check, [r]) for o in found)),
        ]
        count = readers.read_count(check.count, evidence, self.search) if check.count else None
        # A tool that fails and lists no problem has crashed; it has not found none.
        if count and (count.count or evidence.status == 0 or re.compile(check.count or "").groups):
            readings = [*(reading.model_copy(update={"count": 0}) for reading in readings), count]
        elif count and _is_one_whole_run(check, reach, readings):
            readings.append(count)
        return tuple(readings), unwritten

    def _unusable(
        self, ended: JobExit, evidence: Evidence, readings: tuple[ToolResult, ...], report: str | None
    ) -> str | None:
        if ended.cut:
            return self._timed_out()
        named = (f.path for reading in readings for f in (*reading.broken, *reading.failures) if f.path)
        theirs = [path for path in named if path.startswith(f"{self.site.origin}/")]
        if leaked := probes.leaks(self._reports) or theirs:
            return (
                f"would test your own files and not the snapshot: it loaded {leaked[0]}. Install the project "
                "in a virtual environment, or export PYTHONPATH with the folder that holds its packages; and "
                "make any absolute path to the project in its settings relative"
            )
        if ended.status == 0:
            return report and f"succeeded, but its report cannot be read: {report}"
        return None

    def _explain_failed_start(self, evidence: Evidence, readings: tuple[ToolResult, ...]) -> str | None:
        if not any(reading.count or reading.ran for reading in readings) and (
            why := readers.cannot_start(evidence)
        ):
            return f"cannot start: {self._as_in_any_checkout(why)}"
        return None

    def _timed_out(self) -> str:
        return f"did not finish within check_timeout ({show_duration(self.timeout)})"

    def _as_in_any_checkout(self, text: str) -> str:
        """Without the way to the judge's checkout, which the agent has no business in."""
        return text.replace(f"{self.site.cwd}/", "").replace(f"{self.site.cwd}\n", ".\n")

    def _refuse_full_disk(self, output: str) -> None:
        free = shutil.disk_usage(self.site.area).free
        if free < (_NEARLY_FULL if "No space left on device" in output or "ENOSPC" in output else 8192):
            raise MachineError(f"No space left on device, in {self.site.area.parent}")


def _stamp(path: Path) -> tuple[int, int] | None:
    """Differs once the file has been written again."""
    try:
        return (found := path.stat()).st_ino, found.st_ctime_ns
    except OSError:
        return None


def _is_one_whole_run(check: Check, reach: CheckFootprint, readings: list[ToolResult]) -> bool:
    """The check is a test runner that got to its end, so its failing tests kept nothing from being counted."""
    alone = not reach.parts and unchained(check.run) == check.run
    return alone and any(r.ran and r.count and r.complete and not r.broken for r in readings)


def _replaced(reading: ToolResult, check: Check, declared: list[ToolResult]) -> bool:
    if reading.tool == "coverage":
        return any(other.tool == "coverage" for other in declared)
    kind = "junit" if reading.ran is not None else "sarif"
    return any(other.tool == kind for other in declared)


def _contradicted(check: Check, readings: tuple[ToolResult, ...], reach: CheckFootprint) -> bool:
    """Whether the reports show a failure that the exit status hides, as in `pytest || true`."""
    declared = ("count", "junit", "sarif", "matches", *(("coverage",) if check.at_least is not None else ()))
    if any(reading.count for reading in readings if reading.tool in declared):
        return True
    cases = (case for reading in readings for case in reading.tests.values())
    died = any(reading.broken and not reading.complete for reading in readings)
    return not reach.negated and (died or any(case.status == "failed" for case in cases))
