"""This module reads the rows of a queue from its Markdown document."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from shearpin.core import pasted_text
from shearpin.core.errors import UsageError
from shearpin.core.text import one_line, strip_controls
from shearpin.queue.markdown_table import CODE_SPAN, MarkdownTable, TableLine, find_tables, rewrite_cells

TODO, RUNNING, AWAITING, NEEDS_HUMAN = "todo", "running", "awaiting verification", "needs human"
CLOSED_STATES = ("done", "rejected")
_STATES = (TODO, RUNNING, AWAITING, NEEDS_HUMAN, *CLOSED_STATES)
_COLUMNS = ("problem", "check", "state", "result")
_LINE_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"[-:\u2013\u2014\s]*|n/a|none", re.IGNORECASE)
"""A cell that counts as empty: blank, only dashes, `n/a` or `none`."""


class RowText(NamedTuple):
    """The two cells that people write. They identify a row, wherever it moves."""

    problem: str
    check: str

    @property
    def goal(self) -> str:
        problem = _LINE_BREAK.sub("\n", self.problem).replace("\\|", "|").replace("&nbsp;", " ")
        return pasted_text.SPECIAL_SPACE.sub(" ", strip_controls(problem)).strip()

    def parse_commands(self) -> list[str]:
        """Return the commands in the Check cell: one for each code span, or the whole cell if it has no code span."""
        cell = _clean_pasted_text(self.check).replace("\\|", "|")
        if "`" not in cell:
            cell = cell.replace("&nbsp;", " ").strip()
        spans = [match["code"].strip() for match in re.finditer(CODE_SPAN, cell)]
        text_between = _LINE_BREAK.sub("", re.sub(CODE_SPAN, "", cell)).replace("&nbsp;", " ")
        # Between code spans, allow only punctuation, `&&` and `and`.
        if "`" in cell and not re.fullmatch(r"(?>(?:[\s,;.*]|&&|and)*)", text_between):
            raise UsageError("its Check mixes words and code; put just the command there, in backticks")
        return [command for command in spans or [cell] if not _PLACEHOLDER.fullmatch(command)]


def _clean_pasted_text(cell: str) -> str:
    """Make all spaces plain, and remove the invisible characters that come with text pasted from a web page."""
    return pasted_text.SPECIAL_SPACE.sub(" ", pasted_text.INVISIBLE.sub("", strip_controls(cell))).strip()


@dataclass(frozen=True)
class QueueRow:
    line: TableLine
    columns: Mapping[str, int]
    """The index of each of the columns `problem`, `check`, `state` and `result` that the row's table has."""
    wording: RowText
    state: str
    """The State in lower case and without markup. An empty cell means `todo`."""
    result: str


@dataclass(frozen=True)
class QueueTable:
    """A parsed queue document. It has the rows of all of the document's queue tables."""

    text: str
    rows: list[QueueRow]
    remarks: list[str]
    """Warnings about lines that may be meant as open rows, but are not treated as such."""

    def render_with(self, changes: Iterable[tuple[QueueRow, str, str]]) -> str:
        """Return the document with a new State and Result in each of these rows."""
        edits = []
        for row, state, result in changes:
            if cells := _find_changed_cells(row, state, result):
                edits.append((row.line, cells))
        return rewrite_cells(self.text, edits)


def parse_queue(text: str, name: str) -> QueueTable:
    """Parse the document of the file `name`. Every table with a Problem and a State column is part of the queue."""
    tables = [(table, _find_columns(table.heading)) for table in find_tables(text)]
    problem_tables = [(table, columns) for table, columns in tables if "problem" in columns]
    if not problem_tables:
        raise UsageError(
            f"{name} has no queue; it needs a table that begins `| Problem | Check | State | Result |`, "
            "with `| --- | --- | --- | --- |` below that"
        )
    queue_tables = [(table, columns) for table, columns in problem_tables if "state" in columns]
    if not queue_tables:
        table, _ = problem_tables[0]
        raise UsageError(f"{name}:{table.heading.number}: this table has no State column; add one")
    rows, remarks = [], []
    for table, columns in queue_tables:
        table_rows, table_remarks = _parse_rows(table, columns)
        rows += table_rows
        remarks += [f"{name}:{remark}" for remark in table_remarks]
    return QueueTable(text, rows, remarks)


def _find_columns(heading: TableLine) -> dict[str, int]:
    # Ignore a remark in brackets, as in `State (todo, done)`.
    names = [_normalise_words(cell.partition("(")[0]) for cell in heading.cells]
    return {name: names.index(name) for name in _COLUMNS if name in names}


def _clean_cell(cell: str) -> str:
    return _clean_pasted_text(cell.replace("&nbsp;", " "))


def _normalise_words(cell: str) -> str:
    """Return only the words of a cell, in lower case and without markup."""
    without_tags = re.sub(r"</?\w+>", "", _clean_cell(cell))
    words = " ".join(re.findall(r"[^\W_]+", without_tags)).casefold()
    if words == "to do":
        return TODO
    return words


def _parse_state(cell: str) -> str:
    if words := _normalise_words(cell):
        return words
    if re.fullmatch(r"[-\u2013\u2014\s]*", _clean_cell(cell)):
        return TODO
    # The cell has only a symbol, such as a check mark. Return it as an unknown state, so that the row is left alone.
    return cell


def _parse_rows(table: MarkdownTable, columns: Mapping[str, int]) -> tuple[list[QueueRow], list[str]]:
    """Return a table's rows, and the warnings about its lines. Each warning starts with a line number."""
    rows, remarks = [], []
    for line in table.rows:
        problem, check, state_cell, result = (line.get_cell(columns.get(name)) for name in _COLUMNS)
        if _PLACEHOLDER.fullmatch(_clean_cell(problem)):
            continue
        state = _parse_state(state_cell)
        # Skip a row with extra cells, because an unescaped pipe has probably shifted its columns. A known
        # State in the right column shows that they have not shifted.
        extra_cells = line.cells[len(table.heading.spans) :]
        has_known_state = bool(state_cell) and state in _STATES
        has_text_that_may_have_shifted = state_cell or result or any(extra_cells)
        if extra_cells and not has_known_state and has_text_that_may_have_shifted:
            remarks.append(
                f"{line.number}: this row has more cells than the table has columns; write a pipe as \\|"
            )
            continue
        if state not in _STATES:
            remarks.append(
                f"{line.number}: this row is left alone, because its State is {one_line(state_cell, 40)!r}"
            )
        rows.append(QueueRow(line, columns, RowText(problem, check), state, result))
    if table.detached_row:
        remarks.append(
            f"{table.detached_row.number}: this is no part of the table, because of the gap above it"
        )
    return rows, remarks


def _find_changed_cells(row: QueueRow, state: str, result: str) -> dict[int, str]:
    cells = {}
    if state != row.state:
        cells[row.columns["state"]] = state
    if result != row.result and "result" in row.columns:
        cells[row.columns["result"]] = result
    return cells
