"""This module lists what the tests expect before and after a change, for the person who is asked to allow it.

Here a snapshot is a test's stored output, as in Jest's `.snap` files. Changes to those are counted in bulk.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from shearpin.core.consent.proposal import ChangedExpectation, ChangeListing
from shearpin.core.regex import compile_lazily
from shearpin.core.text import format_count, format_list, head, one_line, strip_controls
from shearpin.system.git.runner import EXECUTABLE_MODE, FILE_MODE
from shearpin.system.git.snapshot_store import ChangedFile, SnapshotStore
from shearpin.system.git.stored_tree import StoredTree


class ListingLimits(NamedTuple):
    changes: int
    snapshot_changes: int
    lines: int
    """The most lines on either side of one change."""
    line_bytes: int


FOR_REPORT = ListingLimits(changes=40, snapshot_changes=3, lines=8, line_bytes=200)
FOR_CONSENT = ListingLimits(changes=1000, snapshot_changes=30, lines=400, line_bytes=2000)

_HUNK_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
"""Matches `@@ -3,2 +3 @@`, and captures the first line and the number of lines on each side."""
_SNAPSHOT_FILE = compile_lazily(r"\.(snap|ambr)$|(^|/)__snapshots__/")
_INLINE_SNAPSHOT = compile_lazily(r"(?<=InlineSnapshot\()\s*`(?:[^`\\$]|\\.|\$(?!\{))*`,?\s*", re.DOTALL)
"""Matches the argument of toMatchInlineSnapshot(`"a"`), unless it holds code in `${…}`."""
_TEST_HEADING = compile_lazily(
    r"\s*(?:async |pub )*(?:def|func|fn) (\w+)"  # `def test_a`, `func TestA`, `fn adds`
    r"|\s*(?:it|test)(?:\.\w+)*[( ]\s*[\"'`](.+?)[\"'`]\s*(?:,|do\b)"  # `it("adds", …`
    r"|exports\[`(.+)`\] ="  # a snapshot of Jest or Vitest
    r"|# name: (.+)"  # a snapshot of syrupy
)
_MAX_HEADING_LENGTH = 500
_DECORATOR = compile_lazily(r"\s*(@\w|#\[)")
"""Matches the start of `@pytest.mark.slow` or of Rust's `#[test]`."""


class _Hunk(NamedTuple):
    change: ChangedExpectation
    snapshot: tuple[str, int] | None
    """The file of the snapshot that changed, and a number that tells it from the file's other snapshots.

    It is None if these lines are not part of a snapshot.
    """


def list_changed_expectations(
    store: SnapshotStore, old_tree: str, new_tree: str, limits: ListingLimits, redact: Callable[[str], str]
) -> ChangeListing:
    old, new = StoredTree(store, old_tree), StoredTree(store, new_tree)
    files = store.list_changes(old_tree, new_tree)
    for tree in (old, new):
        tree.load(file.path for file in files)
    hunks = [hunk for file in files for hunk in _list_hunks(file, old, new)]
    changes = [hunk.change for hunk in hunks if hunk.snapshot is None]
    # Show what was removed or replaced first, because a mere addition seldom weakens a test.
    changes.sort(key=lambda change: not change.old)
    snapshots = dict.fromkeys(hunk.snapshot for hunk in hunks if hunk.snapshot)
    snapshot_changes = _group_alike([hunk.change for hunk in hunks if hunk.snapshot])
    shown = changes[: limits.changes], snapshot_changes[: limits.snapshot_changes]
    is_complete = shown == (changes, snapshot_changes) and all(
        _fits(lines, limits) for change in (*shown[0], *shown[1]) for lines in (change.old, change.new)
    )
    return ChangeListing(
        changes=tuple(_shorten(change, limits, redact) for change in shown[0]),
        snapshot_count=len(snapshots),
        snapshot_files=redact(one_line(format_list(list(dict.fromkeys(path for path, _ in snapshots))), 400)),
        snapshot_changes=tuple(_shorten(change, limits, redact) for change in shown[1]),
        is_complete=is_complete,
    )


def _list_hunks(file: ChangedFile, old: StoredTree, new: StoredTree) -> Iterator[_Hunk]:
    path, old_text, new_text = file.path, old.text(file.path), new.text(file.path)
    in_snapshot_file = bool(_SNAPSHOT_FILE.search(path))
    note = _describe_whole_file(file, is_binary="\0" in old_text or "\0" in new_text)
    if note:
        if note.endswith("binary"):
            old_text = new_text = ""
        old_lines = _split(old_text)
        # The headings of a deleted file's tests say more than its first lines would.
        headings = tuple(line for line in old_lines if _TEST_HEADING.match(line[:_MAX_HEADING_LENGTH]))
        change = ChangedExpectation(path=path, old=headings or old_lines, new=_split(new_text), note=note)
        yield _Hunk(change, (path, 0) if in_snapshot_file else None)
        return
    if file.old_mode != file.new_mode:
        yield _Hunk(ChangedExpectation(path=path, note=f"mode {file.old_mode} became {file.new_mode}"), None)
    old_file, new_file = _FileLines(old_text), _FileLines(new_text)
    patch = old.store.git("diff", "--no-ext-diff", "--no-textconv", "--text", "-U0", file.old, file.new)
    for header in _HUNK_HEADER.finditer(patch):
        old_span, new_span = _parse_span(header[1], header[2]), _parse_span(header[3], header[4])
        old_lines, new_lines = old_file.lines[old_span], new_file.lines[new_span]
        file_lines, span = (old_file, old_span) if old_lines else (new_file, new_span)
        heading_line, test = file_lines.find_test(span)
        snapshot = None
        if in_snapshot_file:
            snapshot = path, old_file.find_test(old_span)[0] if old_lines else heading_line
        elif old_file.get_code(old_span) == new_file.get_code(new_span) and file_lines.has_snapshot(span):
            snapshot = path, old_file.count_snapshots_up_to(old_span)
        change = ChangedExpectation(
            path=path, line=new_span.start + 1, test=test, old=old_lines, new=new_lines
        )
        yield _Hunk(change, snapshot)


