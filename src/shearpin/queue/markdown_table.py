"""This module parses Markdown tables as people really type them, and rewrites single cells.

It records the position of every cell, so that one cell can be changed while every other byte stays the same.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from markdown_it import MarkdownIt

from shearpin.core import pasted_text
from shearpin.core.text import one_line, strip_controls

# This matches a code span, which is text between two equally long runs of backticks, such as `pytest -q`.
CODE_SPAN = r"(?<![`\\])(?P<ticks>`++)(?P<code>(?>(?:[^`]|(?!(?P=ticks)(?!`))`++){1,8000}))(?P=ticks)"
# This matches a pipe that separates cells. It also matches an escaped pipe and a whole code span, so that a
# search skips the pipes in those. A span must not touch the words around it, so that a stray backtick does
# not pair with one in a later cell.
_PIPE_TOKEN = re.compile(rf"\\\||(?<!\w){CODE_SPAN}(?=[.,;:)*]*+(?:[\s|<]|$))|\|")
# This matches one line. Its group leaves out a byte-order mark and the line's end.
_LINE = re.compile(r"\ufeff*+([^\r\n]*+)(?:\r\n?|\n|\Z)")
# This matches a cell of the line below a table's heading row, such as `:---`.
_DASHES_CELL = re.compile(r"[:\s]*+[-\u2013\u2014]++[:\s]*+")
# This matches the start of a `#` title, a list item or a quotation, each of which ends a table.
_OTHER_BLOCK = re.compile(r"\s*+(?:(?:#{1,6}|[-*+]|\d++[.)])\s++[^|\s]|>)")
# This matches a fence, a comment or an indented line. Without any, the slower Markdown parser is not needed.
_POSSIBLE_CODE_OR_COMMENT = re.compile(
    r"```|~~~|<!--|<pre|(?<![^\r\n\ufeff])[^|\r\na-zA-Z]{0,40}?(?:    |\t)"
)
# This matches a character that would start emphasis, a link, a formula or a new cell.
_MARKUP = re.compile(r"[*\[\]~|$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)
_SUBSTITUTES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\\": "&#92;", "`": "'"})
"""The replacements for the characters that would start HTML, an escape or a code span in a cell."""


@dataclass(frozen=True)
class TableLine:
    number: int
    start: int
    """The offset of the line in the document."""
    text: str
    spans: tuple[tuple[int, int], ...]
    """The start and end of each cell in `text`, with the cell's padding."""

    def get_cell(self, column: int | None) -> str:
        """Return the text of a cell. It is empty if the row is too short, or if the table has no such column."""
        if column is None or column >= len(self.spans):
            return ""
        return self.text[slice(*self.spans[column])].strip()

    @property
    def has_leading_pipe(self) -> bool:
        return self.spans[0][0] > 0

    @property
    def cells(self) -> list[str]:
        return [self.get_cell(column) for column in range(len(self.spans))]


@dataclass(frozen=True)
class MarkdownTable:
    heading: TableLine
    rows: tuple[TableLine, ...]
    detached_row: TableLine | None
    """A line that looks like one more row, but that a blank line separates from the table."""


def find_tables(document: str) -> Iterator[MarkdownTable]:
    """Yield the tables that a reader would see, which excludes those in code blocks and comments."""
    hidden = _find_hidden_lines(document)
    lines = [
        TableLine(number, match.start(1), match[1], _find_cell_spans(match[1]))
        for number, match in enumerate(_LINE.finditer(document), 1)
        if number not in hidden
    ]
    for start, end in pairwise([*_find_headings(lines), len(lines)]):
        heading = _drop_stray_heading_cell(dashes=lines[start + 1], heading=lines[start])
        below = lines[start + 2 : end]
        rows = tuple(_restore_empty_first_cell(heading, row) for row in takewhile(_is_row, below))
        next_line = next((line for line in below[len(rows) :] if line.text.strip()), None)
        detached_row = None
        if next_line and next_line.text.lstrip().startswith("|"):
            detached_row = next_line
        yield MarkdownTable(heading, rows, detached_row)


def rewrite_cells(document: str, edits: Iterable[tuple[TableLine, Mapping[int, str]]]) -> str:
    """Return the document with new text in some cells of some lines. A short row gets the cells that it needs."""
    parts, offset = [], 0
    for line, cells in sorted(edits, key=lambda edit: edit[0].start):
        parts += [document[offset : line.start], _replace_cells(line, cells)]
        offset = line.start + len(line.text)
    return "".join([*parts, document[offset:]])


