"""This module prepares the diffs of a page, within limits that keep the page small and quick to make."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.views.citations import Citation, CitationFinder
from shearpin.views.html import patches
from shearpin.views.html.diff_rows import DiffRow, RowBuilder
from shearpin.views.html.escape import Redact
from shearpin.views.html.patches import PatchFile, PatchLine, TreePair

MAX_LINES = 20_000
"""The limit on changed lines. Like `MAX_FILES`, it applies once to the whole change, and once to all the turns."""
MAX_FILES = 2_000
_MAX_CHARACTERS = 8_000_000
_CONTEXT_LINES = 3
_EXCERPT_CONTEXT_LINES = 2
_MAX_CITED_LINES = 24
_MAX_NEIGHBOURS = 6
"""How many changed lines on each side of a cited one are shown with it. They are usually what it replaced."""
_LONG_FILE_ROWS = 150
_LONG_DIFF_ROWS = 400


@dataclass(frozen=True)
class FileDiff:
    file: PatchFile
    passages: list[list[DiffRow]]
    """Each passage is a stretch of neighbouring rows: some changed lines, and a few lines around them."""

    @property
    def left_out(self) -> int:
        """How many of the file's changed lines are not shown."""
        return self.file.size - sum(row.line.changed for rows in self.passages for row in rows)

    @property
    def is_truncated(self) -> bool:
        return self.left_out > 0 or any(row.is_cut for rows in self.passages for row in rows)


@dataclass(frozen=True)
class PageDiff:
    trees: TreePair
    files: list[PatchFile]
    shown: list[FileDiff]

    @cached_property
    def folded(self) -> set[PatchFile]:
        """The files that start folded: all files of a long diff, or else the long files, such as a lock file."""
        row_counts = {diff.file: sum(map(len, diff.passages)) for diff in self.shown}
        if len(row_counts) == 1:
            return set()
        long_files = {file for file, count in row_counts.items() if count > _LONG_FILE_ROWS}
        other_rows = sum(count for file, count in row_counts.items() if file not in long_files)
        if other_rows > _LONG_DIFF_ROWS:
            return set(row_counts)
        return long_files

    @property
    def is_truncated(self) -> bool:
        return len(self.shown) < len(self.files) or any(each.is_truncated for each in self.shown)


@dataclass(frozen=True)
class Excerpt:
    passages: list[list[DiffRow]]
    left_out: int = 0
    """How many of the lines that the finding is about are not shown."""


class DiffRenderer:
    """Renders the diffs of one page. Earlier calls get first use of the limits on size and colouring time."""

    def __init__(self, store: SnapshotStore, redact: Redact, rank: Callable[[str], tuple[int, bool]]) -> None:
        """`rank` gives the key by which a path is sorted in each diff."""
        self.finder = CitationFinder(store)
        self._rank = rank
        self._characters_left = _MAX_CHARACTERS
        self._rows = RowBuilder(redact)

    def render_diffs(
        self, pairs: Sequence[TreePair], cited: Mapping[str, Container[PatchLine]] | None = None
    ) -> list[PageDiff]:
        """Render a diff for each pair. The diffs share the limits, so one huge file does not crowd out the rest.

        `cited` maps a path to the lines that findings are about. These are shown even if they did not change.
        """
        all_files = [self._list_files(trees) for trees in pairs]
        file_limits = divide_fairly([len(files) for files in all_files], MAX_FILES)
        shown_files = [files[:limit] for files, limit in zip(all_files, file_limits, strict=True)]
        line_limits = iter(divide_fairly([file.size for files in shown_files for file in files], MAX_LINES))
        diffs = []
        for trees, files, shown in zip(pairs, all_files, shown_files, strict=True):
            file_diffs = [
                self._render_file(trees, file, next(line_limits), (cited or {}).get(file.path, ()))
                for file in shown
            ]
            diffs.append(PageDiff(trees, files, file_diffs))
        return diffs

    def render_excerpt(self, citation: Citation | None) -> Excerpt:
        """Render the lines that a finding is about, with a few around them."""
        if citation is None:
            return Excerpt([])
        cited = set(citation.lines[:_MAX_CITED_LINES])
        passages = []
        for hunk in citation.hunks:
            indexes = {index for index, line in enumerate(hunk) if line in cited}
            neighbours = {
                neighbour for index in indexes for neighbour in _list_changed_neighbours(hunk, index)
            }
            spans = _find_spans(sorted(indexes | neighbours), _EXCERPT_CONTEXT_LINES, len(hunk))
            for rows in self._rows.build_passages(citation.file, hunk, spans):
                passages.append([row._replace(cited=row.line in cited) for row in rows])
        shown = {row.line for rows in passages for row in rows}
        return Excerpt(passages, len(set(citation.lines) - shown))

    def _list_files(self, trees: TreePair) -> list[PatchFile]:
        old, new = trees
        if old == new:
            return []
        return sorted(self.finder.list_files(old, new), key=lambda file: self._rank(file.path))

    def _render_file(
        self, trees: TreePair, file: PatchFile, max_lines: int, cited: Container[PatchLine]
    ) -> FileDiff:
        if not max_lines or self._characters_left <= 0:
            return FileDiff(file, [])
        passages = []
        for hunk in patches.parse_hunks(self.finder.read_patches(*trees)[file], max_lines):
            indexes = (index for index, line in enumerate(hunk) if line.changed or line in cited)
            for rows in self._rows.build_passages(
                file, hunk, _find_spans(indexes, _CONTEXT_LINES, len(hunk))
            ):
                if fitting_rows := list(takewhile(self._reserve_characters, rows)):
                    passages.append(fitting_rows)
        return FileDiff(file, passages)

    def _reserve_characters(self, row: DiffRow) -> bool:
        """Count a row against the page's characters, and return True if it fits."""
        self._characters_left -= len(row.code) + len(row.path)
        return self._characters_left > 0


def divide_fairly(wants: Sequence[int], total: int) -> list[int]:
    """Divide `total` so that small requests get all that they want, and large requests share the rest equally."""
    given = list(wants)
    for served, index in enumerate(sorted(range(len(wants)), key=wants.__getitem__)):
        given[index] = min(wants[index], total // (len(wants) - served))
        total -= given[index]
    return given


def _find_spans(indexes: Iterable[int], context: int, length: int) -> list[range]:
    """Return the spans of a hunk of this length that hold the given lines, and `context` lines around each."""
    spans: list[range] = []
    for index in indexes:
        start = max(index - context, 0)
        if spans and start <= spans[-1].stop:
            start = spans.pop().start
        spans.append(range(start, min(index + context + 1, length)))
    return spans


def _list_changed_neighbours(hunk: list[PatchLine], index: int) -> list[int]:
    """Return the rest of the change that a line belongs to, if that change is short."""
    # Each side includes the line itself. Look one line past the limit, to see whether the change goes on.
    above = list(takewhile(lambda each: hunk[each].changed, range(index, -1, -1)[: _MAX_NEIGHBOURS + 2]))
    below = list(takewhile(lambda each: hunk[each].changed, range(index, len(hunk))[: _MAX_NEIGHBOURS + 2]))
    return [each for side in (above, below) if len(side) <= _MAX_NEIGHBOURS + 1 for each in side]
