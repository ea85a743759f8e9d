"""This module links each warning to its lines in the diff of the whole change, and marks those lines there."""

from dataclasses import dataclass, replace
from functools import cached_property

from shearpin.core.findings import Finding
from shearpin.views.html.diff_rows import DiffRow
from shearpin.views.html.diffs import DiffRenderer, Excerpt, FileDiff, PageDiff
from shearpin.views.html.patches import PatchLine, TreePair
from shearpin.views.warnings import TracedWarning


@dataclass(frozen=True)
class LinkedWarning:
    number: int
    finding: Finding
    steps: list[int]
    excerpt: Excerpt
    path: str | None = None
    """The path that the warned file has in the diff."""
    target: str | None = None
    """The id of the row, or else of the file, that the warning leads to."""


@dataclass(frozen=True)
class LinkedWarnings:
    items: list[LinkedWarning]

    @cached_property
    def by_path(self) -> dict[str | None, list[LinkedWarning]]:
        groups: dict[str | None, list[LinkedWarning]] = {}
        for warning in self.items:
            groups.setdefault(warning.path, []).append(warning)
        return groups


def link_warnings(
    warnings: list[TracedWarning], renderer: DiffRenderer, trees: TreePair
) -> tuple[PageDiff, LinkedWarnings]:
    """Render the diff of `trees` with the warned rows marked, and each warning with its excerpt and its link."""
    cited: dict[str, set[PatchLine]] = {}
    for warning in warnings:
        if warning.citation:
            cited.setdefault(warning.citation.file.path, set()).update(warning.citation.lines)
    (change,) = renderer.render_diffs([trees], cited)
    # The template numbers the files from 1.
    files = {diff.file.old_path: (number, diff) for number, diff in enumerate(change.shown, 1)}
    files |= {diff.file.path: (number, diff) for number, diff in enumerate(change.shown, 1)}

    linked = []
    for number, warning in enumerate(warnings, 1):
        item = LinkedWarning(
            number, warning.finding, warning.steps, renderer.render_excerpt(warning.citation)
        )
        lines = warning.citation.lines if warning.citation else []
        file_number, file_diff = files.get(warning.finding.path or "", (0, None))
        if file_diff:
            item = replace(
                item, path=file_diff.file.path, target=_mark_rows(file_diff, lines, f"lines-{number}")
            )
        if not item.target and item.excerpt.passages:
            # The diff lacks these lines, because they did not change or are past its limits.
            item = replace(item, target=f"excerpt-{number}")
        elif not item.target and file_diff:
            item = replace(item, target=f"file-{file_number}")
        linked.append(item)
    return change, LinkedWarnings(linked)


def _mark_rows(file_diff: FileDiff, lines: list[PatchLine], anchor: str) -> str | None:
    """Mark the rows of a file's diff that show these lines as cited.

    Return the HTML id of the first row that was marked, or None if the diff shows none of the lines.
    """
    places: dict[str, list[tuple[list[DiffRow], int]]] = {}
    for rows in file_diff.passages:
        for index, row in enumerate(rows):
            places.setdefault(row.line.text, []).append((rows, index))
    target = None
    for line in lines:
        # Compare only one line number: the old one for a removed line, and otherwise the new one. The other
        # number may differ, because the warning may come from a diff against another snapshot than the
        # baseline. That happens after a person's consent, or after the exam's tests are adopted.
        for rows, index in places.get(line.text, ()):
            row = rows[index]
            if row.number == line.number and (row.kind == "removed") == (line.kind == "removed"):
                rows[index] = row._replace(cited=True, anchor=row.anchor or ("" if target else anchor))
                target = target or rows[index].anchor
    return target
