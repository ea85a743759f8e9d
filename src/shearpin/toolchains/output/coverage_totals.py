"""Coverage totals, and how far they fall short of the thresholds that the project's own tools enforce."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from shearpin.core.findings import Finding
from shearpin.core.text import figure
from shearpin.core.verdict import LineCoverage, ToolResult
from shearpin.toolchains.output.recordings import Recording

_N = r"\d{1,9}(?:\.\d{1,20})?"
_TOTAL = re.compile(rf"^TOTAL(?: ++\d++){{2,4}} ++({_N})%$", re.M)
_UNDER = re.compile(rf"^(?:ERROR: )?Coverage failure: total of ({_N}) is less than fail-under=({_N})", re.M)
_REQUIRED = re.compile(
    rf"^(FAIL )?Required test coverage of ({_N})% [a-z ]++\. Total coverage: ({_N})%", re.M
)
_LINES = re.compile(rf"^(?:All files *+(?:\|[^|\n]*+){{3}}\| *+({_N})|Lines ++: ({_N})%)", re.M)
_THRESHOLD = re.compile(
    r'^(?:Jest|ERROR): (?:Coverage for|Uncovered|"[^"\n]*+" coverage threshold) .*+', re.M
)
_FIGURE = re.compile(rf"\(({_N})%?\)|not met: ({_N})%")


class Shortfall(NamedTuple):
    points: float
    message: str


def read(recordings: list[Recording], passages: Mapping[str, list[str]], rest: str) -> list[ToolResult]:
    """With several thresholds, as for lines and for branches, the shortfalls add up."""
    recorded = [
        (recording.tool in ("jest", "vitest"), event.total, event.target)
        for recording in recordings
        for event in recording.events
        if event.kind == "coverage" and event.total is not None
    ]
    python = [(total, target) for is_script, total, target in recorded if not is_script]
    if not any(word in rest for word in ("overage", "TOTAL", "All files", "Uncovered")):
        rest = ""
    if not python:
        # What tests print comes before this heading.
        tails = (text.rpartition(" coverage: platform ") for text in passages["pytest"])
        python = _python("\n".join([*(tail for _, heading, tail in tails if heading), rest]))
    # jest indents what tests print, and vitest's table follows its summary.
    script = "\n".join([*passages["jest"], rest])
    totals = [total for is_script, total, _ in recorded if is_script]
    totals = totals or [float(table or summary) for table, summary in _LINES.findall(script)]
    totals += [total for total, _ in python]
    short = [short_of(total, target) for total, target in dict.fromkeys(python) if target is not None][-1:]
    for line in dict.fromkeys(_THRESHOLD.findall(script)):
        if len(figures := [float(a or b) for a, b in _FIGURE.findall(line)]) == 2:
            short.append(Shortfall(abs(figures[0] - figures[1]), line.partition(": ")[2]))
    lines = {
        path: lines_of(event.hit, event.missed, event.forks)
        for recording in recordings
        for event in recording.events
        if event.kind == "lines" and (path := recording.tree.own(event.path or ""))
    }
    return [reading(totals[-1] if totals else None, short, lines)] if totals or short else []


def lines_of(hit: Sequence[int], missed: Sequence[int], forks: Iterable[int]) -> LineCoverage:
    return LineCoverage(hit=tuple(hit), missed=tuple(missed), partial=tuple(sorted({*forks} - {*missed})))


def short_of(total: float, target: float) -> Shortfall:
    return Shortfall(target - total, f"Coverage is {figure(total)}%, and must be {figure(target)}%")


def reading(total: float | None, short: list[Shortfall], lines: dict[str, LineCoverage]) -> ToolResult:
    return ToolResult(
        tool="coverage",
        lines=lines,
        coverage=None if total is None else round(total, 2),
        # A miss must not round to nothing.
        count=round(sum(max(each.points, 0.01) for each in short), 2),
        failures=tuple(
            Finding(rule="diagnostic", subject="coverage", message=s.message) for s in short[:1000]
        ),
    )


def _python(text: str) -> list[tuple[float, float | None]]:
    """The most exact of the ways in which coverage.py and pytest-cov say it."""
    if required := _REQUIRED.findall(text):
        return [(float(total), float(target) if failed else None) for failed, target, total in required]
    if under := _UNDER.findall(text):
        return [(float(total), float(target)) for total, target in under]
    return [(float(total), None) for total in _TOTAL.findall(text)]
