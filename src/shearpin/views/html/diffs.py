"""Diffs as the page shows them, within its limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from itertools import takewhile

from shearpin.core.findings import Finding
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.git.stored_tree import StoredTree
from shearpin.views.html import patches
from shearpin.views.html.diff_rows import DiffRow, passages
from shearpin.views.html.escape import Redact
from shearpin.views.html.patches import PatchFile, PatchLine
from shearpin.views.html.syntax_colours import Highlighter

MOST_LINES = 20_000
"""Changed lines in the whole change, and again in all the turns together. The same holds for files."""
MOST_FILES = 2_000
_MOST_CHARACTERS = 8_000_000
_COLOURING_SECONDS = 10.0
_CONTEXT = 3
_LONG_FILE, _LONG_DIFF = 150, 400

Ends = tuple[str, str]
"""Two trees."""


@dataclass(frozen=True)
class FileDiff:
    file: PatchFile
    passages: list[list[DiffRow]]

    @property
    def left_out(self) -> int:
        return self.file.size - sum(
            row.kind in ("added", "removed") for rows in self.passages for row in rows
        )


@dataclass(frozen=True)
class PageDiff:
    ends: Ends
    files: list[PatchFile]
    shown: list[FileDiff]

    @cached_property
    def folded(self) -> set[PatchFile]:
        """The files that start folded: all of a long diff, or the long ones, such as a lock file."""
        rows = {each.file: sum(map(len, each.passages)) for each in self.shown}
        long = {file for file, count in rows.items() if count > _LONG_FILE}
        rest = sum(count for file, count in rows.items() if file not in long)
        return set() if len(rows) == 1 else set(rows) if rest > _LONG_DIFF else long

    @property
    def is_cut(self) -> bool:
        return len(self.shown) < len(self.files) or any(each.left_out for each in self.shown)


class DiffRenderer:
    """Owns a page's allowances, which go to what is asked for first."""

    def __init__(self, store: SnapshotStore, redact: Redact) -> None:
        self._room = _MOST_CHARACTERS
        self._passages = partial(passages, redact, Highlighter(_COLOURING_SECONDS))
        self._tree = lru_cache(1)(partial(StoredTree, store))
        self._files = cache(partial(patches.files, store))
        self._patches = lru_cache(1)(lambda old, new: patches.patches(store, old, new, self._files(old, new)))

    def between(self, pairs: Sequence[Ends]) -> list[PageDiff]:
        """They share the limits, so that one huge file or turn does not crowd out the others."""
        listed = [self._files(*ends) if ends[0] != ends[1] else [] for ends in pairs]
        chosen = [
            files[:most]
            for files, most in zip(listed, shares(list(map(len, listed)), MOST_FILES), strict=True)
        ]
        lines = iter(shares([file.size for files in chosen for file in files], MOST_LINES))
        return [
            PageDiff(ends, files, [self._file(ends, file, next(lines)) for file in some])
            for ends, files, some in zip(pairs, listed, chosen, strict=True)
        ]

    def excerpt(self, ends: Ends, finding: Finding) -> list[DiffRow]:
        """The lines that a finding is about."""
        file = next((f for f in self._files(*ends) if finding.path in (f.path, f.old_path)), None)
        hunks = list(patches.hunks(self._patches(*ends)[file], MOST_LINES)) if file else []
        if not file and finding.path and finding.line:
            file = PatchFile(finding.path, finding.path, "", ("", ""), 0, 0, binary=False)
            hunks = [patches.unchanged(self._tree(ends[1]), finding.path, finding.line)]
        places = [(_rank(line, finding), h, n) for h, hunk in enumerate(hunks) for n, line in enumerate(hunk)]
        if not file or not (fitting := [place for place in places if place[0]]):
            return []
        _, number, at = min(fitting)
        start = max(at - 2, 0)
        (rows,) = self._passages(file, hunks[number], [range(start, min(at + 5, len(hunks[number])))])
        return [row._replace(cited=n == at and bool(finding.line)) for n, row in enumerate(rows, start)]

    def _file(self, ends: Ends, file: PatchFile, most: int) -> FileDiff:
        shown: list[list[DiffRow]] = []
        for hunk in patches.hunks(self._patches(*ends)[file], most) if most and self._room > 0 else ():
            for rows in self._passages(file, hunk, _near_changes(hunk)):
                shown += filter(None, [list(takewhile(self._fits, rows))])
        return FileDiff(file, shown)

    def _fits(self, row: DiffRow) -> bool:
        self._room -= len(row.code)
        return self._room > 0


def shares(wants: Sequence[int], total: int) -> list[int]:
    """The small get all that they want, and the large divide the rest."""
    given = list(wants)
    for served, index in enumerate(sorted(range(len(wants)), key=wants.__getitem__)):
        given[index] = min(wants[index], total // (len(wants) - served))
        total -= given[index]
    return given


def _near_changes(hunk: list[PatchLine]) -> list[range]:
    spans: list[range] = []
    for at in (at for at, line in enumerate(hunk) if line.changed):
        start = spans.pop().start if spans and at - _CONTEXT <= spans[-1].stop else max(at - _CONTEXT, 0)
        spans.append(range(start, min(at + _CONTEXT + 1, len(hunk))))
    return spans


def _rank(line: PatchLine, finding: Finding) -> int:
    """1 for the likeliest, and 0 for no fit. What is gone is cited by its line in the baseline."""
    if not finding.line:
        return line.changed
    if line.kind == "removed" and line.old == finding.line:
        return 1 if finding.rule == "test-removed" else 3
    return {"added": 2, "same": 4}.get(line.kind, 0) if line.new == finding.line else 0
