"""This module follows a line back through the turns that led to a snapshot, to find the turn that changed it."""

import re
from functools import cache, partial
from typing import NamedTuple

from shearpin.core.state import RunState, Step
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.views.html import patches
from shearpin.views.html.patches import PatchFile

_HUNK = re.compile(rb"^@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
"""Matches `@@ -7,2 +9,3 @@`. git leaves out a count of 1."""


class _LineEdit(NamedTuple):
    start: int
    """The first added line or, if there is none, the line that follows the removed ones."""
    added: int
    removed: int


def list_ancestors(state: RunState, number: int) -> list[Step]:
    """Return a step, the step that it started from, and so on down to the baseline."""
    steps = [state.steps[number]]
    while steps[-1].number:
        steps.append(state.steps[steps[-1].parent])
    return steps


def get_own_tree(state: RunState, number: int) -> str:
    """Return the git tree that a step left, without any exam tests that were adopted afterwards.

    For a turn that has not ended, return the tree that it started from.
    """
    step = state.steps[number]
    if step.end is None:
        return state.snapshot(step.parent).tree
    return step.end.snapshot.tree


def get_own_trees(state: RunState, step: Step) -> tuple[str, str]:
    """Return the trees before and after a turn or an attempt."""
    before = state.find_snapshot_as_seen_by(step.parent, turn=step.number).tree
    if step.end is None:
        return before, state.snapshot(step.parent).tree
    return before, step.end.snapshot.tree


def find_reference_tree(state: RunState, number: int) -> str:
    """Return the tree that the judge compared a step with. A consent or an adopted exam replaces the baseline."""
    adopted = state.exam.adopted
    for step in list_ancestors(state, number):
        # The exam's tests joined the reference after this ancestor, so they count only for later steps.
        if adopted and adopted.turn == step.number != number:
            return adopted.snapshot.tree
        if step.reference:
            return step.reference.tree
    return state.start.base.tree


class LineHistory:
    def __init__(self, state: RunState, store: SnapshotStore) -> None:
        self._state = state
        self._read_edits = cache(partial(_read_edits, store))

    def find_turn(self, step: int, path: str, line: int, is_removal: bool) -> int | None:
        """Return the number of the turn that wrote a line. `path` and `line` refer to the files after
        `step`.

        With `is_removal`, return instead the turn that removed the lines just above that line.
        """
        for turn in list_ancestors(self._state, step)[:-1]:
            assert turn.end
            if turn.end.changes and path not in turn.end.changes:
                continue
            changed_files = self._read_edits(self._state.snapshot(turn.parent).tree, turn.end.snapshot.tree)
            if path not in changed_files:
                continue
            file, edits = changed_files[path]
            if file.status == "D" or any(_covers(edit, line, is_removal) for edit in edits):
                return turn.number
            line -= sum(edit.added - edit.removed for edit in edits if edit.start + edit.added <= line)
            path = file.old_path
        return None


def _covers(edit: _LineEdit, line: int, is_removal: bool) -> bool:
    if is_removal:
        return edit.removed > 0 and edit.start <= line <= edit.start + edit.added
    return edit.start <= line < edit.start + edit.added


def _read_edits(store: SnapshotStore, old: str, new: str) -> dict[str, tuple[PatchFile, list[_LineEdit]]]:
    files = patches.list_files(store, old, new)
    edits_by_path = {}
    for file, patch in patches.read_patches(store, old, new, files, context=0).items():
        edits = []
        for removed, start, added in _HUNK.findall(patch):
            # When nothing is added, git names the line above the removed ones.
            first_line = int(start) + 1 if added == b"0" else int(start)
            edits.append(_LineEdit(first_line, int(added or 1), int(removed or 1)))
        edits_by_path[file.path] = file, edits
    return edits_by_path
