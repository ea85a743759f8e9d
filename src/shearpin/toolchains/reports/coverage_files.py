"""Cobertura and LCOV, told apart by their content. The total is of lines and branches together."""

import re
from collections.abc import Iterator
from pathlib import Path

from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output import coverage_totals
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.reports.report_files import load, parse_xml

Point = tuple[str, int, str]
"""A file, a line, and which of its branches: none for the line itself."""

_CONDITIONS = re.compile(r"\((\d{1,3})/(\d{1,3})\)")


def read(path: Path, at_least: float | None, tree: Tree) -> ToolResult:
    data = load(path).removeprefix(b"\xef\xbb\xbf").lstrip()
    points = _cobertura(data, path.name) if data.startswith(b"<") else _lcov(data, path.name)
    # A file comes once for each class in it, or for each suite that ran it.
    covered: dict[Point, tuple[int, int]] = {}
    for point, hit, possible in points:
        covered[point] = max(covered.get(point, (0, 0)), (min(hit, possible), possible))
    if not (possible := sum(possible for _, possible in covered.values())):
        raise ValueError(f"{path.name} is malformed: it measures no lines, as Cobertura or as LCOV")
    total = 100 * sum(hit for hit, _ in covered.values()) / possible
    missed = at_least is not None and total < at_least
    files: dict[str, tuple[list[int], list[int], list[int]]] = {}
    for (file, number, branch), (hit, ways) in covered.items():
        ran, unrun, forks = files.setdefault(file, ([], [], []))
        if not branch:
            (ran if hit else unrun).append(number)
        elif hit < ways:
            forks.append(number)
    lines = {tree.name(file): coverage_totals.lines_of(*each) for file, each in files.items()}
    return coverage_totals.reading(
        total, [coverage_totals.short_of(total, at_least)] if at_least and missed else [], lines
    )


def _cobertura(data: bytes, name: str) -> Iterator[tuple[Point, int, int]]:
    for owner in parse_xml(data, name, doctype=True).iter("class"):
        for line in owner.findall("lines/line"):
            file, number = owner.get("filename", ""), _number(line.get("number", ""), name)
            yield (file, number, ""), int(_number(line.get("hits", ""), name) > 0), 1
            if conditions := _CONDITIONS.search(line.get("condition-coverage", "")):
                yield (file, number, "all"), int(conditions[1]), int(conditions[2])


def _lcov(data: bytes, name: str) -> Iterator[tuple[Point, int, int]]:
    file = None
    for row in data.decode(errors="replace").splitlines():
        kind, _, value = row.strip().partition(":")
        number, _, rest = value.partition(",")
        if kind in ("SF", "end_of_record"):
            file = value or None
        elif kind == "DA" and file:
            yield (file, _number(number, name), ""), int(_number(rest.partition(",")[0], name) > 0), 1
        elif kind == "BRDA" and file:
            branch, _, taken = rest.rpartition(",")
            yield (file, _number(number, name), branch), int(taken != "-" and _number(taken, name) > 0), 1
    if file:
        raise ValueError(f"{name} is malformed: its last record is cut short")


def _number(text: str, name: str) -> int:
    try:
        return int(float(text))
    except (ValueError, OverflowError):
        raise ValueError(f"{name} is malformed: {text[:20]!r} is not a number") from None
