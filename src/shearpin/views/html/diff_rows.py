"""This module turns passages of a hunk into rows for the page: redacted, truncated and coloured."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markupsafe import Markup

from shearpin.core.text import format_count
from shearpin.views.html.escape import Redact, redact_lines
from shearpin.views.html.patches import Kind, PatchFile, PatchLine
from shearpin.views.html.syntax_colours import Highlighter

LONGEST_LINE = 1_000
_PREAMBLE_LINES = 40
"""In a file's first lines, what looks like a definition may be a paragraph of the opening comment."""
_TOP_LEVEL = re.compile(r"[A-Za-z@]")


class DiffRow(NamedTuple):
    kind: Kind
    path: str
    number: int
    """The line's number in the old file for a removed line, and otherwise in the new file."""
    code: Markup
    cited: bool = False
    """True for the line that a finding points at."""


def build_passages(
    redact: Redact, highlighter: Highlighter, file: PatchFile, hunk: list[PatchLine], spans: list[range]
) -> Iterator[list[DiffRow]]:
    """Yield the rows of each span of a hunk.

    The old and the new text are each redacted and coloured alone. Mixed together, they would confuse a lexer.
    """
    kinds_shown = {hunk[index].kind for span in spans for index in span}
    sides = []
    if "removed" in kinds_shown:
        sides.append(("removed", file.old_path))
    if kinds_shown:
        sides.append(("added", file.path))
    # Hide carriage returns, unless only some of the lines have one.
    hidden_ending = "" if _mixes_endings(hunk) else "\r"

    # A "note" is git's line "No newline at end of file", which belongs to neither side.
    code = {index: Markup.escape(line.text) for index, line in enumerate(hunk) if line.kind == "note"}
    for kind, path in sides:
        indexes = [index for index in range(spans[-1].stop) if hunk[index].kind in ("same", kind)]
        texts = redact_lines([hunk[index].text.removesuffix(hidden_ending) for index in indexes], redact)
        start = _find_lexer_start(hunk, spans[0].start)
        to_colour = {index: text for index, text in zip(indexes, texts, strict=True) if index >= start}
        coloured = highlighter.colour_lines(path, tuple(text[:LONGEST_LINE] for text in to_colour.values()))
        for index, markup in zip(to_colour, coloured, strict=True):
            code[index] = _mark_if_truncated(markup, to_colour[index])

    for span in spans:
        rows = []
        for index in span:
            line = hunk[index]
            path = file.old_path if line.kind == "removed" else file.path
            rows.append(DiffRow(line.kind, path, line.number, code[index]))
        yield rows


def _mixes_endings(hunk: list[PatchLine]) -> bool:
    """Return True if only some lines end in a carriage return, which is the one case where it is worth showing."""
    endings = set()
    for index, line in enumerate(hunk):
        # git puts a note after a line that has no ending at all.
        has_no_ending = index + 1 < len(hunk) and hunk[index + 1].kind == "note"
        if line.kind != "note" and not has_no_ending:
            endings.add(line.text.endswith("\r"))
    return len(endings) > 1


def _find_lexer_start(hunk: list[PatchLine], before: int) -> int:
    """Return the index of a line where the lexer can start, because it is unlikely to be inside a string.

    That is the nearest top-level definition at or above `before` that follows a blank line, or else the first line.
    """
    for index in range(before, 0, -1):
        number_in_new_file = hunk[index].new
        if (
            number_in_new_file > _PREAMBLE_LINES
            and _TOP_LEVEL.match(hunk[index].text)
            and not hunk[index - 1].text.strip()
        ):
            return index
    return 0


def _mark_if_truncated(shown: Markup, whole: str) -> Markup:
    characters_cut = len(whole) - LONGEST_LINE
    if characters_cut <= 0:
        return shown
    return shown + Markup("<mark>and {}</mark>").format(format_count(characters_cut, "more character"))
