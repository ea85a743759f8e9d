"""What git says of two trees, as records: the files that differ, and their lines."""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.git.stored_tree import StoredTree

_LEAD = 120
"""Lines read around a change, far more than are shown: a string or a private key may have begun there."""
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_VERBS = {"A": "added", "D": "deleted", "R": "renamed"}
_MODES = {"100644": "plain file", "100755": "executable", "120000": "link", "160000": "submodule"}

Kind = Literal["same", "added", "removed", "note"]


@dataclass(frozen=True)
class PatchFile:
    path: str
    old_path: str
    status: str
    """git's letter."""
    modes: tuple[str, str]
    added: int
    removed: int
    binary: bool

    @property
    def size(self) -> int:
        return self.added + self.removed

    @property
    def remarks(self) -> list[str]:
        old, new = (_MODES.get(mode) for mode in self.modes)
        kind = f"{old} → {new}" if old and new and old != new else new or old
        said = (_VERBS.get(self.status), kind != _MODES["100644"] and kind, self.binary and "binary")
        return [remark for remark in said if remark]


class PatchLine(NamedTuple):
    kind: Kind
    old: int
    new: int
    text: str

    @property
    def changed(self) -> bool:
        return self.kind in ("added", "removed")


def files(store: SnapshotStore, old: str, new: str) -> list[PatchFile]:
    words = iter(os.fsdecode(store.diff(old, new, "-M", "-z", "--raw", "--numstat")).split("\0"))
    heads = []
    while (word := next(words)).startswith(":"):
        old_mode, new_mode, _, _, status = word[1:].split()
        names = list(islice(words, 2 if status[0] == "R" else 1))
        heads.append((names[-1], names[0], status[0], (old_mode, new_mode)))
    found = []
    for head in heads:
        added, removed, name = word.split("\t", 2)
        counts = (0, 0, True) if added == "-" else (int(added), int(removed), False)
        found.append(PatchFile(*head, *counts))
        # A rename has its two names in fields of their own.
        word = next(islice(words, 0 if name else 2, None))
    return found


def patches(store: SnapshotStore, old: str, new: str, listed: list[PatchFile]) -> dict[PatchFile, bytes]:
    """`listed` is what `files` said of the same trees."""
    parts = iter(re.split(rb"\n(?=diff --git )", store.diff(old, new, "-M", "--patch", f"-U{_LEAD}")))
    # git shows a file that became a link as one deletion and one addition.
    return {file: b"\n".join(islice(parts, 2 if file.status == "T" else 1)) for file in listed}


def unchanged(tree: StoredTree, path: str, near: int) -> list[PatchLine]:
    """The lines around one line of a file, as a hunk with no change in it."""
    rows = enumerate(io.StringIO(tree.text(path) if path in tree else "", newline="\n"), 1)
    return [
        PatchLine("same", n, n, text.removesuffix("\n"))
        for n, text in islice(rows, max(near - 1 - _LEAD, 0), max(near + _LEAD, 0))
    ]


def hunks(patch: bytes, most: int) -> Iterator[list[PatchLine]]:
    """They stop before the changed line that is one more than `most`."""
    hunk: list[PatchLine] = []
    old = new = None
    for raw in io.BytesIO(patch):
        sign, text = raw[:1], raw.removesuffix(b"\n").decode(errors="surrogateescape")
        if start := _HUNK.match(text):
            yield from filter(None, [hunk])
            hunk, old, new = [], int(start[1]), int(start[2])
        elif sign == b"d" or old is None or new is None:
            old = new = None
        elif sign == b"\\":
            hunk.append(PatchLine("note", 0, 0, text[2:]))
        elif (most := most - (sign != b" ")) < 0:
            break
        else:
            kind: Kind = "added" if sign == b"+" else "removed" if sign == b"-" else "same"
            hunk.append(PatchLine(kind, old, new, text[1:]))
            old, new = old + (kind != "added"), new + (kind != "removed")
    yield from filter(None, [hunk])
