"""This module reads the results of a check's tools, from the probes' side files or else from the output.

A side file is where a probe saves what a tool found. `Evidence` is what one run of the check left behind:
its output, its exit `status` and the side files that the probes wrote.
"""

import math
import re
from pathlib import Path
from typing import Literal, Protocol

from shearpin.core.findings import Finding
from shearpin.core.garbage_collection import pause_collector
from shearpin.core.text import one_line, strip_controls, tail
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.evidence import Evidence
from shearpin.toolchains.output.project_paths import PathResolver

__all__ = [
    "Evidence",
    "find_crash",
    "find_start_failure",
    "read",
    "read_count",
    "read_junit_reports",
    "read_report",
    "read_transcript",
]


_MAX_DIVERTED_BYTES = 8 * 1024 * 1024
_MAX_LINE_LENGTH = 2000


class TextSearch(Protocol):
    """A searcher that runs a user's pattern under a time limit.

    `search_text` returns the number of matches, the offsets of the first matches, and the last
    text that a group captured.
    """

    def search_text(self, pattern: str, text: str) -> tuple[int, list[int], str | None]: ...


# Each function imports its readers when it has something to read: compiling their patterns takes longer than
# a trivial check does. `pause_collector` turns off Python's cycle collector, which would double the time to
# read a large report.


@pause_collector()
def read(evidence: Evidence) -> tuple[ToolResult, ...]:
    """Return one result for each tool that ran."""
    if not evidence.output.strip() and not _has_side_files(evidence):
        return ()
    from shearpin.toolchains.output import tool_runs

    return tool_runs.read(evidence, _build_resolver(evidence))


def read_transcript(evidence: Evidence) -> str:
    """Return the check's output, followed by any text that a tool's wrapper script diverted to a side file."""
    if not _has_side_files(evidence):
        return evidence.output
    from shearpin.toolchains.output import tool_runs

    diverted = tail(strip_controls(tool_runs.read_diverted_text(evidence)), _MAX_DIVERTED_BYTES)
    if diverted and evidence.output and not evidence.output.endswith("\n"):
        return f"{evidence.output}\n{diverted}"
    return evidence.output + diverted


@pause_collector()
def read_report(
    kind: Literal["junit", "sarif", "coverage"], path: Path, evidence: Evidence, at_least: float | None
) -> ToolResult:
    """Read a report file. Raise `ValueError`, with the cause, if it is missing, too large or malformed.

    `at_least` is the target of a coverage report, in percent.
    """
    from shearpin.toolchains.reports import coverage_files, sarif

    resolver, path = _build_resolver(evidence), evidence.cwd / path
    if kind == "junit":
        return read_junit_reports([path], evidence)
    if kind == "sarif":
        return sarif.read(path, resolver)
    return coverage_files.read(path, at_least, resolver)


@pause_collector()
def read_junit_reports(paths: list[Path], evidence: Evidence) -> ToolResult:
    """Read several JUnit reports as one. Raise `ValueError` as `read_report` does."""
    from shearpin.toolchains.output import results
    from shearpin.toolchains.reports import junit

    resolver = _build_resolver(evidence)
    return results.build_test_result("junit", junit.read_reports(paths, resolver), resolver)


def read_count(pattern: str, evidence: Evidence, search: TextSearch) -> ToolResult | None:
    """Read the number in the last match's group or, if the pattern has no group, count the matches.

    Raise `SearchFailed` if the pattern is too slow for this output.
    """
    text = read_transcript(evidence)
    total, starts, last_capture = search.search_text(pattern, text)
    if not re.compile(pattern).groups:
        resolver = _build_resolver(evidence)
        lines = (one_line(resolver.strip_root(_get_line_at(text, start)), limit=300) for start in starts)
        return ToolResult(tool="count", count=total, counted=tuple(dict.fromkeys(lines)))
    try:
        # Remove thousands separators first.
        count = float(re.sub(r"[,_'\s]", "", last_capture or ""))
    except ValueError:
        return None
    if not math.isfinite(count) or count < 0:
        return None
    return ToolResult(tool="count", count=count)


def find_crash(evidence: Evidence) -> Finding | None:
    """Find a syntax or import error in the output of a failing program that has no reader."""
    if not evidence.status or not evidence.output:
        return None
    from shearpin.toolchains.output import crashes, tool_runs

    return crashes.find(tool_runs.remove_runner_sections(evidence.output), _build_resolver(evidence))


def find_start_failure(evidence: Evidence) -> str | None:
    """Return the reason if the command is missing or refused its arguments, or else None."""
    # A shell's statuses 126 and 127 mean that a command could not start, even if nothing was printed.
    if not evidence.status or not (evidence.output or evidence.status in (126, 127)):
        return None
    from shearpin.toolchains.output import start_failures, tool_runs

    return start_failures.find_reason(
        tool_runs.remove_runner_sections(evidence.output), evidence.status, _build_resolver(evidence)
    )


def _get_line_at(text: str, index: int) -> str:
    start = text.rfind("\n", 0, index) + 1
    return text[start : start + _MAX_LINE_LENGTH].partition("\n")[0]


def _build_resolver(evidence: Evidence) -> PathResolver:
    return PathResolver(evidence.root, evidence.cwd)


def _has_side_files(evidence: Evidence) -> bool:
    try:
        return any(evidence.side_file_folder.iterdir())
    except OSError:
        return False
