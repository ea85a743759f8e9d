"""This module reads a CSV or TSV table, which a spreadsheet may have saved."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import chain, islice

from shearpin.core.regex import compile_lazily
from shearpin.judging.matches import dates

SUFFIXES = (".csv", ".tsv")
_NUMBER_BY_DECIMAL_MARK = {
    ".": compile_lazily(r"(?:\d{1,3}(?:[, ']\d{3})+|\d*)(?:\.\d*)?(?:[eE][-+]?\d{1,3})?"),
    ",": compile_lazily(r"(?:\d{1,3}(?:[. ']\d{3})+|\d*)(?:,\d*)?(?:[eE][-+]?\d{1,3})?"),
}
"""Patterns for a number that may have thousands separators: `1,234.5` or `1.234,5`."""
# This matches `-12.50` or `0`, but not a code with a leading zero such as `007`.
_PLAIN_NUMBER = compile_lazily(r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?")
_CURRENCY = compile_lazily(r"^[$€£] ?| ?[$€£]$|(?<=^[-(])[$€£]")
"""Matches a currency sign at either end of a cell, or after the opening of `-$5` or `($5)`."""
_FRACTION_BY_DECIMAL_MARK = {
    mark: compile_lazily(rf"\d\{mark}(?:\d\d?|\d{{4,}}+)[^\w\n]*+$", re.M) for mark in ",."
}
"""Patterns for a fraction at the end of a cell. Exactly three digits do not match, because they may be thousands."""
_FIGURE = compile_lazily(r"[-+(]*+[$€£]?+[.,]?\d[\d\W]*+")
"""Matches a figure: a number, date or time, in any format that has no letters."""
_MAX_TITLES = 10
_SAMPLE_ROWS = 1000
Row = tuple[str, ...]
"""A row is a tuple, because the garbage collector soon stops scanning tuples of strings, but not lists."""


@dataclass(frozen=True)
class DataTable:
    rows: list[Row]
    """The table without its empty rows and columns."""
    title_count: int
    """How many of the first rows are title lines above the headings."""
    is_semicolon_separated: bool

    @cached_property
    def decimal_mark(self) -> str:
        """The mark that more cells use before a fraction. On a tie, a table separated by semicolons uses the comma."""
        cells = "\n".join(cell for cell in chain.from_iterable(self.rows) if not dates.is_dotted(cell))
        commas, points = (len(_FRACTION_BY_DECIMAL_MARK[mark].findall(cells)) for mark in ",.")
        if commas > points or (commas == points and self.is_semicolon_separated):
            return ","
        return "."

    @cached_property
    def date_order(self) -> dates.Order | None:
        return dates.detect_order(cell for row in self.rows for cell in row)

    def parse_number(self, cell: str) -> Decimal | None:
        if _PLAIN_NUMBER.fullmatch(cell) and (self.decimal_mark == "." or "." not in cell):
            return Decimal(cell)
        # NFKC turns special spaces and full-width digits into plain ones. U+2212 is the typographic minus sign.
        text = _CURRENCY.sub("", unicodedata.normalize("NFKC", cell).replace("\u2212", "-"))
        # Accountants write a negative number as `-5`, `5-` or `(5)`.
        is_negative = "-" in (text[:1], text[-1:]) or (text[:1], text[-1:]) == ("(", ")")
        digits = text.strip("()+-")
        # Do not read a cell with a leading zero as a number, because it is a code such as a postcode.
        if not re.match(r"(?!0\d)[.,]?\d", digits) or not _NUMBER_BY_DECIMAL_MARK[
            self.decimal_mark
        ].fullmatch(digits):
            return None
        value = Decimal(re.sub(rf"[^\d{self.decimal_mark}eE+-]", "", digits).replace(",", "."))
        return value.copy_negate() if is_negative else value


def parse(text: str) -> DataTable:
    # Lift csv's limit on a field, since the whole text has a limit already. That setting is global, so never lower it.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    # Excel may name the separator in a first line of its own.
    if declaration := re.match(r'"?sep=(.)"?\n', text):
        text, separator = text[declaration.end() :], declaration[1]
    else:
        separator = max(
            ",;\t|", key=lambda separator: _score_regularity(_read_rows(text, separator, _SAMPLE_ROWS))
        )
    raw_rows = _read_rows(text, separator)
    rows = _drop_empty_rows_and_columns(raw_rows)
    return DataTable(rows, _count_titles(raw_rows, rows), separator == ";")


def may_be_headings(rows: list[Row]) -> bool:
    """Return whether the first row may hold the names of the columns, as opposed to data."""
    if any(_FIGURE.fullmatch(cell) for cell in rows[0]):
        return False
    if len(rows) == 1:
        return not any(re.search(r"\d", cell) for cell in rows[0])
    # The row is data if a cell differs from the cell below it only in its digits, as `INV-1` does from `INV-2`.
    pairs = (
        (_mask_digits(above), _mask_digits(below)) for above, below in zip(rows[0], rows[1], strict=False)
    )
    return not any("0" in above and above == below for above, below in pairs)


def _mask_digits(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _read_rows(text: str, separator: str, limit: int | None = None) -> list[Row]:
    """Return all the rows, including empty ones. With a `limit`, return only that many rows, and skip blank lines."""
    rows: Iterable[list[str]] = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    if limit:
        rows = islice(filter(None, rows), limit)
    # Collapse the white space in each cell.
    return [tuple(map(" ".join, map(str.split, row))) for row in rows]


def _drop_empty_rows_and_columns(rows: list[Row]) -> list[Row]:
    rows = list(filter(any, rows))
    width = max(map(len, rows), default=0)
    used: set[int] = set()
    for row in rows:
        used.update(column for column, cell in enumerate(row) if cell)
        if len(used) == width:
            return rows
    return [tuple(cell for column, cell in enumerate(row) if column in used) for row in rows]


def _score_regularity(rows: list[Row]) -> tuple[int, int]:
    """Return how many rows have the most common width, and that width.

    Rows of one cell do not count, because any wrong separator gives such rows.
    """
    widths = Counter(len(row) for row in _drop_empty_rows_and_columns(rows) if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _count_titles(raw_rows: list[Row], rows: list[Row]) -> int:
    """Count the title lines above the headings. `raw_rows` still has the empty rows and columns, and `rows` does not.

    The output need not have the titles, so a row of data must never be mistaken for a title. A title has one or
    two cells, and fewer than the headings. A row of data may be as sparse, so one more sign is needed: an empty
    row below the titles, titles that have no separators at all, or a heading above a column of figures.
    """
    width = max(map(len, rows), default=0)
    filled_counts = [sum(map(bool, row)) for row in rows[: _MAX_TITLES + 1]]
    # The headings would be the first row that has more than two cells, or fills the table's width.
    count = next((number for number, cells in enumerate(filled_counts) if cells > 2 or cells == width), 0)
    if not count or len(rows) < count + 2 or not may_be_headings(rows[count:]):
        return 0
    # A line such as `Total,12` is not a title, because the output must have its figure too.
    if any(_FIGURE.fullmatch(cell) for row in rows[:count] for cell in row):
        return 0
    row_indexes = list(islice((index for index, row in enumerate(raw_rows) if any(row)), count + 1))
    is_set_apart = row_indexes[-1] - row_indexes[-2] > 1
    is_narrow = all(len(raw_rows[index]) == 1 for index in row_indexes[:-1])
    if is_set_apart or is_narrow or _has_words_above_figures(rows[count:]):
        return count
    return 0


def _has_words_above_figures(rows: list[Row]) -> bool:
    """Return whether some column has only figures below its first row."""
    figures, words = set(), set()
    for row in rows[1:]:
        for column, cell in enumerate(row):
            if _FIGURE.fullmatch(cell):
                figures.add(column)
            elif cell:
                words.add(column)
    return any(column < len(rows[0]) and rows[0][column] for column in figures - words)
