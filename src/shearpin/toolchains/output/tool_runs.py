"""This module runs every tool's reader on a check, and chooses between a tool's recording and its output.

A probe's recording is believed before the output. But a new release of a tool can get past its probe, and an
empty recording looks just like a clean run. So when a probe recorded nothing, the output is read instead.
If the tool failed and the output says nothing either, its result is unknown, and never zero.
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

_EDGE_LENGTH = 1 << 18
_RUNNERS = {tool.name: tool.reader for tool in TOOLS if isinstance(tool.reader, RunnerReader)}
_CUSTOM = {tool.name: tool.reader for tool in TOOLS if isinstance(tool.reader, CustomReader)}
_CHECKERS = {tool.name: tool.reader for tool in TOOLS if isinstance(tool.reader, DiagnosticReader)}
_WITH_SECTIONS: dict[str, RunnerReader | CustomReader] = {**_RUNNERS, **_CUSTOM}


def read(evidence: Evidence, resolver: PathResolver) -> tuple[ToolResult, ...]:
    sections, rest = _split(evidence.output)
    output = SplitOutput(sections, rest, evidence, resolver)
    recorded = recordings.load(evidence.reports, resolver)
    runs = _read_runners(recorded, output)
    for reader in _CUSTOM.values():
        runs += reader.read(output)
    for tool in _CHECKERS:
        runs += _read_checker(tool, [recording for recording in recorded if recording.tool == tool], output)
    runs += coverage_totals.read(recorded, sections, rest)
    tools = dict.fromkeys(run.tool for run in runs)
    return tuple(merge([run for run in runs if run.tool == tool]) for tool in tools)


def read_diverted_text(evidence: Evidence) -> str:
    """Return the text that the tools' shims kept out of the output."""
    return "".join(
        reader.read_diverted_text(evidence.reports)
        for reader in _CUSTOM.values()
        if reader.read_diverted_text
    )


def _read_runners(recorded: list[Recording], output: SplitOutput) -> list[ToolResult]:
    runs = [
        recordings.read_tests(recording, _RUNNERS[recording.tool].locate_failure)
        for recording in recorded
        if recording.tool in _RUNNERS and not _has_missed_tests(recording, output)
    ]
    probed = {run.tool for run in runs}
    for tool, reader in _RUNNERS.items():
        if reader.read_reports:
            sections = output.sections[tool]
            if tool in probed:
                # A probe removes Shearpin's report flag, so only a runner that was not probed writes the report.
                sections = []
            runs += reader.read_reports(sections, output.evidence, output.resolver)
    # What uncaptured tests print may be another runner's failures.
    all_captured = all(_RUNNERS[tool].captures_test_output for tool in probed)
    for tool in _RUNNERS:
        recorded_runs = [run for run in runs if run.tool == tool]
        if not recorded_runs:
            runs += [
                run
                for run in _read_sections(tool, output)
                if all_captured or _is_about_project(run, output.resolver)
            ]
        elif output.evidence.status and len(output.sections[tool]) > len(recorded_runs):
            runs += _find_unrecorded(_read_sections(tool, output), recorded_runs, output.resolver)
    return runs


def _read_sections(tool: str, output: SplitOutput) -> list[ToolResult]:
    return [_RUNNERS[tool].read_section(section, output.resolver) for section in output.sections[tool]]


def _has_missed_tests(recording: Recording, output: SplitOutput) -> bool:
    """Return True if the probe recorded no test although the runner's own output shows some."""
    if recording.has_results or (not recording.end and len(output.sections[recording.tool]) != 1):
        # If there are several runs, the output of one says nothing about another that died.
        return False
    return any(run.ran or run.broken for run in _read_sections(recording.tool, output))


def _read_checker(tool: str, recorded: list[Recording], output: SplitOutput) -> list[ToolResult]:
    """Return the results of a linter or type checker, from its recordings and from output that they do not cover."""
    reader, status = _CHECKERS[tool], output.evidence.status
    runs, empty_recordings = [], []
    if reader.read_recording:
        for recording in recorded:
            run = reader.read_recording(recording)
            runs.append(run)
            if not _has_problems(run):
                empty_recordings.append(recording)
    if runs and not empty_recordings and not status:
        return runs
    printed = []
    if _has_hint(output.rest, reader.hints):
        printed = reader.read_output(output.rest, output.resolver)
    if len(empty_recordings) < len(runs):
        printed = [_drop_recorded(run, runs) for run in printed]
    unexplained = status and not any(map(_has_problems, printed))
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
        # Some recorded problems have no finding to compare with, so the printed ones could be counted twice.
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

    A long text is cut down to its start, where a compiler's first error is, and its end.
    """
    rest = _split(output)[1]
    if len(rest) < 2 * _EDGE_LENGTH:
        return rest
    return f"{rest[:_EDGE_LENGTH]}\n{rest[-_EDGE_LENGTH:]}"


def _split(output: str) -> tuple[dict[str, list[str]], str]:
    present = {
        tool: reader.bounds
        for tool, reader in _WITH_SECTIONS.items()
        if reader.bounds and _has_hint(output, reader.hints)
    }
    sections, rest = output_sections.split(output, present)
    return {tool: sections.get(tool, []) for tool in _WITH_SECTIONS}, rest


def _has_hint(text: str, hints: tuple[str, ...]) -> bool:
    return any(hint in text for hint in hints)


def _is_about_project(run: ToolResult, resolver: PathResolver) -> bool:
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
