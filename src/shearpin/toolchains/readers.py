"""Reading what the tools inside a check said: from the probes' side files, or else from their prose."""

import math
import re
from pathlib import Path
from typing import Literal, Protocol

from shearpin.core.findings import Finding
from shearpin.core.text import one_line, plain, tail
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.evidence import Evidence
from shearpin.toolchains.output.garbage_collection import collector_paused
from shearpin.toolchains.output.project_paths import Tree

__all__ = ["Evidence", "cannot_start", "crash", "read", "read_count", "read_report", "transcript"]


class TextSearch(Protocol):
    """Runs a user's pattern under a time limit."""

    def in_text(self, pattern: str, text: str) -> tuple[int, list[int], str | None]: ...


# Each function imports its readers when it has something to read: compiling their patterns takes longer
# than a trivial check does.


@collector_paused()
def read(evidence: Evidence) -> tuple[ToolResult, ...]:
    """One reading for each tool that ran."""
    if not evidence.output.strip() and not _has_side_files(evidence):
        return ()
    from shearpin.toolchains.output import tool_runs

    return tool_runs.read(evidence, _tree(evidence))


def transcript(evidence: Evidence) -> str:
    """The output, followed by whatever a probe kept from it."""
    if not _has_side_files(evidence):
        return evidence.output
    from shearpin.toolchains.output import tool_runs

    diverted = tail(plain(tool_runs.diverted_text(evidence)), 8 << 20)
    gap = "\n" if diverted and evidence.output[-1:] not in ("", "\n") else ""
    return evidence.output + gap + diverted


@collector_paused()
def read_report(
    kind: Literal["junit", "sarif", "coverage"], path: Path, evidence: Evidence, at_least: float | None
) -> ToolResult:
    """Raises `ValueError`, naming the cause, for a report that is missing, too large or malformed."""
    from shearpin.toolchains.output import results
    from shearpin.toolchains.reports import coverage_files, junit, sarif

    tree, path = _tree(evidence), evidence.cwd / path
    if kind == "junit":
        return results.tested("junit", junit.outcomes(path, tree), tree)
    return sarif.read(path, tree) if kind == "sarif" else coverage_files.read(path, at_least, tree)


def read_count(pattern: str, evidence: Evidence, search: TextSearch) -> ToolResult | None:
    """The number in the last match's group, or, for a pattern with no group, the number of matches.

    Raises `SearchFailed` for a pattern that is too slow for this output.
    """
    text = transcript(evidence)
    total, starts, last = search.in_text(pattern, text)
    if not re.compile(pattern).groups:
        tree = _tree(evidence)
        lines = (one_line(tree.portable(_line_at(text, start)), 300) for start in starts)
        return ToolResult(tool="count", count=total, counted=tuple(dict.fromkeys(lines)))
    try:
        count = float(re.sub(r"[,_'\s]", "", last or ""))
    except ValueError:
        return None
    return ToolResult(tool="count", count=count) if math.isfinite(count) and count >= 0 else None


def crash(evidence: Evidence) -> Finding | None:
    """A syntax or import failure in a failing program that no reader knows."""
    if not evidence.status or not evidence.output:
        return None
    from shearpin.toolchains.output import crashes, tool_runs

    return crashes.find(tool_runs.outside_runners(evidence.output), _tree(evidence))


def cannot_start(evidence: Evidence) -> str | None:
    """Why the command itself is missing or refused its arguments."""
    if not evidence.status or not (evidence.output or evidence.status in (126, 127)):
        return None
    from shearpin.toolchains.output import start_failures, tool_runs

    return start_failures.why_not(
        tool_runs.outside_runners(evidence.output), evidence.status, _tree(evidence)
    )


def _line_at(text: str, index: int) -> str:
    start = text.rfind("\n", 0, index) + 1
    return text[start : start + 2000].partition("\n")[0]


def _tree(evidence: Evidence) -> Tree:
    return Tree(evidence.root, evidence.cwd)


def _has_side_files(evidence: Evidence) -> bool:
    try:
        return any(evidence.reports.iterdir())
    except OSError:
        return False
