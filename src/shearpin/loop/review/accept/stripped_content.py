"""This module puts what a git clean filter stripped from the user's file into the new version of that file.

git knows a file only as its clean filter leaves it: a notebook with no outputs, or settings with no
password. The functions here take three versions. `users` is the user's file, `old` is that file as git
would check it out, and `new` is the new version as git would check it out. They return a guess, which the
caller tests by running the filter on it.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

Notebook = dict[str, Any]
Cell = dict[str, Any]
_MISSING = object()
"""The value of a key that one version of a JSON object lacks."""
_MIN_SIMILARITY = 50
"""Two cells count as versions of one cell if their texts are at least this similar, in percent."""


def guess_merges(users: bytes, old: bytes, new: bytes) -> Iterator[bytes]:
    """Yield versions of `new` with the stripped content of `users` put back, the likeliest version first."""
    # Try the file as a Jupyter notebook first. Any other kind of file raises one of these errors.
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        yield _merge_notebooks(json.loads(users), json.loads(old), json.loads(new))
    # If the user's file has CRLF line endings and git's versions have LF, try git's versions with CRLF.
    if users.count(b"\r\n") == users.count(b"\n") and b"\r" not in old + new:
        yield _merge_lines(users, old.replace(b"\n", b"\r\n"), new.replace(b"\n", b"\r\n"))
    yield _merge_lines(users, old, new)


def _merge_lines(users: bytes, old: bytes, new: bytes) -> bytes:
    """Merge by line. Unlike git's merge, allow changes to neighbouring lines. Where both change a line, `new` wins."""
    old_lines = old.splitlines(keepends=True)
    users_added, users_lines = _find_edits(old_lines, users.splitlines(keepends=True))
    new_added, new_lines = _find_edits(old_lines, new.splitlines(keepends=True))
    merged = []
    for number, line in enumerate(old_lines):
        merged += [users_added[number], new_added[number]]
        if new_lines[number] == line:
            merged.append(users_lines[number])
        else:
            merged.append(new_lines[number])
    return b"".join([*merged, users_added[-1], new_added[-1]])


def _find_edits(old: list[bytes], new: list[bytes]) -> tuple[list[bytes], list[bytes]]:
    """Compare two versions of a file, and return two lists that are indexed by old line number.

    The first gives the text inserted before each old line, with one extra item for text added at the end.
    The second gives what each old line becomes, which is empty for a deleted line.
    """
    inserted: list[list[bytes]] = [[] for _ in range(len(old) + 1)]
    lines = list(old)
    for edit in Levenshtein.editops(old, new):
        if edit.tag == "insert":
            inserted[edit.src_pos].append(new[edit.dest_pos])
        elif edit.tag == "replace":
            lines[edit.src_pos] = new[edit.dest_pos]
        else:
            lines[edit.src_pos] = b""
    return [b"".join(added_lines) for added_lines in inserted], lines


def _merge_notebooks(users: Notebook, old: Notebook, new: Notebook) -> bytes:
    """Merge by cell, since nbstripout renumbers every cell after one that is added or removed."""
    cells = list(new["cells"])
    old_numbers = dict(_pair_cells(users["cells"], old["cells"]))
    for users_number, new_number in _pair_cells(users["cells"], new["cells"]):
        users_cell = users["cells"][users_number]
        old_cell = old["cells"][old_numbers[users_number]]
        cells[new_number] = _merge_values(users_cell, old_cell, cells[new_number])
        if "id" in users_cell:
            cells[new_number] = cells[new_number] | {"id": users_cell["id"]}
    _make_ids_unique(cells)
    notebook = _merge_values(users, old, new) | {"cells": cells}
    # This is the layout that Jupyter saves.
    return json.dumps(notebook, indent=1, ensure_ascii=False, sort_keys=True).encode() + b"\n"


def _merge_values(users: Any, old: Any, new: Any) -> Any:
    """Merge three versions of a JSON value. `new` wins a conflict."""
    if new == old:
        return users
    if not all(isinstance(side, dict) for side in (users, old, new)):
        return new
    merged = {}
    for key in new | users:
        value = _merge_values(users.get(key, _MISSING), old.get(key, _MISSING), new.get(key, _MISSING))
        if value is not _MISSING:
            merged[key] = value
    return merged


def _pair_cells(before: list[Cell], after: list[Cell]) -> Iterator[tuple[int, int]]:
    """Yield the old and the new index of each cell that stayed, moved or was edited.

    First pair the runs of identical cells. Then pair the remaining cells by similarity, the closest first.
    """
    old_texts, new_texts = [_get_cell_text(cell) for cell in before], [_get_cell_text(cell) for cell in after]
    unpaired_old, unpaired_new = set(range(len(before))), set(range(len(after)))
    for block in SequenceMatcher(None, old_texts, new_texts, autojunk=False).get_matching_blocks():
        for offset in range(block.size):
            unpaired_old.remove(block.a + offset)
            unpaired_new.remove(block.b + offset)
            yield block.a + offset, block.b + offset
    scores = []
    for old in unpaired_old:
        for new in unpaired_new:
            if before[old]["cell_type"] == after[new]["cell_type"]:
                scores.append((fuzz.ratio(old_texts[old], new_texts[new]), old, new))
    for score, old, new in sorted(scores, reverse=True):
        if score >= _MIN_SIMILARITY and old in unpaired_old and new in unpaired_new:
            unpaired_old.remove(old)
            unpaired_new.remove(new)
            yield old, new


def _get_cell_text(cell: Cell) -> str:
    """Return the text by which cells are compared: the source, and the first letter of the cell's type."""
    return "".join(cell["source"]) + "\0" + str(cell["cell_type"][0])


def _make_ids_unique(cells: list[Cell]) -> None:
    """Rename duplicate ids. A cell that the run added may have the same id as one of the user's cells."""
    used_ids = set()
    for number, cell in enumerate(cells):
        if "id" not in cell:
            continue
        name = cell["id"]
        while name in used_ids:
            name += "-1"
        used_ids.add(name)
        cells[number] = cell | {"id": name}