def escape_cell(text: str, limit: int) -> str:
    """Escape text for a cell, so that it can neither end the cell nor be read as markup."""
    return _MARKUP.sub(r"\\\g<0>", one_line(text, limit).translate(_SUBSTITUTES))


def _find_hidden_lines(document: str) -> set[int]:
    """Return the numbers of the lines that are in a code block or an HTML comment."""
    if not _POSSIBLE_CODE_OR_COMMENT.search(document):
        return set()
    # Disable the rule for link definitions, which takes quadratic time. A definition cannot hide a table anyway.
    blocks = MarkdownIt("commonmark").disable(["inline", "reference"]).parse(document.lstrip("\ufeff"))
    hidden: set[int] = set()
    for block in blocks:
        is_hidden_html = block.type == "html_block" and block.content.lstrip().startswith(("<!--", "<pre"))
        if block.map and (is_hidden_html or block.type in ("fence", "code_block")):
            # The parser counts lines from 0, and this module counts them from 1.
            start, end = block.map
            hidden.update(range(start + 1, end + 1))
    return hidden


def _find_cell_spans(text: str) -> tuple[tuple[int, int], ...]:
    if "|" not in text:
        return ()
    pipes = [match.start() for match in _PIPE_TOKEN.finditer(text) if match[0] == "|"]
    if not pipes:
        return ()
    spans = [(left + 1, right) for left, right in pairwise([-1, *pipes, len(text)])]
    # Blank text before the first pipe, or after the last, is not a cell.
    margins = [(start, end) for start, end in (spans[0], spans[-1]) if _looks_blank(text[start:end])]
    return tuple(span for span in spans if span not in margins)


def _looks_blank(text: str) -> bool:
    """Return whether the text has only spaces and the invisible characters that pasting brings along."""
    return not pasted_text.INVISIBLE.sub("", strip_controls(text)).strip()


def _find_headings(lines: list[TableLine]) -> Iterator[int]:
    """Yield the index of each table's heading. A line of dashes among a table's rows does not start another table."""
    is_in_table = False
    for index, (line, below) in enumerate(pairwise(lines)):
        is_in_table = is_in_table and _is_row(line)
        if not is_in_table and line.spans and below.spans and all(map(_DASHES_CELL.fullmatch, below.cells)):
            is_in_table = True
            yield index


def _is_row(line: TableLine) -> bool:
    return bool(line.spans) and not _OTHER_BLOCK.match(line.text)


def _drop_stray_heading_cell(dashes: TableLine, heading: TableLine) -> TableLine:
    """Ignore text before a heading's first pipe, if the line of dashes below has no column for it."""
    if dashes.has_leading_pipe and not heading.has_leading_pipe and len(heading.spans) > len(dashes.spans):
        return replace(heading, spans=heading.spans[1:])
    return heading


def _restore_empty_first_cell(heading: TableLine, row: TableLine) -> TableLine:
    """In a table with no outer pipes, give a short row that begins with a pipe an empty first cell."""
    if heading.has_leading_pipe or not row.has_leading_pipe or row.text.rstrip().endswith("|"):
        return row
    if len(row.spans) >= len(heading.spans):
        return row
    first_pipe = row.spans[0][0] - 1
    return replace(row, spans=((0, first_pipe), *row.spans))


def _replace_cells(line: TableLine, cells: Mapping[int, str]) -> str:
    """Return the line with new text in these columns."""
    body = line.text.rstrip()
    has_trailing_pipe = line.spans[-1][1] < len(line.text)
    added = ""
    for column in range(len(line.spans), max(cells) + 1):
        if has_trailing_pipe:
            added += f" {cells.get(column, '')} |"
        else:
            added += f" | {cells.get(column, '')}"
    text = body + added + line.text[len(body) :]
    # Go from right to left, so that an edit does not move the cells that are still to be edited.
    for column in sorted((column for column in cells if column < len(line.spans)), reverse=True):
        start, end = line.spans[column]
        end = min(end, len(body))
        text = text[:start] + _pad_cell(text[start:end], cells[column], starts_line=start == 0) + text[end:]
    return text


def _pad_cell(old: str, new: str, starts_line: bool) -> str:
    """Pad the new text to the width of the old cell if it fits, so that the columns stay aligned."""
    if not old.strip():
        if not starts_line:
            new = f" {new}"
        return f"{new} ".ljust(len(old))
    left_padding, right_padding = old[: len(old) - len(old.lstrip())], old[len(old.rstrip()) :]
    if not right_padding:
        return left_padding + new
    return (left_padding + new).ljust(len(old) - 1) + right_padding[-1]
