"""This module finds the lines of a diff that a finding is about."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import groupby, takewhile

from shearpin.core.findings import Finding
from shearpin.judging.edited_lines import find_edited_lines
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains import settings
from shearpin.views.html import patches
from shearpin.views.html.patches import PatchFile, PatchLine, TreePair

_RULES_ABOUT_CHANGES = ("test-edited", "harness-changed", "harness-loosened", "test-weakened")
"""A finding of one of these rules is always about a change.

If such a finding names an unchanged line, the change is the removal of the lines just above that line."""
_END_OF_TABLE = re.compile(r"\[|\s*\},?\s*$")
"""Matches the next heading of a TOML or INI file, such as `[tool.ruff]`, or the end of an object in JSON."""


@dataclass(frozen=True)
class Citation:
    file: PatchFile
    hunks: list[list[PatchLine]]
    lines: list[PatchLine]
    """The lines that the finding is about, the most telling first."""


class CitationFinder:
    def __init__(self, store: SnapshotStore) -> None:
        self.list_files = cache(partial(patches.list_files, store))
        self.read_patches = lru_cache(3)(
            lambda old, new: patches.read_patches(store, old, new, self.list_files(old, new))
        )
        self._open_tree = lru_cache(3)(partial(StoredTree, store))
        self._read_hunks = lru_cache(8)(
            lambda trees, file: list(patches.parse_hunks(self.read_patches(*trees)[file], file.size))
        )

    def cite(self, trees: TreePair, finding: Finding) -> Citation | None:
        """Return a finding's lines in the diff of two trees, or None if it names no file or line that is there."""
        if not finding.path:
            return None
        files = self.list_files(*trees)
        file = next((file for file in files if finding.path in (file.path, file.old_path)), None)
        if file:
            hunks = self._read_hunks(trees, file)
            lines = self._choose_lines(trees, file, [line for hunk in hunks for line in hunk], finding)
            if lines or not finding.line:
                return Citation(file, hunks, lines)
        if not finding.line:
            return None
        # The line is far from any change, or its file did not change at all.
        file = file or PatchFile(finding.path, finding.path, "", ("", ""), added=0, removed=0, binary=False)
        hunk = patches.read_unchanged_hunk(self._open_tree(trees[1]), file.path, finding.line)
        return Citation(file, [hunk], [line for line in hunk if line.new == finding.line])

    def _choose_lines(
        self, trees: TreePair, file: PatchFile, lines: list[PatchLine], finding: Finding
    ) -> list[PatchLine]:
        if finding.rule == "test-edited":
            return self._choose_edited_tests(trees, file, lines) or _choose_replacements(lines)
        if not finding.line:
            return _choose_by_subject(lines, finding) or [line for line in lines if line.changed]
        ranks = [(rank, index) for index, line in enumerate(lines) if (rank := _rank_line(line, finding))]
        if not ranks:
            return []
        _, index = min(ranks)
        if finding.rule in _RULES_ABOUT_CHANGES and not lines[index].changed:
            removed = takewhile(lambda line: line.kind == "removed", reversed(lines[:index]))
            index -= len(list(removed))
        if finding.rule == "harness-changed":
            return _choose_settings(file.path, lines[index:])
        return [lines[index]]

    def _choose_edited_tests(
        self, trees: TreePair, file: PatchFile, lines: list[PatchLine]
    ) -> list[PatchLine]:
        old_text = self._open_tree(trees[0]).text(file.old_path)
        new_text = self._open_tree(trees[1]).text(file.path)
        by_place = {(line.kind, line.number): line for line in lines if line.changed}
        chosen = []
        for edit in find_edited_lines(file.path, old_text, new_text):
            chosen += [by_place.get(("added", number)) for number in edit.new]
            chosen += [by_place.get(("removed", number)) for number in edit.old]
        return list(dict.fromkeys(filter(None, chosen)))


def _split_into_changes(lines: list[PatchLine]) -> Iterator[list[PatchLine]]:
    """Yield each stretch of neighbouring changed lines."""
    for is_same, group in groupby(lines, key=lambda line: line.kind == "same"):
        if not is_same:
            yield [line for line in group if line.changed]


def _choose_replacements(lines: list[PatchLine]) -> list[PatchLine]:
    """Return the lines of each change that removes or replaces a line. If there is none, return all added
    lines.
    """
    changes = list(_split_into_changes(lines))
    with_losses = [change for change in changes if change and change[0].kind == "removed"]
    return [line for change in with_losses or changes for line in change]


def _choose_by_subject(lines: list[PatchLine], finding: Finding) -> list[PatchLine]:
    """Return the line that names the finding's test, if there is one."""
    if not finding.subject:
        return []
    name = re.compile(rf"(?<!\w){re.escape(finding.subject)}(?!\w)")
    return [line for line in lines if name.search(line.text)][:1]


def _choose_settings(path: str, lines: list[PatchLine]) -> list[PatchLine]:
    """Return the first line, and the later changes to the same tool's settings. Other tools may share the file."""
    first, *rest = lines
    if any(settings.find_parts(path, settings.FOLLOWED_TOOLS)):
        rest = list(takewhile(lambda line: line.changed or not _END_OF_TABLE.match(line.text), rest))
    return [first, *(line for line in rest if line.changed)]


def _rank_line(line: PatchLine, finding: Finding) -> int:
    """Rank how likely it is that a finding means this line. Lower is likelier, but 0 rules the line out."""
    # Code that is gone is cited by its line in the baseline. Other findings cite the new file.
    cites_old_file = finding.rule.endswith("-removed")
    if line.kind in ("removed", "same") and line.old == finding.line and cites_old_file:
        return 1
    if line.kind in ("added", "same") and line.new == finding.line:
        return 2
    if line.kind == "removed" and line.old == finding.line:
        return 3
    return 0
