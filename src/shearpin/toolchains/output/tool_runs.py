"""Running every tool's reader on a check, and choosing a source when a tool has left more than one.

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
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.recordings import Recording
from shearpin.toolchains.output.results import merge
from shearpin.toolchains.registry import TOOLS
from shearpin.toolchains.tool import CustomReader, DiagnosticReader, RunnerReader, SplitOutput

_EDGE = 1 << 18
_RUNNERS = {tool.name: tool.reader for tool in TOOLS if isinstance(tool.reader, RunnerReader)}
_CUSTOM = {tool.name: tool.reader for tool in TOOLS if isinstance(tool.reader, CustomReader)}
_CHECKERS = {tool.name: tool.reader for tool in TOOLS if isinstance(tool.reader, DiagnosticReader)}
_WITH_SECTIONS: dict[str, RunnerReader | CustomReader] = {**_RUNNERS, **_CUSTOM}


def read(evidence: Evidence, tree: Tree) -> tuple[ToolResult, ...]:
    sections, rest = _split(evidence.output)
    output = SplitOutput(sections, rest, evidence, tree)
    recorded = recordings.load(evidence.reports, tree)
    runs = _read_runners(recorded, output)
    for reader in _CUSTOM.values():
        runs += reader.read(output)
    for tool in _CHECKERS:
        runs += _read_checker(tool, [each for each in recorded if each.tool == tool], output)
    runs += coverage_totals.read(recorded, sections, rest)
    tools = dict.fromkeys(run.tool for run in runs)
    return tuple(merge([run for run in runs if run.tool == tool]) for tool in tools)


def diverted_text(evidence: Evidence) -> str:
    """The text that the tools' shims kept out of the output."""
    return "".join(
        reader.diverted_text(evidence.reports) for reader in _CUSTOM.values() if reader.diverted_text
    )


def _read_runners(recorded: list[Recording], output: SplitOutput) -> list[ToolResult]:
    runs = [
        recordings.read_tests(each, _RUNNERS[each.tool].locate_failure)
        for each in recorded
        if each.tool in _RUNNERS and not _missed_tests(each, output)
    ]
    probed = {run.tool for run in runs}
    for tool, reader in _RUNNERS.items():
        if reader.read_reports:
            # A probed runner takes our flag away, so only the report of one that was not probed has our path.
            sections = [] if tool in probed else output.sections[tool]
            runs += reader.read_reports(sections, output.evidence, output.tree)
    # What uncaptured tests print may be another runner's failures.
    all_captured = all(_RUNNERS[tool].captures_test_output for tool in probed)
    for tool in _RUNNERS:
        known = [run for run in runs if run.tool == tool]
        if not known:
            runs += [
                run for run in _read_sections(tool, output) if all_captured or _is_about(run, output.tree)
            ]
        elif output.evidence.status and len(output.sections[tool]) > len(known):
            runs += _unrecorded(_read_sections(tool, output), known, output.tree)
    return runs


def _read_sections(tool: str, output: SplitOutput) -> list[ToolResult]:
    return [_RUNNERS[tool].read_section(section, output.tree) for section in output.sections[tool]]


def _missed_tests(recording: Recording, output: SplitOutput) -> bool:
    """Whether the probe recorded no test although the runner's own output tells of some."""
    if recording.has_results or (not recording.end and len(output.sections[recording.tool]) != 1):
        # Among several runs, the output of one cannot speak for another that died.
        return False
    return any(run.ran or run.broken for run in _read_sections(recording.tool, output))


def _read_checker(tool: str, recorded: list[Recording], output: SplitOutput) -> list[ToolResult]:
    """The readings of a linter or type checker, from its recordings and from what they left out."""
    reader, status = _CHECKERS[tool], output.evidence.status
    runs, silent = [], []
    if reader.read_recording:
        for recording in recorded:
            run = reader.read_recording(recording)
            runs.append(run)
            if not _has_problems(run):
                silent.append(recording)
    if runs and not silent and not status:
        return runs
    prose = []
    if _has_hint(output.rest, reader.hints):
        prose = reader.read_output(output.rest, output.tree)
    if len(silent) < len(runs):
        prose = [_without_recorded(run, runs) for run in prose]
    unexplained = status and not any(map(_has_problems, prose))
    if unexplained and not all(each.succeeded for each in silent):
        return [*runs, _unreadable(tool, output.rest, output.tree)]
    return [*runs, *prose]


def _has_problems(run: ToolResult) -> bool:
    return bool(run.count or run.broken)


def _without_recorded(prose: ToolResult, recorded: list[ToolResult]) -> ToolResult:
    """The findings that no probe recorded.

    The output does not say in which folder a tool ran, so a finding is known by its file's name alone.
    """

    def identity(finding: Finding) -> tuple[str, int | None, str | None]:
        return posixpath.basename(finding.path or ""), finding.line, finding.subject

    if any(run.count > len(run.failures) for run in recorded):
        # Not all of the recorded findings have a name, so the others would be counted twice.
        return ToolResult(tool=prose.tool)
    known = {identity(finding) for run in recorded for finding in (*run.failures, *run.broken)}
    failures = tuple(finding for finding in prose.failures if identity(finding) not in known)
    broken = tuple(finding for finding in prose.broken if identity(finding) not in known)
    return ToolResult(tool=prose.tool, count=len(failures), failures=failures, broken=broken)


def _unreadable(tool: str, output: str, tree: Tree) -> ToolResult:
    said = one_line(tree.portable(tail(output.strip(), 300)), 300) or "it printed nothing"
    message = f"{tool} failed, and the judge cannot read its errors: {said}"
    return ToolResult(tool=tool, broken=(Finding(rule="broken-build", subject=UNREADABLE, message=message),))


def outside_runners(output: str) -> str:
    """What no test runner printed: its start, where a compiler's first error is, and its end."""
    rest = _split(output)[1]
    return rest if len(rest) < 2 * _EDGE else f"{rest[:_EDGE]}\n{rest[-_EDGE:]}"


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


def _is_about(run: ToolResult, tree: Tree) -> bool:
    found, top = (*run.failures, *run.broken), tree.at("")
    return not found or any(each.path and top.own(each.path) for each in found)


def _unrecorded(prose: list[ToolResult], known: list[ToolResult], tree: Tree) -> list[ToolResult]:
    """The failures of runs that the probe missed. Those in no file of ours were only printed by a test."""
    told = {key for run in known for key in run.tests}
    found = []
    for run in prose:
        failures, broken = (
            tuple(f for f in findings if f.subject not in told and f.path and tree.at("").own(f.path))
            for findings in (run.failures, run.broken)
        )
        if failures or broken:
            found.append(ToolResult(tool=run.tool, count=len(failures), failures=failures, broken=broken))
    return found
