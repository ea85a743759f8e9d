"""Comparing two tables, one of which a spreadsheet may have saved."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import zip_longest

SUFFIXES = (".csv", ".tsv")
_NUMBERS = {
    ".": re.compile(r"(?:\d{1,3}(?:[, ']\d{3})+|\d*)(?:\.\d*)?(?:[eE][-+]?\d{1,3})?"),
    ",": re.compile(r"(?:\d{1,3}(?:[. ']\d{3})+|\d*)(?:,\d*)?(?:[eE][-+]?\d{1,3})?"),
}


@dataclass(frozen=True)
class Table:
    rows: list[list[str]]
    point: str
    """Its decimal mark."""

    def number(self, cell: str) -> Decimal | None:
        text = re.sub(
            r"^[$€£] ?| ?[$€£]$|(?<=^[-(])[$€£]",
            "",
            unicodedata.normalize("NFKC", cell).replace("\u2212", "-"),
        )
        negative = "-" in (text[:1], text[-1:]) or (text[:1], text[-1:]) == ("(", ")")
        digits = text.strip("()+-")
        # A leading zero makes it a code, as in a postcode.
        if not re.match(r"(?!0\d)[.,]?\d", digits) or not _NUMBERS[self.point].fullmatch(digits):
            return None
        value = Decimal(re.sub(rf"[^\d{self.point}eE+-]", "", digits).replace(",", "."))
        return -value if negative else value


def parse(text: str) -> Table:
    # Excel may name the separator in a first line of its own.
    named = re.match(r'"?sep=(.)"?\n', text)
    text = text[named.end() :] if named else text
    options = [(mark, _rows(text, mark)) for mark in (named[1] if named else ",;\t|")]
    mark, rows = max(options, key=lambda option: _regularity(option[1]))
    cells = [cell for row in rows for cell in row]
    commas, points = (
        sum(bool(re.search(rf"\d{re.escape(m)}(\d\d?|\d{{4,}})\W*$", c)) for c in cells) for m in ",."
    )
    return Table(rows, "," if commas > points or (commas == points and mark == ";") else ".")


def differences(wanted: Table, got: Table, within: Decimal) -> Iterator[tuple[str, str]]:
    expected, printed = _from_header(wanted.rows, got.rows), got.rows
    headings = expected[0] if expected else []
    order = _order(headings, printed[0] if printed else [])
    for number, (left, right) in enumerate(zip_longest(expected, printed, fillvalue=list[str]()), 1):
        right = [right[n] if n < len(right) else "" for n in order] + right[len(order) :] if order else right
        for column, (one, other) in enumerate(zip_longest(left, right, fillvalue="")):
            a, b = wanted.number(one), got.number(other)
            same = (
                one == other
                or (number == 1 and bool(order))
                or (a is not None and b is not None and abs(a - b) <= within)
            )
            if not same:
                name = headings[column] if order and column < len(headings) else f"column {column + 1}"
                yield f"row {number}, {name}", f"expected {one[:80]!r}, got {other[:80]!r}"


def _rows(text: str, mark: str) -> list[list[str]]:
    rows = [
        [" ".join(cell.split()) for cell in row]
        for row in csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)
    ]
    rows = [row for row in rows if any(row)]
    used = sorted({column for row in rows for column, cell in enumerate(row) if cell})
    return [[row[column] for column in used if column < len(row)] for row in rows]


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows share the usual width, and that width. One column is what any wrong separator gives."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _keys(row: list[str]) -> list[str]:
    return [re.sub(r"[\s_-]", "", cell.casefold()) for cell in row]


def _from_header(rows: list[list[str]], printed: list[list[str]]) -> list[list[str]]:
    """Without the title lines above the row that the output starts with."""
    start = next((n for n, row in enumerate(rows[:10]) if printed and _order(row, printed[0])), 0)
    return (
        rows[start:]
        if all(
            (sum(map(bool, row)) <= 2 and not row[-1][-1:].isdigit()) or sum(map(bool, row)) == 1
            for row in rows[:start]
        )
        else rows
    )


def _order(headings: list[str], printed: list[str]) -> list[int]:
    """Where each of the reference's columns is in the output, if both start with the same headings."""
    wanted, got = _keys(headings), _keys(printed)
    if (
        sorted(wanted) != sorted(got)
        or len(set(wanted)) < len(wanted)
        or any(re.match(r"[\d.,$€£]+$", key) for key in wanted)
    ):
        return []
    return [got.index(key) for key in wanted]
