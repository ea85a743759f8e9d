"""Markdown tables as people type them, with the place of every cell, so that one can change and nothing else."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

from markdown_it import MarkdownIt

from shearpin.core.text import one_line

CODE_SPAN = r"(?<![`\\])(?P<ticks>`++)(?P<code>(?>(?:[^`]|(?!(?P=ticks)(?!`))`++){1,8000}))(?P=ticks)"
# A stray backtick must not pair with one in a later cell, so a span stands clear of the words around it.
_PIPE_OR_NOT = re.compile(rf"\\\||(?<!\w){CODE_SPAN}(?=[.,;:)*]*+(?:[\s|<]|$))|\|")
_LINE = re.compile(r"\ufeff*+([^\r\n]*+)(?:\r\n?|\n|\Z)")
_RULE = re.compile(r"[:\s]*+[-\u2013\u2014]++[:\s]*+")
_OTHER_BLOCK = re.compile(r"\s*+(?:(?:#{1,6}|[-*+]|\d++[.)])\s++[^|\s]|>)")
_MAY_HIDE = re.compile(r"```|~~~|<!--|<pre|(?<![^\r\n\ufeff])[^|\r\na-zA-Z]{0,40}?(?:    |\t)")
_ACTIVE = re.compile(r"[*\[\]~|$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)
_SUBSTITUTES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\\": "&#92;", "`": "'"})


@dataclass(frozen=True)
class TableLine:
    number: int
    start: int
    """Its offset in the document."""
    text: str
    spans: tuple[tuple[int, int], ...]
    """Of each cell in `text`, padding included."""

    def cell(self, column: int | None) -> str:
        """Empty where the row is short, or the table has no such column."""
        if column is None or column >= len(self.spans):
            return ""
        return self.text[slice(*self.spans[column])].strip()

    @property
    def cells(self) -> list[str]:
        return [self.cell(column) for column in range(len(self.spans))]


@dataclass(frozen=True)
class MarkdownTable:
    heading: TableLine
    rows: tuple[TableLine, ...]
    adrift: TableLine | None
    """What looks like one more row, but which a blank line cuts off."""


def tables(document: str) -> Iterator[MarkdownTable]:
    """Those that a reader would see: not the ones in code blocks or comments."""
    hidden = _hidden(document)
    lines = [
        TableLine(number, found.start(1), found[1], _spans(found[1]))
        for number, found in enumerate(_LINE.finditer(document), 1)
        if number not in hidden
    ]
    for start, end in pairwise([*_starts(lines), len(lines)]):
        below = lines[start + 2 : end]
        size = next((n for n, line in enumerate(below) if not _is_row(line)), len(below))
        after = next((line for line in below[size:] if line.text.strip()), None)
        adrift = after if after and after.text.lstrip().startswith("|") else None
        heading = _over(lines[start + 1], lines[start])
        yield MarkdownTable(heading, tuple(_under(heading, row) for row in below[:size]), adrift)


def rewritten(document: str, edits: Iterable[tuple[TableLine, Mapping[int, str]]]) -> str:
    """The document with new text in some cells of some lines. A short row gets the cells that it needs."""
    parts, at = [], 0
    for line, cells in sorted(edits, key=lambda edit: edit[0].start):
        parts += [document[at : line.start], _with_cells(line, cells)]
        at = line.start + len(line.text)
    return "".join([*parts, document[at:]])


def inert(text: str, limit: int) -> str:
    """Text for a cell, which can neither end it nor be taken for markup."""
    return _ACTIVE.sub(r"\\\g<0>", one_line(text, limit).translate(_SUBSTITUTES))


def _hidden(document: str) -> set[int]:
    if not _MAY_HIDE.search(document):
        return set()
    # The rule for link definitions takes quadratic time, and a definition hides nothing.
    blocks = MarkdownIt("commonmark").disable(["inline", "reference"]).parse(document.lstrip("\ufeff"))
    return {
        number + 1
        for block in blocks
        if block.type in ("fence", "code_block")
        or (block.type == "html_block" and block.content.lstrip().startswith(("<!--", "<pre")))
        for number in range(*block.map or (0, 0))
    }


def _spans(text: str) -> tuple[tuple[int, int], ...]:
    pipes = [found.start() for found in _PIPE_OR_NOT.finditer(text) if found[0] == "|"] if "|" in text else []
    if not pipes:
        return ()
    spans = [(left + 1, right) for left, right in pairwise([-1, *pipes, len(text)])]
    outer = [span for span in (spans[0], spans[-1]) if not text[slice(*span)].strip()]
    return tuple(span for span in spans if span not in outer)


def _starts(lines: list[TableLine]) -> Iterator[int]:
    """Where the headings are. A line of dashes among a table's rows starts no other."""
    inside = False
    for at, (line, below) in enumerate(pairwise(lines)):
        inside = inside and _is_row(line)
        if not inside and line.spans and below.spans and all(map(_RULE.fullmatch, below.cells)):
            inside = True
            yield at


def _is_row(line: TableLine) -> bool:
    return bool(line.spans) and not _OTHER_BLOCK.match(line.text)


def _over(rule: TableLine, heading: TableLine) -> TableLine:
    """Whatever stands before a heading's first pipe is no column, if the rule below has none for it."""
    stray = rule.spans[0][0] and not heading.spans[0][0] and len(heading.spans) > len(rule.spans)
    return replace(heading, spans=heading.spans[1:]) if stray else heading


def _under(heading: TableLine, row: TableLine) -> TableLine:
    """In a table with no outer pipes, a row that begins with one may have an empty first cell."""
    first = row.spans[0][0]
    if heading.spans[0][0] or not first or row.text.rstrip().endswith("|"):
        return row
    if len(row.spans) >= len(heading.spans):
        return row
    return replace(row, spans=((0, first - 1), *row.spans))


def _with_cells(line: TableLine, cells: Mapping[int, str]) -> str:
    text, body = line.text, line.text.rstrip()
    if added := [cells.get(column, "") for column in range(len(line.spans), max(cells) + 1)]:
        closed = line.spans[-1][1] < len(text)
        more = "".join(f" {cell} |" if closed else f" | {cell}" for cell in added)
        text = body + more + text[len(body) :]
    for column in sorted((column for column in cells if column < len(line.spans)), reverse=True):
        start, end = line.spans[column]
        end = min(end, len(body))
        text = text[:start] + _padded(text[start:end], cells[column], first=not start) + text[end:]
    return text


def _padded(old: str, new: str, first: bool) -> str:
    """As wide as the old cell if it fits, so that the columns stay in line."""
    if not old.strip():
        return f"{'' if first else ' '}{new} ".ljust(len(old))
    before, after = old[: len(old) - len(old.lstrip())], old[len(old.rstrip()) :]
    return (before + new).ljust(len(old) - 1) + after[-1] if after else before + new
