"""This module finds the lines of an edited test file that a reviewer must read, chiefly the changed
assertions.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ast_grep_py import SgNode

from shearpin.judging.boundaries.edited_tests import EditedPart, TestChanges, TestPart
from shearpin.judging.diff import Diff
from shearpin.toolchains import languages
from shearpin.toolchains.source import get_line_number


class EditedLines(NamedTuple):
    """The numbers of the lines that one test or helper has lost, and of those that took their place."""

    old: list[int]
    new: list[int]
    start: int | None
    """The line at which the test now begins, or None if it is gone."""


def find_edited_lines(path: str, old_text: str, new_text: str) -> list[EditedLines]:
    """Return the lines of each edited test or helper. Those that lost an assertion come first."""
    old, new = languages.parse(path, old_text), languages.parse(path, new_text)
    if old is None or new is None:
        return []
    parts = sorted(TestChanges([old], [new]).edited, key=lambda part: not part.list_lost_expectations())
    return [lines for lines in map(_locate_edit, parts) if lines.old or lines.new]


def locate_first_edit(diff: Diff, path: str) -> int | None:
    """Return the line in the new file that a warning about an edited test file points at."""
    for lines in find_edited_lines(path, diff.old.text(path), diff.new.text(path)):
        if line := next(iter(lines.new), lines.start):
            return line
    return diff.find_changed_line(path)


def _locate_edit(part: EditedPart) -> EditedLines:
    old, new = part.old, part.new
    if new is None:
        return EditedLines(_list_lines([old.node], None), [], None)
    lost, gained = part.list_lost_expectations(), EditedPart(new, old).list_lost_expectations()
    if not lost:
        # Every assertion is still there, so the edit is elsewhere in the test, such as in its input.
        lost, gained = [old.node], [new.node]
    return EditedLines(_list_lines(lost, new), _list_lines(gained, old), get_line_number(new.node))


def _list_lines(nodes: Iterable[SgNode], other_version: TestPart | None) -> list[int]:
    """Return the numbers of the nodes' lines, without the lines that the other version has too."""
    other_lines = set()
    if other_version:
        other_lines = {line.strip() for line in other_version.node.text().split("\n")}
    numbers = set()
    for node in nodes:
        for number, line in enumerate(node.text().split("\n"), get_line_number(node)):
            if line.strip() and line.strip() not in other_lines:
                numbers.add(number)
    return sorted(numbers)
