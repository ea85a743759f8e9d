"""This module runs every tool's reader on a check, and chooses between a tool's recording and its output.

A reader parses one tool's results. A recording is what a probe saved of one run of a tool, and a "run" in this
module is that run's result. A section is the part of the output that one run of a test runner printed.

A probe's recording is preferred to the output. But a probe may fail to work with a new release of its
tool, and an empty recording looks just like a clean run. So when a probe recorded nothing, the output is
read instead. If the tool failed and its output shows no problem either, the result is marked as
unreadable, and never counted as zero.
"""

import posixpath

from shearpin.core.findings import Finding
from shearpin.core.text import one_line, tail
from shearpin.core.verdict import UNREADABLE, ToolResult
from shearpin.toolchains.output import coverage_totals, output_sections, recordings
from shearpin.toolchains.output.evidence import Evidence
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.recordings import Recording
from shearpin.toolchains.output.results import merge
from shearpin.toolchains.registry import TOOLS
from shearpin.toolchains.tool import CustomReader, DiagnosticReader, RunnerReader, SplitOutput

_EDGE_CHARACTERS = 1 << 18
"""`remove_runner_sections` keeps this many characters at each end of a long output."""
_RUNNER_READERS = {tool.name: tool.reader for tool in TOOLS if isinstance(tool.reader, RunnerReader)}
_CUSTOM_READERS = {tool.name: tool.reader for tool in TOOLS if isinstance(tool.reader, CustomReader)}
_DIAGNOSTIC_READERS = {tool.name: tool.reader for tool in TOOLS if isinstance(tool.reader, DiagnosticReader)}
_READERS_WITH_SECTIONS: dict[str, RunnerReader | CustomReader] = {**_RUNNER_READERS, **_CUSTOM_READERS}


def read(evidence: Evidence, resolver: PathResolver) -> tuple[ToolResult, ...]:
    sections, rest = _split(evidence.output)
    recorded = recordings.load(evidence.side_file_folder, resolver)
    output = SplitOutput(sections, rest, evidence, resolver, recorded)
    runs = _read_runners(recorded, output)
    for reader in _CUSTOM_READERS.values():
        runs += reader.read(output)
    for tool in _DIAGNOSTIC_READERS:
        runs += _read_checker(tool, [recording for recording in recorded if recording.tool == tool], output)
    runs += coverage_totals.read(recorded, sections, rest)
    tools = dict.fromkeys(run.tool for run in runs)
    return tuple(merge([run for run in runs if run.tool == tool]) for tool in tools)


def read_diverted_text(evidence: Evidence) -> str:
    """Return the text that the shims wrote to side files instead of printing it."""
    return "".join(
        reader.read_diverted_text(evidence.side_file_folder)
        for reader in _CUSTOM_READERS.values()
        if reader.read_diverted_text
    )


def _read_runners(recorded: list[Recording], output: SplitOutput) -> list[ToolResult]:
    """Return the test runners' results, preferring recordings, then report files, and then the printed output."""
    # Keep the runners in the order in which they ran.
    tools = dict.fromkeys(recording.tool for recording in recorded if recording.tool in _RUNNER_READERS)
    runs = [run for tool in tools for run in _read_recordings(tool, _RUNNER_READERS[tool], output)]
    probed = {run.tool for run in runs}
    for tool, reader in _RUNNER_READERS.items():
        if reader.read_reports:
            sections = output.sections[tool]
            if tool in probed:
                # Pass no sections, or a report file that the output names would be read as well as the
                # recording. The report that Shearpin itself asks for is still read. It never repeats a
                # recording, because a probe removes the flag that asks for that report.
                sections = []
            runs += reader.read_reports(sections, output.evidence, output.resolver)
    # If a runner does not capture its tests' output, a test may have printed what looks like another runner's
    # failures. In that case, believe printed failures only if they name a file of the project.
    all_captured = all(_RUNNER_READERS[tool].captures_test_output for tool in probed)
    for tool in _RUNNER_READERS:
        recorded_runs = [run for run in runs if run.tool == tool]
        if not recorded_runs:
            runs += [
                run
                for run in _read_sections(tool, output)
                if all_captured or _is_about_project(run, output.resolver)
            ]
        elif output.evidence.status and len(output.sections[tool]) > len(recorded_runs):
            # The check failed, and the runner printed more runs than were recorded. So read the
            # missed runs from the output.
            runs += _find_unrecorded(_read_sections(tool, output), recorded_runs, output.resolver)
    return runs


def _read_recordings(tool: str, reader: RunnerReader, output: SplitOutput) -> list[ToolResult]:
    recorded = output.select_recordings(tool)
    if recorded and reader.read_recorded_output:
        return reader.read_recorded_output(recorded, output.sections[tool], output.resolver)
    if reader.shuffles_tests:
        recorded = [recording.sort_by_place() for recording in recorded]
    return [
        recordings.read_tests(recording, reader.locate_failure)
        for recording in recorded
        if not _has_missed_tests(recording, output)
    ]


def _read_sections(tool: str, output: SplitOutput) -> list[ToolResult]:
    return [_RUNNER_READERS[tool].read_section(section, output.resolver) for section in output.sections[tool]]


