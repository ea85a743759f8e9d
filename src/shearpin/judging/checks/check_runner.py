"""This module runs one check in the judge's checkout, and reads its result.

These keys of a check affect how it runs and is read:

- `hidden` is the path of held-out tests, which are copied in for the run.
- `matches` is the path of a reference that the output is compared with.
- `count` is a regular expression that reads the distance from the output.
- `junit`, `sarif` and `coverage` are the paths of reports, and `at_least` is the target for the coverage.

A check's footprint is the set of tools and files that its command uses.
"""

import glob
import re
import shutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shearpin.core.durations import format_duration
from shearpin.core.errors import MachineError
from shearpin.core.events import Snapshot
from shearpin.core.spec import Check
from shearpin.core.text import one_line, strip_controls, tail
from shearpin.core.verdict import CheckResult, ToolResult
from shearpin.judging.checks import build_caches, hidden_tests
from shearpin.judging.checks.failure_signature import compute_signature
from shearpin.judging.checks.workspace_problems import is_network_failure
from shearpin.judging.focus.selection import Focus
from shearpin.judging.harness.footprint import CheckFootprint
from shearpin.judging.harness.shell import unchain
from shearpin.judging.patterns.pattern_search import PatternSearch, SearchFailed
from shearpin.system.dev_servers.watcher import DevServerWatcher
from shearpin.system.files import read_untrusted, remove
from shearpin.system.process.keeper import JobExit
from shearpin.system.workspace.workspace import Workspace
from shearpin.toolchains import probes, readers
from shearpin.toolchains.readers import Evidence
from shearpin.toolchains.registry import select_tool_names

_READABLE_RUNNERS = select_tool_names(lambda tool: bool(tool.test_commands) and tool.is_readable)
_TAIL_LENGTH = 3000
_FULL_BYTES = 8192
"""A disk with less free space than this is full, whatever the check printed."""
_NEARLY_FULL_BYTES = 20_000_000
"""A check's own "No space left on device" is believed only if the disk has less free space than this."""
ReportKind = Literal["junit", "sarif", "coverage"]


@dataclass(frozen=True)
class CheckRun:
    result: CheckResult
    log: str


