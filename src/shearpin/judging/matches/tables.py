"""Reading a CSV or TSV table, which a spreadsheet may have saved."""

import csv
import io
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import islice

from shearpin.judging.matches import dates

SUFFIXES = (".csv", ".tsv")
_NUMBERS = {
    ".": re.compile(r"(?:\d{1,3}(?:[, ']\d{3})+|\d*)(?:\.\d*)?(?:[eE][-+]?\d{1,3})?"),
    ",": re.compile(r"(?:\d{1,3}(?:[. ']\d{3})+|\d*)(?:,\d*)?(?:[eE][-+]?\d{1,3})?"),
}
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?")
_CURRENCY = re.compile(r"^[$€£] ?| ?[$€£]$|(?<=^[-(])[$€£]")
_DECIMALS = {mark: re.compile(rf"\d\{mark}(?:\d\d?|\d{{4,}}+)[^\w\n]*+$", re.M) for mark in ",."}
_FIGURE = re.compile(r"[-+(]*+[$€£]?+[.,]?\d[\d\W]*+")
"""A number, date or time, in any spelling that has no letters."""
_MOST_TITLES = 10
_SAMPLE_ROWS = 1000
Row = tuple[str, ...]
"""A tuple, because the garbage collector would go through millions of lists again and again."""


@dataclass(frozen=True)
class DataTable:
    rows: list[Row]
    """Without the empty rows and columns."""
    titles: int
    """How many of the first rows are title lines above the headings."""
    is_semicolon_separated: bool

    @cached_property
    def point(self) -> str:
        """The decimal mark."""
        cells = "\n".join(cell for row in self.rows for cell in row if not dates.is_dotted(cell))
        commas, points = (len(_DECIMALS[mark].findall(cells)) for mark in ",.")
        if commas == points:
            return "," if self.is_semicolon_separated else "."
        return "," if commas > points else "."

    @cached_property
    def date_order(self) -> dates.Order | None:
        return dates.order_of(cell for row in self.rows for cell in row)

    def number(self, cell: str) -> Decimal | None:
        if _PLAIN_NUMBER.fullmatch(cell) and (self.point == "." or "." not in cell):
            return Decimal(cell)
        text = _CURRENCY.sub("", unicodedata.normalize("NFKC", cell).replace("\u2212", "-"))
        negative = "-" in (text[:1], text[-1:]) or (text[:1], text[-1:]) == ("(", ")")
        digits = text.strip("()+-")
        # A leading zero makes it a code, as in a postcode.
        if not re.match(r"(?!0\d)[.,]?\d", digits) or not _NUMBERS[self.point].fullmatch(digits):
            return None
        value = Decimal(re.sub(rf"[^\d{self.point}eE+-]", "", digits).replace(",", "."))
        return value.copy_negate() if negative else value


def parse(text: str) -> DataTable:
    # The size of the whole text has a limit already. This one only ever rises, because it is global.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    # Excel may name the separator in a first line of its own.
    if named := re.match(r'"?sep=(.)"?\n', text):
        text, mark = text[named.end() :], named[1]
    else:
        mark = max(",;\t|", key=lambda mark: _regularity(_read(text, mark, _SAMPLE_ROWS)))
    written = _read(text, mark)
    rows = _without_empty_parts(written)
    return DataTable(rows, _count_titles(written, rows), mark == ";")


def may_be_headings(rows: list[Row]) -> bool:
    """Whether the first row may hold the names of the columns, and need not be data."""
    if any(_FIGURE.fullmatch(cell) for cell in rows[0]):
        return False
    if len(rows) == 1:
        return not any(re.search(r"\d", cell) for cell in rows[0])
    # `INV-1` above `INV-2` is the first of a series.
    pairs = ((_shape(above), _shape(below)) for above, below in zip(rows[0], rows[1], strict=False))
    return not any("0" in above and above == below for above, below in pairs)


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _read(text: str, mark: str, most: int | None = None) -> list[Row]:
    """The rows as they are written, the empty ones too. With `most`, that many of those that are not blank."""
    rows = csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)
    chosen = islice(filter(None, rows), most) if most else rows
    return [tuple(map(" ".join, map(str.split, row))) for row in chosen]


def _without_empty_parts(rows: list[Row]) -> list[Row]:
    rows = list(filter(any, rows))
    width = max(map(len, rows), default=0)
    used: set[int] = set()
    for row in rows:
        used.update(column for column, cell in enumerate(row) if cell)
        if len(used) == width:
            return rows
    return [tuple(cell for column, cell in enumerate(row) if column in used) for row in rows]


def _regularity(rows: list[Row]) -> tuple[int, int]:
    """How many rows share the usual width, and that width. One column is what any wrong separator gives."""
    widths = Counter(len(row) for row in _without_empty_parts(rows) if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _count_titles(written: list[Row], rows: list[Row]) -> int:
    """How many lines stand above the headings.

    The output need not have these lines, so a row of data must never be taken for one. A title has one or
    two cells, and fewer than the headings. Since a row of data may be as sparse, one more sign is needed:
    an empty row below the titles, titles with no room for the table's columns, or words above figures.
    """
    width = max(map(len, rows), default=0)
    filled = [sum(map(bool, row)) for row in rows[: _MOST_TITLES + 1]]
    count = next((number for number, cells in enumerate(filled) if cells > 2 or cells == width), 0)
    if not count or len(rows) < count + 2 or not may_be_headings(rows[count:]):
        return 0
    # A line such as `Total,12` states a figure, which the output must have too.
    if any(_FIGURE.fullmatch(cell) for row in rows[:count] for cell in row):
        return 0
    places = list(islice((place for place, row in enumerate(written) if any(row)), count + 1))
    is_set_apart = places[-1] - places[-2] > 1
    is_narrow = all(len(written[place]) == 1 for place in places[:-1])
    return count if is_set_apart or is_narrow or _has_words_above_figures(rows[count:]) else 0


def _has_words_above_figures(rows: list[Row]) -> bool:
    """Whether some column has only figures below its first row."""
    figures, words = set(), set()
    for row in rows[1:]:
        for column, cell in enumerate(row):
            if _FIGURE.fullmatch(cell):
                figures.add(column)
            elif cell:
                words.add(column)
    return any(column < len(rows[0]) and rows[0][column] for column in figures - words)
