"""What the rows of a queue document say."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from shearpin.core import pasted_text
from shearpin.core.errors import UsageError
from shearpin.core.text import one_line, plain
from shearpin.queue.markdown_table import CODE_SPAN, MarkdownTable, TableLine, rewritten, tables

TODO, RUNNING, AWAITING, NEEDS_HUMAN = "todo", "running", "awaiting verification", "needs human"
CLOSED = ("done", "rejected")
_STATES = (TODO, RUNNING, AWAITING, NEEDS_HUMAN, *CLOSED)
_COLUMNS = ("problem", "check", "state", "result")
_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
_NOTHING = re.compile(r"[-:\u2013\u2014\s]*|n/a|none", re.IGNORECASE)


class RowText(NamedTuple):
    """The cells that people write. They are what a row is known by, wherever it moves."""

    problem: str
    check: str

    @property
    def goal(self) -> str:
        problem = _BREAK.sub("\n", self.problem).replace("\\|", "|").replace("&nbsp;", " ")
        return pasted_text.SPECIAL_SPACE.sub(" ", plain(problem)).strip()

    def commands(self) -> list[str]:
        """One for each code span, or the whole cell if it has none."""
        cell = _as_it_looks(self.check).replace("\\|", "|")
        if "`" not in cell:
            cell = cell.replace("&nbsp;", " ").strip()
        spans = [found["code"].strip() for found in re.finditer(CODE_SPAN, cell)]
        around = _BREAK.sub("", re.sub(CODE_SPAN, "", cell)).replace("&nbsp;", " ")
        if "`" in cell and not re.fullmatch(r"(?>(?:[\s,;.*]|&&|and)*)", around):
            raise UsageError("its Check mixes words and code; put just the command there, in backticks")
        return [command for command in spans or [cell] if not _NOTHING.fullmatch(command)]


def _as_it_looks(cell: str) -> str:
    """With plain spaces, and without the invisible characters that come with text pasted from a web page."""
    return pasted_text.SPECIAL_SPACE.sub(" ", pasted_text.INVISIBLE.sub("", plain(cell))).strip()


@dataclass(frozen=True)
class QueueRow:
    line: TableLine
    columns: Mapping[str, int]
    wording: RowText
    state: str
    """In lower case and without markup; `todo` for an empty cell."""
    result: str


@dataclass(frozen=True)
class QueueTable:
    """A queue document."""

    text: str
    rows: list[QueueRow]
    remarks: list[str]
    """About the lines that may be meant as open rows, and are not taken for such."""

    def written(self, changes: Iterable[tuple[QueueRow, str, str]]) -> str:
        """The text with these rows' State and Result."""
        edits = [(row.line, cells) for row, *values in changes if (cells := _cells(row, *values))]
        return rewritten(self.text, edits)


def read(text: str, name: str) -> QueueTable:
    """Every table with a Problem and a State column is part of the queue."""
    headed = [(table, _columns(table.heading)) for table in tables(text)]
    queues = [(table, columns) for table, columns in headed if {"problem", "state"} <= columns.keys()]
    if not queues:
        if nearly := next((table for table, columns in headed if "problem" in columns), None):
            raise UsageError(f"{name}:{nearly.heading.number}: this table has no State column; add one")
        raise UsageError(
            f"{name} has no queue; it needs a table that begins `| Problem | Check | State | Result |`, "
            "with `| --- | --- | --- | --- |` below that"
        )
    found = [each for table, columns in queues for each in _rows(table, columns)]
    rows = [each for each in found if isinstance(each, QueueRow)]
    return QueueTable(text, rows, [f"{name}:{each}" for each in found if isinstance(each, str)])


def _columns(heading: TableLine) -> dict[str, int]:
    names = [_word(cell.partition("(")[0]) for cell in heading.cells]
    return {name: names.index(name) for name in _COLUMNS if name in names}


def _spaced(cell: str) -> str:
    return _as_it_looks(cell.replace("&nbsp;", " "))


def _word(cell: str) -> str:
    word = " ".join(re.findall(r"[^\W_]+", re.sub(r"</?\w+>", "", _spaced(cell)))).casefold()
    return TODO if word == "to do" else word


def _rows(table: MarkdownTable, columns: Mapping[str, int]) -> Iterator[QueueRow | str]:
    for line in table.rows:
        problem, check, state, result = (line.cell(columns.get(name)) for name in _COLUMNS)
        # A tick or another symbol is somebody's word on the row, so it is not an empty cell.
        word = _word(state) or (TODO if re.fullmatch(r"[-\u2013\u2014\s]*", _spaced(state)) else state)
        surplus = line.cells[len(table.heading.spans) :]
        if _NOTHING.fullmatch(_spaced(problem)):
            continue
        if surplus and not (state and word in _STATES) and (state or result or any(surplus)):
            yield f"{line.number}: this row has more cells than the table has columns; write a pipe as \\|"
            continue
        if word not in _STATES:
            yield f"{line.number}: this row is left alone, because its State is {one_line(state, 40)!r}"
        yield QueueRow(line, columns, RowText(problem, check), word, result)
    if table.adrift:
        yield f"{table.adrift.number}: this is no part of the table, because of the gap above it"


def _cells(row: QueueRow, state: str, result: str) -> dict[int, str]:
    changed = {"state": state} if state != row.state else {}
    changed |= {"result": result} if result != row.result else {}
    return {row.columns[name]: text for name, text in changed.items() if name in row.columns}