class CheckRunner:
    """Runs checks in the judge's workspace, with the probes that make tools report in a form that can be read."""

    def __init__(self, workspace: Workspace, timeout: float, input_files: Mapping[str, Path]) -> None:
        """`input_files` gives the run's own copy of each `matches` and `hidden` path."""
        self.workspace, self.timeout, self._input_files = workspace, timeout, input_files
        self._probe_folder, self._side_file_folder = (
            workspace.temp_dir / "probes",
            workspace.temp_dir / "reports",
        )
        self.search = PatternSearch(workspace.keeper, workspace.temp_dir, timeout)
        probes.install(self._probe_folder)
        self._dev_servers = DevServerWatcher(workspace.origin, workspace.sandbox)
        self._command_prefix = probes.build_command_prefix(self._probe_folder, workspace.origin)

    def rebuild(self, snapshot: Snapshot) -> None:
        """Replace the workspace with a fresh checkout of a snapshot, and install the probes again."""
        self.workspace.rebuild(snapshot)
        probes.install(self._probe_folder)

    def run(
        self,
        check: Check,
        footprint: CheckFootprint,
        timeout: float | None = None,
        focus: Focus | None = None,
    ) -> CheckRun:
        """Run a check on the files that the checkout has now."""
        if check.hidden is None:
            return self._run(check, check.run, footprint, timeout, focus)
        with hidden_tests.copy_into_checkout(
            self._input_files[check.hidden], self.workspace.cwd, check.run
        ) as command:
            run = self._run(check, command, footprint, timeout, focus=None)
        return CheckRun(hidden_tests.strip_details(run.result), run.log)

    def _run(
        self,
        check: Check,
        command: str,
        footprint: CheckFootprint,
        timeout: float | None,
        focus: Focus | None,
    ) -> CheckRun:
        workspace, redactor = self.workspace, self.workspace.redactor
        # Note the reports that exist already, so that one left by an earlier run or by the agent can be rejected later.
        declared = self._locate_declared_reports(check).values()
        stale_stamps = {_get_write_stamp(path) for paths in declared for path in paths} - {None}
        env = self._build_env(check, footprint)
        if check.matches:
            # Send the standard output to a file, so that it is compared without the standard error mixed in.
            command = f"{{ {command}\n}} > {self._side_file_folder}/stdout"
        job_exit, output = self._execute(check, command, timeout or self.timeout, env, focus)
        evidence = Evidence(
            strip_controls(output), job_exit.status, self._side_file_folder, workspace.root, workspace.cwd
        )
        log = self._strip_workspace_path(readers.read_transcript(evidence))
        readings, report_error = self._read_results(check, evidence, stale_stamps)
        try:
            readings = self._apply_count(check, footprint, evidence, readings)
        except SearchFailed as error:
            problem = (
                f"has a `count` pattern that {error}; begin the pattern with `^` or with fixed text, not `.*`"
            )
            return CheckRun(
                CheckResult(command=check.run, passed=False, unusable=problem), redactor.redact(log)
            )
        if check.matches and job_exit.status == 0:
            from shearpin.judging.matches import output_comparison

            # Read one byte more than the limit, so that the comparison can tell that the output is too large.
            printed = (
                read_untrusted(self._side_file_folder / "stdout", output_comparison.SIZE_LIMIT + 1) or b""
            )
            reference = self._input_files[check.matches]
            readings += (output_comparison.compare_output(printed, reference, check.tolerance or 0),)
            log += strip_controls(printed.decode(errors="replace"))
        unusable = self._explain_unusable(job_exit, readings, report_error)
        cannot_start = False
        if job_exit.status != 0:
            if not unusable:
                unusable = self._explain_failed_start(evidence, readings)
                cannot_start = unusable is not None
            self._refuse_full_disk(output)
        result = CheckResult(
            command=check.run,
            passed=job_exit.status == 0
            and not unusable
            and not _reports_show_failure(check, readings, footprint),
            status=job_exit.status,
            readings=readings,
            unusable=unusable,
            cannot_start=cannot_start,
        )
        if not result.passed:
            result = _add_failure_details(result, evidence, log)
            # Note whether the command has a test runner, but failed before that runner gave a result.
            missed_tests = not result.runs_tests and not _READABLE_RUNNERS.isdisjoint(footprint.tools)
            result = result.model_copy(update={"missed_tests": missed_tests})
            if workspace.refused_hosts and is_network_failure(result):
                result = result.model_copy(update={"refused_hosts": workspace.refused_hosts})
        # Redact the result and the log, because the probes' files hold what the tests printed,
        # which may include a secret.
        return CheckRun(redactor.redact_record(result), redactor.redact(log))

    def _build_env(self, check: Check, footprint: CheckFootprint) -> Mapping[str, str]:
        # Let the probes change a tool's output format, unless `count`, `matches` or another command reads that output.
        tools_to_reformat: frozenset[str] = frozenset()
        if not check.count and not check.matches:
            tools_to_reformat = frozenset(footprint.tools - footprint.piped_tools)
        return probes.instrument(
            build_caches.disable_caches(self.workspace.env),
            self._probe_folder,
            self._side_file_folder,
            tools_to_reformat=tools_to_reformat,
            origin=self.workspace.origin,
            named_tools=footprint.tools,
        )

    def _execute(
        self, check: Check, command: str, timeout: float, env: Mapping[str, str], focus: Focus | None
    ) -> tuple[JobExit, str]:
        """Run a check's command. Raise `MachineError` if its answer came from the user's dev server or from a cache."""

        def run_command(while_running: Callable[[], object]) -> tuple[JobExit, str]:
            remove(self._side_file_folder)
            self._side_file_folder.mkdir()
            if focus:
                (self._side_file_folder / "focus.json").write_text(focus.encode())
            return self.workspace.run_shell(self._command_prefix + command, timeout, env, while_running)

        outcome, server = self._dev_servers.watch(run_command, command)
        if server:
            raise MachineError(
                f"the check `{one_line(check.run, 80)}` used your own server on {server.describe_address()} "
                f"({server.owner}, `{one_line(self.workspace.redactor.redact(server.command), 80)}`), "
                "so it would test your files and not the snapshot. Stop that server or, if it does not serve this "
                "project, start it from another folder"
            )
        build_caches.refuse_cached_answer(check.run, strip_controls(outcome[1]))
        return outcome

    def report_failed_setup(self, check: Check, job_exit: JobExit, output: str) -> CheckRun:
        self._refuse_full_disk(output)
        log = self._strip_workspace_path(strip_controls(output))
        reason = self._describe_timeout() if job_exit.kill_reason else f"exited with status {job_exit.status}"
        unusable = f"could not run, because `setup` {reason}: {one_line(tail(log, 300), 300)}"
        result = CheckResult(
            command=check.label,
            passed=False,
            unusable=unusable,
            refused_hosts=self.workspace.refused_hosts,
            tail=tail(log, _TAIL_LENGTH),
        )
        return CheckRun(result, log)

    def _locate_declared_reports(self, check: Check) -> dict[ReportKind, list[Path]]:
        """Return the files of each report that the spec names. `junit` may be a glob for many files."""
        names: dict[ReportKind, str | None] = {
            "junit": check.junit,
            "sarif": check.sarif,
            "coverage": check.coverage,
        }
        cwd, localise_paths = self.workspace.cwd, self.workspace.localise_paths
        paths = {kind: [cwd / localise_paths(name)] for kind, name in names.items() if name}
        if check.junit and "*" in check.junit:
            # Only `*` is special, so that a folder's name may hold brackets.
            pattern = "*".join(map(glob.escape, localise_paths(check.junit).split("*")))
            matches = glob.glob(pattern, root_dir=cwd, recursive=True)
            paths["junit"] = [cwd / match for match in sorted(set(matches))]
        return paths

    def _read_results(
        self, check: Check, evidence: Evidence, stale_stamps: Collection[object]
    ) -> tuple[tuple[ToolResult, ...], str | None]:
        """Return the tools' results, and what is wrong with a report that the spec declares, if anything is."""
        # "Recognised" results come from the probes and the output, and "declared" ones from the
        # reports that the spec names.
        recognised = list(readers.read(evidence))
        declared, report_error = self._read_declared_reports(check, evidence, stale_stamps)
        # Without `at_least` the report has no target, so prefer the tool's own result, which may state one.
        if (
            check.coverage
            and check.at_least is None
            and any(reading.tool == "coverage" for reading in recognised)
        ):
            declared = [reading for reading in declared if reading.tool != "coverage"]
        # Drop the "unreadable output" results, because the spec gives another way to read the check.
        if check.count or declared:
            recognised = [reading for reading in recognised if not reading.is_unreadable]
        return _merge_readings(recognised, declared), report_error

    def _read_declared_reports(
        self, check: Check, evidence: Evidence, stale_stamps: Collection[object]
    ) -> tuple[list[ToolResult], str | None]:
        readings, report_error = [], None
        # The value "baseline" is still here only while the baseline's coverage is not known, so there is no target yet.
        target = None if check.at_least == "baseline" else check.at_least
        for kind, paths in self._locate_declared_reports(check).items():
            # Leave out a file that the command did not write, such as the report of a class that has since been renamed.
            written = [path for path in paths if _get_write_stamp(path) not in stale_stamps]
            try:
                if not paths:
                    raise ValueError(f"no file matches {check.junit}")
                if not written:
                    raise ValueError(f"{paths[0].name} was there already, and the command did not write it")
                if kind == "junit":
                    readings.append(readers.read_junit_reports(written, evidence))
                else:
                    readings.append(readers.read_report(kind, written[0], evidence, target))
            except ValueError as error:
                report_error = self._strip_workspace_path(str(error))
        return readings, report_error

    def _apply_count(
        self, check: Check, footprint: CheckFootprint, evidence: Evidence, readings: tuple[ToolResult, ...]
    ) -> tuple[ToolResult, ...]:
        """Add the result of the check's `count` pattern, which normally replaces the tools' own counts."""
        if not check.count:
            return readings
        count_result = readers.read_count(check.count, evidence, self.search)
        if not count_result:
            return readings
        # Use the pattern's count in place of the tools' counts, unless the command failed and nothing
        # matched. In that case the tool may have crashed, so accept the count of zero only if a test runner
        # ran to completion.
        is_captured_number = re.compile(check.count).groups > 0
        if count_result.count or evidence.status == 0 or is_captured_number:
            return (*(reading.model_copy(update={"count": 0}) for reading in readings), count_result)
        if _is_single_complete_test_run(check, footprint, readings):
            return (*readings, count_result)
        return readings

    def _explain_unusable(
        self, job_exit: JobExit, readings: tuple[ToolResult, ...], report_error: str | None
    ) -> str | None:
        if job_exit.kill_reason:
            return self._describe_timeout()
        findings = (finding for reading in readings for finding in (*reading.broken, *reading.failures))
        paths = (finding.path for finding in findings if finding.path)
        user_paths = [path for path in paths if path.startswith(f"{self.workspace.origin}/")]
        # A leak is a file that the check loaded from the user's own checkout. A probe or a failure's path may show one.
        if leaked := probes.read_leaks(self._side_file_folder) or user_paths:
            return (
                f"would test your own files and not the snapshot: it loaded {leaked[0]}. Install the project "
                "in a virtual environment, or export PYTHONPATH with the folder that holds its packages; and "
                "make any absolute path to the project in its settings relative"
            )
        if job_exit.status == 0 and report_error:
            return f"succeeded, but its report cannot be read: {report_error}"
        return None

    def _explain_failed_start(self, evidence: Evidence, readings: tuple[ToolResult, ...]) -> str | None:
        if any(reading.count or reading.ran for reading in readings):
            return None
        if reason := readers.find_start_failure(evidence):
            return f"cannot start: {self._strip_workspace_path(reason)}"
        return None

    def _describe_timeout(self) -> str:
        return f"did not finish within check_timeout ({format_duration(self.timeout)})"

    def _strip_workspace_path(self, text: str) -> str:
        """Make the paths in a text relative, because the agent should not learn where the judge's checkout is."""
        return text.replace(f"{self.workspace.cwd}/", "").replace(f"{self.workspace.cwd}\n", ".\n")

    def _refuse_full_disk(self, output: str) -> None:
        free = shutil.disk_usage(self.workspace.temp_dir).free
        output_says_full = "No space left on device" in output or "ENOSPC" in output
        if free < _FULL_BYTES or (output_says_full and free < _NEARLY_FULL_BYTES):
            raise MachineError(f"No space left on device, in {self.workspace.temp_dir.parent}")


