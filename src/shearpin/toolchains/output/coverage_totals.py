"""This module reads coverage totals, and how far they fall short of the thresholds that a project's tools enforce.

A probe is a plug-in of Shearpin's that records a tool's results during a check.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from shearpin.core.findings import Finding
from shearpin.core.regex import compile_lazily
from shearpin.core.text import format_number
from shearpin.core.verdict import LineCoverage, ToolResult
from shearpin.toolchains.output.recordings import Recording

_MAX_SHORTFALL_FINDINGS = 1000
_NUMBER = r"\d{1,9}(?:\.\d{1,20})?"
# The last row of coverage.py's table, such as `TOTAL  120  30  75%`.
_PYTHON_TOTAL = compile_lazily(rf"^TOTAL(?: ++\d++){{2,4}} ++({_NUMBER})%$", re.M)
_COVERAGE_PY_FAILURE = compile_lazily(
    rf"^(?:ERROR: )?Coverage failure: total of ({_NUMBER}) is less than fail-under=({_NUMBER})", re.M
)
_PYTEST_COV_VERDICT = compile_lazily(
    rf"^(FAIL )?Required test coverage of ({_NUMBER})% [a-z ]++\. Total coverage: ({_NUMBER})%", re.M
)
# istanbul's share of lines: the fourth figure in the row `All files | ...`, or the summary `Lines : 75%`.
_JAVASCRIPT_TOTAL = compile_lazily(
    rf"^(?:All files *+(?:\|[^|\n]*+){{3}}\| *+({_NUMBER})|Lines ++: ({_NUMBER})%)", re.M
)
# A missed threshold, such as `ERROR: Coverage for lines (75%) does not meet global threshold (90%)`.
_JAVASCRIPT_THRESHOLD = compile_lazily(
    r'^(?:Jest|ERROR): (?:Coverage for|Uncovered|"[^"\n]*+" coverage threshold) .*+', re.M
)
# Either figure in such a line.
_THRESHOLD_FIGURE = compile_lazily(rf"\(({_NUMBER})%?\)|not met: ({_NUMBER})%")


_JAVASCRIPT_RUNNERS = ("jest", "vitest")


class Shortfall(NamedTuple):
    points: float
    """How far the coverage is from a threshold, in that threshold's unit, which is usually percentage points."""
    message: str


def read(recordings: list[Recording], sections: Mapping[str, list[str]], rest: str) -> list[ToolResult]:
    """Return a check's coverage result, if it measured coverage. The shortfalls of several thresholds add up.

    `recordings` come from the probes. `sections` holds what each test runner printed, and `rest` is the other output.
    """
    # Skip the slow patterns for output that cannot match them. "overage" covers both "Coverage" and "coverage".
    if not any(word in rest for word in ("overage", "TOTAL", "All files", "Uncovered")):
        rest = ""
    python_totals = _list_recorded_totals(recordings, javascript=False)
    if not python_totals:
        python_totals = _parse_python_totals(_join_python_output(sections["pytest"], rest))

    # Search jest's sections too. That is safe because jest indents what tests print, so a test cannot fake a total.
    # vitest's table follows its summary, and so is in `rest`.
    javascript_output = "\n".join([*sections["jest"], rest])
    totals = [total for total, _ in _list_recorded_totals(recordings, javascript=True)]
    if not totals:
        totals = [float(table or summary) for table, summary in _JAVASCRIPT_TOTAL.findall(javascript_output)]
    totals += [total for total, _ in python_totals]

    shortfalls = [
        measure_shortfall(total, target)
        for total, target in dict.fromkeys(python_totals)
        if target is not None
    ]
    # Keep only the last Python shortfall, since a check may report the same coverage more than once.
    shortfalls = shortfalls[-1:] + _parse_javascript_shortfalls(javascript_output)
    if not totals and not shortfalls:
        return []
    last_total = totals[-1] if totals else None
    return [build_result(last_total, shortfalls, _collect_recorded_lines(recordings))]


def _list_recorded_totals(
    recordings: list[Recording], *, javascript: bool
) -> list[tuple[float, float | None]]:
    """Return the JavaScript totals or the Python totals, each with the threshold that it misses, if any."""
    totals = []
    for recording in recordings:
        if (recording.tool in _JAVASCRIPT_RUNNERS) != javascript:
            continue
        for event in recording.events:
            if event.kind == "coverage" and event.total is not None:
                totals.append((event.total, event.target))
    return totals


def _join_python_output(pytest_sections: list[str], rest: str) -> str:
    tables = []
    for section in pytest_sections:
        # Take only the text after this heading, because what the tests printed comes before it.
        _, heading, table = section.rpartition(" coverage: platform ")
        if heading:
            tables.append(table)
    return "\n".join([*tables, rest])


def _parse_javascript_shortfalls(output: str) -> list[Shortfall]:
    shortfalls = []
    for line in dict.fromkeys(_JAVASCRIPT_THRESHOLD.findall(output)):
        figures = [
            float(in_brackets or after_colon) for in_brackets, after_colon in _THRESHOLD_FIGURE.findall(line)
        ]
        if len(figures) == 2:
            shortfalls.append(Shortfall(abs(figures[0] - figures[1]), line.partition(": ")[2]))
    return shortfalls


def _collect_recorded_lines(recordings: list[Recording]) -> dict[str, LineCoverage]:
    lines = {}
    for recording in recordings:
        for event in recording.events:
            if event.kind == "lines" and (path := recording.resolver.resolve_project_file(event.path or "")):
                lines[path] = build_line_coverage(event.hit, event.missed, partial=event.forks)
    return lines


def build_line_coverage(hit: Sequence[int], missed: Sequence[int], partial: Iterable[int]) -> LineCoverage:
    """Build a file's record from line numbers. A `partial` line has a branch that was never taken."""
    return LineCoverage(hit=tuple(hit), missed=tuple(missed), partial=tuple(sorted({*partial} - {*missed})))


def measure_shortfall(total: float, target: float) -> Shortfall:
    return Shortfall(
        target - total, f"Coverage is {format_number(total)}%, and must be {format_number(target)}%"
    )


def build_result(
    total: float | None, shortfalls: list[Shortfall], lines: dict[str, LineCoverage]
) -> ToolResult:
    return ToolResult(
        tool="coverage",
        lines=lines,
        coverage=None if total is None else round(total, 2),
        # Each shortfall counts at least 0.01, so that a missed threshold never rounds to zero.
        count=round(sum(max(shortfall.points, 0.01) for shortfall in shortfalls), 2),
        failures=tuple(
            Finding(rule="diagnostic", subject="coverage", message=shortfall.message)
            for shortfall in shortfalls[:_MAX_SHORTFALL_FINDINGS]
        ),
    )


def _parse_python_totals(text: str) -> list[tuple[float, float | None]]:
    """Parse the totals and missed thresholds from the most exact form in which coverage.py or pytest-cov gave them."""
    if required := _PYTEST_COV_VERDICT.findall(text):
        return [(float(total), float(target) if failed else None) for failed, target, total in required]
    if under := _COVERAGE_PY_FAILURE.findall(text):
        return [(float(total), float(target)) for total, target in under]
    return [(float(total), None) for total in _PYTHON_TOTAL.findall(text)]
