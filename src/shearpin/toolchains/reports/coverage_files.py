"""This module reads Cobertura and LCOV reports, which it tells apart by their content.

The total counts lines and branches together. Each parser yields points. A point is a line or a branch,
and comes with two numbers: how many of its outcomes were covered, and how many it has.
"""

import codecs
from collections.abc import Iterator
from pathlib import Path

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import LineCoverage, ToolResult
from shearpin.toolchains.output import coverage_totals
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.reports.report_files import load, parse_xml

Point = tuple[str, int, str]
"""A file, a line number and the name of a branch on that line. An empty name means the line itself."""

_CONDITIONS = compile_lazily(r"\((\d{1,3})/(\d{1,3})\)")
"""Matches the covered and the possible branches in Cobertura's `condition-coverage="50% (1/2)"`."""


def read(path: Path, at_least: float | None, resolver: PathResolver) -> ToolResult:
    """Read a report, and measure how far its total falls short of the target `at_least`, in percent."""
    data = load(path).removeprefix(codecs.BOM_UTF8).lstrip()
    parse = _parse_cobertura if data.startswith(b"<") else _parse_lcov
    # Keep the best result for each point, because a report may list a file once for each class, or for each suite.
    counts: dict[Point, tuple[int, int]] = {}
    for point, hit, possible in parse(data, path.name):
        counts[point] = max(counts.get(point, (0, 0)), (min(hit, possible), possible))
    total_possible = sum(possible for _, possible in counts.values())
    if not total_possible:
        raise ValueError(f"{path.name} is malformed: it measures no lines, as Cobertura or as LCOV")
    total = 100 * sum(hit for hit, _ in counts.values()) / total_possible
    shortfalls = []
    if at_least and total < at_least:
        shortfalls.append(coverage_totals.measure_shortfall(total, at_least))
    return coverage_totals.build_result(total, shortfalls, _group_by_file(counts, resolver))


def _group_by_file(counts: dict[Point, tuple[int, int]], resolver: PathResolver) -> dict[str, LineCoverage]:
    files: dict[str, tuple[list[int], list[int], list[int]]] = {}
    for (file, line, branch), (hit, possible) in counts.items():
        hit_lines, missed_lines, partial_lines = files.setdefault(file, ([], [], []))
        if branch:
            if hit < possible:
                partial_lines.append(line)
        elif hit:
            hit_lines.append(line)
        else:
            missed_lines.append(line)
    return {
        resolver.find_or_guess(file): coverage_totals.build_line_coverage(*lines)
        for file, lines in files.items()
    }


def _parse_cobertura(data: bytes, name: str) -> Iterator[tuple[Point, int, int]]:
    for class_element in parse_xml(data, name, allows_doctype=True).iter("class"):
        for line in class_element.findall("lines/line"):
            file, number = class_element.get("filename", ""), _parse_number(line.get("number", ""), name)
            yield (file, number, ""), int(_parse_number(line.get("hits", ""), name) > 0), 1
            if conditions := _CONDITIONS.search(line.get("condition-coverage", "")):
                # Cobertura does not name a line's branches, so they share one point with an invented name.
                yield (file, number, "all"), int(conditions[1]), int(conditions[2])


def _parse_lcov(data: bytes, name: str) -> Iterator[tuple[Point, int, int]]:
    """Parse LCOV. `SF:file` starts a file, `DA:line,hits` is a line, and `BRDA:line,block,branch,hits` a branch."""
    file = None
    for row in data.decode(errors="replace").splitlines():
        kind, _, value = row.strip().partition(":")
        number, _, rest = value.partition(",")
        if kind in ("SF", "end_of_record"):
            file = value or None
        elif kind == "DA" and file:
            yield (
                (file, _parse_number(number, name), ""),
                int(_parse_number(rest.partition(",")[0], name) > 0),
                1,
            )
        elif kind == "BRDA" and file:
            # LCOV writes `-` in place of a count if the code around the branch never ran.
            branch, _, times_taken = rest.rpartition(",")
            yield (
                (file, _parse_number(number, name), branch),
                int(times_taken != "-" and _parse_number(times_taken, name) > 0),
                1,
            )
    if file:
        raise ValueError(f"{name} is malformed: its last record is cut short")


def _parse_number(text: str, name: str) -> int:
    try:
        return int(float(text))
    except (ValueError, OverflowError):
        raise ValueError(f"{name} is malformed: {text[:20]!r} is not a number") from None