def _get_write_stamp(path: Path) -> tuple[int, int] | None:
    """Return a value that changes whenever the file is written again, or None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns


def _add_failure_details(result: CheckResult, evidence: Evidence, log: str) -> CheckResult:
    details: dict[str, object] = {
        "signature": compute_signature(result.status, result.readings, log),
        "tail": tail(log.strip(), _TAIL_LENGTH),
    }
    if not any(reading.count or reading.broken for reading in result.readings):
        details["crash"] = readers.find_crash(evidence)
    return result.model_copy(update=details)


def _is_single_complete_test_run(
    check: Check, footprint: CheckFootprint, readings: tuple[ToolResult, ...]
) -> bool:
    """Return whether the check is a single test runner that reported failures, but still ran to completion.

    The `count` pattern has then seen all the output, because no failure kept a later command from
    running.
    """
    # The command runs no script of the project, and has no `&&` for `unchain` to replace.
    is_one_command = not footprint.file_parts and unchain(check.run) == check.run
    return is_one_command and any(
        reading.ran and reading.count and reading.complete and not reading.broken for reading in readings
    )


def _merge_readings(recognised: list[ToolResult], declared: list[ToolResult]) -> tuple[ToolResult, ...]:
    """Let a declared report replace the recognised results of the same kind, so that nothing is counted twice.

    A recognised result that shows a broken build is the exception. It is kept, and the report is dropped.
    """
    declared_kinds = {reading.tool for reading in declared}
    broken_kinds = {_get_report_kind(reading) for reading in recognised if reading.broken}
    return (
        *(
            reading
            for reading in recognised
            if reading.broken or _get_report_kind(reading) not in declared_kinds
        ),
        *(reading for reading in declared if reading.tool not in broken_kinds),
    )


def _get_report_kind(reading: ToolResult) -> ReportKind:
    """Return the kind of report that would hold the same results."""
    if reading.tool == "coverage":
        return "coverage"
    if reading.ran is not None:
        return "junit"
    return "sarif"


def _reports_show_failure(check: Check, readings: tuple[ToolResult, ...], footprint: CheckFootprint) -> bool:
    """Return whether the reports show a failure that the exit status hides, as in `pytest || true`."""
    declared = {"count", "junit", "sarif", "matches"}
    if check.at_least is not None:
        declared.add("coverage")
    if any(reading.count for reading in readings if reading.tool in declared):
        return True
    cases = (case for reading in readings for case in reading.tests.values())
    has_crashed = any(reading.broken and not reading.complete for reading in readings)
    return not footprint.expects_failure and (has_crashed or any(case.status == "failed" for case in cases))