def _describe_whole_file(file: ChangedFile, is_binary: bool) -> str:
    """Describe a change that has no lines to compare. Return "" for an edit of a text file."""
    words = []
    if not file.old:
        words.append("added")
    elif not file.new:
        words.append("deleted")
    if is_binary:
        words.append("binary")
    elif not {file.old_mode, file.new_mode} <= {"", FILE_MODE, EXECUTABLE_MODE}:
        words.append("a link")
    return ", ".join(words)


def _split(text: str) -> tuple[str, ...]:
    if not text:
        return ()
    return tuple(text.removesuffix("\n").split("\n"))


def _parse_span(first_line: bytes, count: bytes | None) -> slice:
    """Return the indexes of one side of a hunk. For a side with no lines, git names the line before the gap."""
    length = int(count or 1)
    start = int(first_line) - 1 if length else int(first_line)
    return slice(start, start + length)


class _FileLines:
    """One version of a file, with the places of its tests and its inline snapshots."""

    def __init__(self, text: str) -> None:
        self.lines = _split(text)
        # Blank out each inline snapshot, but keep its line breaks, so that the lines still correspond.
        self._code = _INLINE_SNAPSHOT.sub(lambda match: "\n" * match[0].count("\n"), text).split("\n")
        self._snapshot_counts = [0]
        """For each line, the number of inline snapshots that start above it."""
        self._headings: list[tuple[int, str]] = []
        """For each line, the index and the name of the latest heading of a test."""
        heading = (0, "")
        for index, line in enumerate(self.lines):
            if match := _TEST_HEADING.match(line[:_MAX_HEADING_LENGTH]):
                heading = index, next(filter(None, match.groups()))
            self._headings.append(heading)
            self._snapshot_counts.append(self._snapshot_counts[-1] + line.count("InlineSnapshot("))

    def find_test(self, span: slice) -> tuple[int, str]:
        """Return the heading's index and the name of the test to which some lines belong."""
        index: int = span.start
        # Blank lines and decorators belong to the test that follows them.
        while index + 1 < len(self.lines) and (
            _DECORATOR.match(self.lines[index]) or (not self.lines[index].strip() and index + 1 < span.stop)
        ):
            index += 1
        if index >= len(self._headings):
            return 0, ""
        return self._headings[index]

    def get_code(self, span: slice) -> str:
        """Return some lines without their inline snapshots and their white space."""
        return "".join("".join(self._code[span]).split())

    def has_snapshot(self, span: slice) -> bool:
        return tuple(self._code[span]) != self.lines[span]

    def count_snapshots_up_to(self, span: slice) -> int:
        return self._snapshot_counts[min(span.stop, len(self.lines))]


def _group_alike(changes: list[ChangedExpectation]) -> list[ChangedExpectation]:
    """Group the changes that differ only in indentation. Return one per group, the largest group first."""
    examples: dict[object, ChangedExpectation] = {}
    counts: Counter[object] = Counter()
    for change in changes:
        key = tuple(map(str.strip, change.old)), tuple(map(str.strip, change.new)), change.note
        examples.setdefault(key, change)
        counts[key] += 1
    return [examples[key].model_copy(update={"times": times}) for key, times in counts.most_common()]


def _fits(lines: tuple[str, ...], limits: ListingLimits) -> bool:
    return len(lines) <= limits.lines and all(len(line.encode()) <= limits.line_bytes for line in lines)


def _shorten(
    change: ChangedExpectation, limits: ListingLimits, redact: Callable[[str], str]
) -> ChangedExpectation:
    def shorten(lines: tuple[str, ...]) -> tuple[str, ...]:
        if not lines:
            return ()
        # Redact before cutting, so that a secret at the cut is still found.
        safe_lines = strip_controls(redact("\n".join(line.removesuffix("\r") for line in lines))).split("\n")
        shown = [head(line, limits.line_bytes) for line in safe_lines[: limits.lines]]
        if len(safe_lines) > limits.lines:
            shown.append(f"… and {format_count(len(safe_lines) - limits.lines, 'more line')}")
        return tuple(shown)

    names = {"path": one_line(redact(change.path), 400), "test": one_line(redact(change.test))}
    return change.model_copy(update={"old": shorten(change.old), "new": shorten(change.new), **names})
