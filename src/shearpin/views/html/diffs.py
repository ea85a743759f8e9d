"""This module prepares the diffs of a page, within limits that keep the page small and quick to make."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from itertools import takewhile

from shearpin.core.findings import Finding
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.git.stored_tree import StoredTree
from shearpin.views.html import patches
from shearpin.views.html.diff_rows import DiffRow, build_passages
from shearpin.views.html.escape import Redact
from shearpin.views.html.patches import PatchFile, PatchLine
from shearpin.views.html.syntax_colours import Highlighter

MAX_LINES = 20_000
"""The limit on changed lines. Like `MAX_FILES`, it applies once to the whole change, and once to all the turns."""
MAX_FILES = 2_000
_MAX_CHARACTERS = 8_000_000
_COLOURING_SECONDS = 10.0
_CONTEXT_LINES = 3
_EXCERPT_LINES_BEFORE = 2
_EXCERPT_LINES_AFTER = 4
_LONG_FILE_ROWS = 150
_LONG_DIFF_ROWS = 400

TreePair = tuple[str, str]
"""The old tree and the new tree of a diff."""


@dataclass(frozen=True)
class FileDiff:
    file: PatchFile
    passages: list[list[DiffRow]]
    """Each passage is a stretch of neighbouring rows: some changed lines, and a few lines around them."""

    @property
    def left_out(self) -> int:
        """How many of the file's changed lines are not shown."""
        return self.file.size - sum(
            row.kind in ("added", "removed") for rows in self.passages for row in rows
        )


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
        return len(self.shown) < len(self.files) or any(each.left_out for each in self.shown)


class DiffRenderer:
    """Renders the diffs of one page. Earlier calls get first use of the limits on size and colouring time."""

    def __init__(self, store: SnapshotStore, redact: Redact) -> None:
        self._characters_left = _MAX_CHARACTERS
        self._build_passages = partial(build_passages, redact, Highlighter(_COLOURING_SECONDS))
        self._open_tree = lru_cache(1)(partial(StoredTree, store))
        self._list_files = cache(partial(patches.list_files, store))
        self._read_patches = lru_cache(1)(
            lambda old, new: patches.read_patches(store, old, new, self._list_files(old, new))
        )

    def render_diffs(self, pairs: Sequence[TreePair]) -> list[PageDiff]:
        """Render a diff for each pair. The diffs share the limits, so one huge file does not crowd out the rest."""
        all_files = [self._list_files(old, new) if old != new else [] for old, new in pairs]
        file_limits = divide_fairly([len(files) for files in all_files], MAX_FILES)
        shown_files = [files[:limit] for files, limit in zip(all_files, file_limits, strict=True)]
        line_limits = iter(divide_fairly([file.size for files in shown_files for file in files], MAX_LINES))
        diffs = []
        for trees, files, shown in zip(pairs, all_files, shown_files, strict=True):
            file_diffs = [self._render_file(trees, file, next(line_limits)) for file in shown]
            diffs.append(PageDiff(trees, files, file_diffs))
        return diffs

    def render_excerpt(self, trees: TreePair, finding: Finding) -> list[DiffRow]:
        """Render the lines that a finding is about, with a few around them."""
        found = self._find_hunks(trees, finding)
        if found is None:
            return []
        file, hunks = found
        candidates = []
        for hunk_index, hunk in enumerate(hunks):
            for line_index, line in enumerate(hunk):
                if rank := _rank_line(line, finding):
                    candidates.append((rank, hunk_index, line_index))
        if not candidates:
            return []
        _, hunk_index, line_index = min(candidates)
        hunk = hunks[hunk_index]
        span = range(
            max(line_index - _EXCERPT_LINES_BEFORE, 0), min(line_index + _EXCERPT_LINES_AFTER + 1, len(hunk))
        )
        (rows,) = self._build_passages(file, hunk, [span])
        if finding.line:
            cited = line_index - span.start
            rows[cited] = rows[cited]._replace(cited=True)
        return rows

    def _find_hunks(
        self, trees: TreePair, finding: Finding
    ) -> tuple[PatchFile, list[list[PatchLine]]] | None:
        """Return the file that a finding names, with its hunks. An unchanged file gets one hunk of plain lines."""
        for file in self._list_files(*trees):
            if finding.path in (file.path, file.old_path):
                return file, list(patches.parse_hunks(self._read_patches(*trees)[file], MAX_LINES))
        if not finding.path or not finding.line:
            return None
        # The file is not in the diff, so make up an entry with no changes.
        file = PatchFile(
            finding.path, finding.path, status="", modes=("", ""), added=0, removed=0, binary=False
        )
        return file, [patches.read_unchanged_hunk(self._open_tree(trees[1]), finding.path, finding.line)]

    def _render_file(self, trees: TreePair, file: PatchFile, max_lines: int) -> FileDiff:
        if not max_lines or self._characters_left <= 0:
            return FileDiff(file, [])
        passages = []
        for hunk in patches.parse_hunks(self._read_patches(*trees)[file], max_lines):
            for rows in self._build_passages(file, hunk, _find_spans_near_changes(hunk)):
                if fitting_rows := list(takewhile(self._reserve_characters, rows)):
                    passages.append(fitting_rows)
        return FileDiff(file, passages)

    def _reserve_characters(self, row: DiffRow) -> bool:
        """Count a row against the page's characters, and return True if it fits."""
        self._characters_left -= len(row.code)
        return self._characters_left > 0


def divide_fairly(wants: Sequence[int], total: int) -> list[int]:
    """Divide `total` so that small requests get all that they want, and large requests share the rest equally."""
    given = list(wants)
    for served, index in enumerate(sorted(range(len(wants)), key=wants.__getitem__)):
        given[index] = min(wants[index], total // (len(wants) - served))
        total -= given[index]
    return given


def _find_spans_near_changes(hunk: list[PatchLine]) -> list[range]:
    spans: list[range] = []
    for index, line in enumerate(hunk):
        if not line.changed:
            continue
        start = max(index - _CONTEXT_LINES, 0)
        if spans and start <= spans[-1].stop:
            start = spans.pop().start
        spans.append(range(start, min(index + _CONTEXT_LINES + 1, len(hunk))))
    return spans


def _rank_line(line: PatchLine, finding: Finding) -> int:
    """Rank how likely it is that a finding means this line. Lower is likelier, but 0 rules the line out."""
    if not finding.line:
        return int(line.changed)
    if line.kind == "removed" and line.old == finding.line:
        # A removed test is cited by its line in the baseline. Other findings usually cite the new file.
        return 1 if finding.rule == "test-removed" else 3
    if line.new != finding.line:
        return 0
    return {"added": 2, "same": 4}.get(line.kind, 0)
