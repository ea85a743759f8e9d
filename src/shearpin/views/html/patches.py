"""This module parses git's diff of two trees into records: the files that differ, and their lines."""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.git.stored_tree import StoredTree

_LINES_AROUND_CHANGE = 120
"""Far more lines are read around a change than are shown, since a string or a private key may begin there."""
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_VERBS = {"A": "added", "D": "deleted", "R": "renamed"}
_MODES = {"100644": "plain file", "100755": "executable", "120000": "link", "160000": "submodule"}

TreePair = tuple[str, str]
"""The old tree and the new tree of a diff."""
Kind = Literal["same", "added", "removed", "note"]
"""A `note` is git's line "No newline at end of file"."""
_KIND_BY_SIGN: dict[str, Kind] = {"+": "added", "-": "removed"}


@dataclass(frozen=True)
class PatchFile:
    path: str
    old_path: str
    status: str
    """The letter of git's `--raw` format, such as A for added or R for renamed."""
    modes: tuple[str, str]
    added: int
    removed: int
    binary: bool

    @property
    def size(self) -> int:
        return self.added + self.removed

    @property
    def remarks(self) -> list[str]:
        """The labels beside the file's name, such as "renamed", "plain file → executable" or "binary"."""
        old_kind, new_kind = (_MODES.get(mode) for mode in self.modes)
        kind = new_kind or old_kind
        if old_kind and new_kind and old_kind != new_kind:
            kind = f"{old_kind} → {new_kind}"
        remarks = []
        if self.status in _VERBS:
            remarks.append(_VERBS[self.status])
        if kind and kind != "plain file":
            remarks.append(kind)
        if self.binary:
            remarks.append("binary")
        return remarks


class PatchLine(NamedTuple):
    kind: Kind
    old: int
    """The line's number in the old file. `new` is its number in the new file."""
    new: int
    text: str

    @property
    def changed(self) -> bool:
        return self.kind in ("added", "removed")

    @property
    def number(self) -> int:
        return self.old if self.kind == "removed" else self.new


def list_files(store: SnapshotStore, old: str, new: str) -> list[PatchFile]:
    """List the files that differ. git prints a `--raw` entry for each file, and then a `--numstat` entry for each."""
    fields = iter(os.fsdecode(store.diff(old, new, "-M", "-z", "--raw", "--numstat")).split("\0"))
    raw_entries = []
    field = next(fields)
    while field.startswith(":"):
        old_mode, new_mode, _, _, status = field[1:].split()
        old_path = path = next(fields)
        if status[0] == "R":
            path = next(fields)
        raw_entries.append((path, old_path, status[0], (old_mode, new_mode)))
        field = next(fields)

    files = []
    for entry in raw_entries:
        added, removed, name = field.split("\t", 2)
        if added == "-":  # git counts no lines in a binary file.
            files.append(PatchFile(*entry, added=0, removed=0, binary=True))
        else:
            files.append(PatchFile(*entry, int(added), int(removed), binary=False))
        if not name:
            # Skip the two names of a rename, which are in fields of their own.
            next(fields)
            next(fields)
        field = next(fields)
    return files


def read_patches(
    store: SnapshotStore, old: str, new: str, files: list[PatchFile], context: int = _LINES_AROUND_CHANGE
) -> dict[PatchFile, bytes]:
    """Return each file's part of the patch. `files` must be the result of `list_files` for the same trees."""
    parts = iter(re.split(rb"\n(?=diff --git )", store.diff(old, new, "-M", "--patch", f"-U{context}")))
    # Take two parts for a change of type (status T), which git shows as a deletion and an addition.
    return {file: b"\n".join(islice(parts, 2 if file.status == "T" else 1)) for file in files}


def read_unchanged_hunk(tree: StoredTree, path: str, line: int) -> list[PatchLine]:
    """Return the lines around one line of a file, as a hunk with no change in it."""
    if path not in tree:
        return []
    rows = enumerate(io.StringIO(tree.text(path), newline="\n"), 1)
    start = max(line - 1 - _LINES_AROUND_CHANGE, 0)
    stop = max(line + _LINES_AROUND_CHANGE, 0)
    return [
        PatchLine("same", number, number, text.removesuffix("\n"))
        for number, text in islice(rows, start, stop)
    ]


def parse_hunks(patch: bytes, max_changed_lines: int) -> Iterator[list[PatchLine]]:
    """Yield the hunks of one file's patch, and stop before the first changed line past the limit."""
    hunk: list[PatchLine] = []
    in_header = True
    old = new = changed_lines = 0
    for raw in io.BytesIO(patch):
        text = raw.removesuffix(b"\n").decode(errors="surrogateescape")
        if start := _HUNK.match(text):
            if hunk:
                yield hunk
            hunk = []
            old, new = int(start[1]), int(start[2])
            in_header = False
        elif in_header or text.startswith("diff"):
            in_header = True
        elif text.startswith("\\"):
            hunk.append(PatchLine("note", old=0, new=0, text=text[2:]))
        else:
            kind = _KIND_BY_SIGN.get(text[:1], "same")
            if not text.startswith(" "):
                changed_lines += 1
            if changed_lines > max_changed_lines:
                break
            hunk.append(PatchLine(kind, old, new, text[1:]))
            if kind != "added":
                old += 1
            if kind != "removed":
                new += 1
    if hunk:
        yield hunk
