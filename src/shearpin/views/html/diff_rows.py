"""This module turns passages of a hunk into rows for the page: redacted, coloured, and with changed words marked."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markupsafe import Markup

from shearpin.views.html.changed_words import WordMatcher
from shearpin.views.html.escape import Redact, redact_lines
from shearpin.views.html.long_lines import LONGEST_LINE, shorten_line
from shearpin.views.html.patches import Kind, PatchFile, PatchLine
from shearpin.views.html.syntax_colours import Highlighter

_COLOURING_SECONDS = 10.0
_MATCHING_SECONDS = 3.0
_PREAMBLE_LINES = 40
"""In a file's first lines, what looks like a definition may be a paragraph of the opening comment."""
_TOP_LEVEL = re.compile(r"[A-Za-z@]")


class DiffRow(NamedTuple):
    path: str
    line: PatchLine
    code: Markup
    is_cut: bool = False
    """True if the line is so long that some of its changed text is left out."""
    cited: bool = False
    """True for a line that a finding is about."""
    anchor: str = ""
    """The row's id in the page, if a link leads to it."""

    @property
    def kind(self) -> Kind:
        return self.line.kind

    @property
    def number(self) -> int:
        """The line's number in the old file for a removed line, and otherwise in the new file."""
        return self.line.number


class RowBuilder:
    """Builds the rows of one page, within its limits on CPU time."""

    def __init__(self, redact: Redact) -> None:
        self._redact = redact
        self._highlighter, self._matcher = Highlighter(_COLOURING_SECONDS), WordMatcher(_MATCHING_SECONDS)

    def build_passages(
        self, file: PatchFile, hunk: list[PatchLine], spans: list[range]
    ) -> Iterator[list[DiffRow]]:
        """Yield the rows of each span of a hunk.

        The old and the new text are each redacted and coloured alone. Mixed together, they would confuse a lexer.
        """
        if not spans:
            return
        shown = {index for span in spans for index in span}
        sides = [(file.path, self._redact_side(hunk, "added", spans[-1].stop))]
        if any(hunk[index].kind == "removed" for index in shown):
            sides.insert(0, (file.old_path, self._redact_side(hunk, "removed", spans[-1].stop)))
        changes = self._matcher.find_changes(
            hunk, {index: text for _, texts in sides for index, text in texts.items() if index in shown}
        )

        # A "note" is git's line "No newline at end of file", which belongs to neither side.
        notes = (index for index in shown if hunk[index].kind == "note")
        rows = {index: DiffRow(file.path, hunk[index], Markup.escape(hunk[index].text)) for index in notes}
        start = _find_lexer_start(hunk, spans[0].start)
        for path, texts in sides:
            to_colour = {index: text for index, text in texts.items() if index >= start}
            rows |= self._colour_side(path, hunk, to_colour, changes)
        for span in spans:
            yield [rows[index] for index in span]

    def _redact_side(self, hunk: list[PatchLine], kind: Kind, stop: int) -> dict[int, str]:
        """Return the old or the new text of a hunk, by the index of each line."""
        # Hide carriage returns, unless only some of the lines have one.
        hidden_ending = "" if _mixes_endings(hunk) else "\r"
        indexes = [index for index in range(stop) if hunk[index].kind in ("same", kind)]
        texts = redact_lines(
            [hunk[index].text.removesuffix(hidden_ending) for index in indexes], self._redact
        )
        return dict(zip(indexes, texts, strict=True))

    def _colour_side(
        self, path: str, hunk: list[PatchLine], texts: dict[int, str], changes: dict[int, list[range]]
    ) -> dict[int, DiffRow]:
        coloured = self._highlighter.colour_lines(
            path,
            [text[:LONGEST_LINE] for text in texts.values()],
            [changes.get(index, ()) for index in texts],
        )
        rows = {}
        for (index, text), code in zip(texts.items(), coloured, strict=True):
            rows[index] = DiffRow(path, hunk[index], code)
            if len(text) > LONGEST_LINE:
                is_wholly_new = hunk[index].changed and index not in changes
                rows[index] = DiffRow(
                    path, hunk[index], *shorten_line(text, changes.get(index, ()), is_wholly_new)
                )
        return rows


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