def _has_missed_tests(recording: Recording, output: SplitOutput) -> bool:
    """Return True if the probe recorded no test although the runner's own output shows some."""
    if recording.has_results or (not recording.end and len(output.sections[recording.tool]) != 1):
        # Trust a recording that has results. Also trust a recording that never ended, unless the output has
        # exactly one section. With several sections, none is known to belong to the run that died.
        return False
    if not recording.end and not _RUNNER_READERS[recording.tool].captures_test_output:
        # The first test may have printed the runner's summary itself, and then ended the process.
        return False
    return any(run.ran or run.broken for run in _read_sections(recording.tool, output))


def _read_checker(tool: str, recorded: list[Recording], output: SplitOutput) -> list[ToolResult]:
    """Return the results of a linter or type checker, from its recordings and from output that they do not cover."""
    reader, exit_status = _DIAGNOSTIC_READERS[tool], output.evidence.status
    runs, empty_recordings = [], []
    if reader.read_recording:
        for recording in recorded:
            run = reader.read_recording(recording)
            runs.append(run)
            if not _has_problems(run):
                empty_recordings.append(recording)
    # The output need not be read if every recording found problems, and the check has no failing exit status.
    if runs and not empty_recordings and not exit_status:
        return runs
    printed = []
    if _has_hint(output.rest, reader.hints):
        printed = reader.read_output(output.rest, output.resolver)
    if len(empty_recordings) < len(runs):
        printed = [_drop_recorded(run, runs) for run in printed]
    # If the check failed with no printed problem, and a recorded run found nothing but did not succeed, report that
    # run as unreadable and not as clean.
    unexplained = exit_status and not any(map(_has_problems, printed))
    if unexplained and not all(recording.succeeded for recording in empty_recordings):
        return [*runs, _build_unreadable_result(tool, output.rest, output.resolver)]
    return [*runs, *printed]


def _has_problems(run: ToolResult) -> bool:
    return bool(run.count or run.broken)


def _drop_recorded(printed: ToolResult, recorded: list[ToolResult]) -> ToolResult:
    """Keep only the findings that no probe recorded.

    The output does not say in which folder a tool ran, so findings are compared by the file's name alone.
    """

    def identify(finding: Finding) -> tuple[str, int | None, str | None]:
        return posixpath.basename(finding.path or ""), finding.line, finding.subject

    if any(run.count > len(run.failures) for run in recorded):
        # Drop everything that was printed. Some recorded problems have no finding to compare
        # with, and would count twice.
        return ToolResult(tool=printed.tool)
    identities = {identify(finding) for run in recorded for finding in (*run.failures, *run.broken)}
    failures = tuple(finding for finding in printed.failures if identify(finding) not in identities)
    broken = tuple(finding for finding in printed.broken if identify(finding) not in identities)
    return ToolResult(tool=printed.tool, count=len(failures), failures=failures, broken=broken)


def _build_unreadable_result(tool: str, output: str, resolver: PathResolver) -> ToolResult:
    excerpt = one_line(resolver.strip_root(tail(output.strip(), 300)), 300) or "it printed nothing"
    message = f"{tool} failed, and the judge cannot read its errors: {excerpt}"
    return ToolResult(tool=tool, broken=(Finding(rule="broken-build", subject=UNREADABLE, message=message),))


def remove_runner_sections(output: str) -> str:
    """Return the output that no test runner printed.

    A long text is truncated in the middle. That keeps its start, where a compiler's first error is, and its end.
    """
    rest = _split(output)[1]
    if len(rest) < 2 * _EDGE_CHARACTERS:
        return rest
    return f"{rest[:_EDGE_CHARACTERS]}\n{rest[-_EDGE_CHARACTERS:]}"


def _split(output: str) -> tuple[dict[str, list[str]], str]:
    present = {
        tool: reader.bounds
        for tool, reader in _READERS_WITH_SECTIONS.items()
        if reader.bounds and _has_hint(output, reader.hints)
    }
    sections, rest = output_sections.split(output, present)
    return {tool: sections.get(tool, []) for tool in _READERS_WITH_SECTIONS}, rest


def _has_hint(text: str, hints: tuple[str, ...]) -> bool:
    """Return whether the text has one of a tool's telltale strings. That is far cheaper than trying its reader."""
    return any(hint in text for hint in hints)


def _is_about_project(run: ToolResult, resolver: PathResolver) -> bool:
    """Return whether a run has no failures, or has a failure in a file of the project."""
    findings, from_root = (*run.failures, *run.broken), resolver.with_cwd("")
    return not findings or any(
        finding.path and from_root.resolve_project_file(finding.path) for finding in findings
    )


def _find_unrecorded(
    printed: list[ToolResult], recorded: list[ToolResult], resolver: PathResolver
) -> list[ToolResult]:
    """Return the failures of the runs that the probe missed.

    A failure in no file of the project is dropped, because a test merely printed it.
    """
    recorded_ids = {test_id for run in recorded for test_id in run.tests}
    from_root = resolver.with_cwd("")

    def is_unrecorded(finding: Finding) -> bool:
        return finding.subject not in recorded_ids and bool(
            finding.path and from_root.resolve_project_file(finding.path)
        )

    results = []
    for run in printed:
        failures = tuple(filter(is_unrecorded, run.failures))
        broken = tuple(filter(is_unrecorded, run.broken))
        if failures or broken:
            results.append(ToolResult(tool=run.tool, count=len(failures), failures=failures, broken=broken))
    return results
