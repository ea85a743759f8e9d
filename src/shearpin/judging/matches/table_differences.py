"""Comparing a command's table with a reference table, row by row and cell by cell."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import zip_longest

from shearpin.judging.matches import dates
from shearpin.judging.matches.difference import Difference, UnclearReference, unequal_texts
from shearpin.judging.matches.tables import DataTable, Row, may_be_headings

_TRUTH_VALUES = ("true", "false")


def differences(wanted: DataTable, got: DataTable, within: Decimal) -> Iterator[Difference]:
    """Raises `UnclearReference` when the answer depends on what a spreadsheet has lost."""
    expected, printed = _below_titles(wanted, got)
    order = _column_order(expected, printed)
    headings = expected[0] if order else ()
    for number, (left, right) in enumerate(zip_longest(expected, printed), 1):
        if right is None:
            yield Difference(f"row {number}", f"is missing: expected {_shown(left)}", _filled(left))
        elif left is None:
            yield Difference(f"row {number}", f"is one too many: got {_shown(right)}", _filled(right))
        elif number == 1 and order:
            yield from _unmatched_columns(left, right, order)
        else:
            for column, one, other in _cell_pairs(left, right, order):
                if one != other and not _agree(one, other, wanted, got, within):
                    name = headings[column][:80] if column < len(headings) else ""
                    yield Difference(
                        f"row {number}, {name or f'column {column + 1}'}", unequal_texts(one, other)
                    )


def _below_titles(wanted: DataTable, got: DataTable) -> tuple[list[Row], list[Row]]:
    """The output may leave the reference's title lines out, or have the very same ones."""
    titles = wanted.rows[: wanted.titles]
    repeats_titles = list(map(_words, got.rows[: len(titles)])) == list(map(_words, titles))
    return wanted.rows[len(titles) :], got.rows[len(titles) if repeats_titles else 0 :]


def _words(row: Row) -> list[str]:
    return list(filter(None, row))


def _column_order(expected: list[Row], printed: list[Row]) -> dict[int, int]:
    """For each column of the output, its place in the reference, if both start with headings.

    A column that the reference lacks gets a place beyond its last.
    """
    if not printed or not may_be_headings(expected):
        return {}
    wanted, got = _keys(expected[0]), _keys(printed[0])
    places = {key: column for column, key in enumerate(wanted)}
    is_unique = len(places) == len(wanted) and len(set(got)) == len(got)
    # Where a heading is only misspelt, comparing by position says more than a missing and a surplus column.
    if not is_unique or not (set(got) <= set(wanted) or set(wanted) <= set(got)):
        return {}
    return {column: places.setdefault(key, len(places)) for column, key in enumerate(got)}


def _unmatched_columns(expected: Row, printed: Row, order: dict[int, int]) -> Iterator[Difference]:
    matched = set(order.values())
    for column, heading in enumerate(expected):
        if column not in matched:
            yield Difference(f"column {heading[:80]!r}", "is missing")
    for column, place in order.items():
        if place >= len(expected):
            yield Difference(f"column {printed[column][:80]!r}", "is not in the reference")


def _keys(row: Row) -> list[str]:
    return [re.sub(r"[\s_-]", "", cell.casefold()) for cell in row]


def _cell_pairs(left: Row, right: Row, order: dict[int, int]) -> Iterator[tuple[int, str, str]]:
    """Each column of the reference, with its expected and its printed cell."""
    # A cell beyond the headings goes beyond the reference's columns too.
    beyond = len(left) if order else 0
    printed = {order.get(column, beyond + column): cell for column, cell in enumerate(right)}
    for column, cell in enumerate(left):
        yield column, cell, printed.pop(column, "")
    for column, cell in printed.items():
        yield column, "", cell


def _agree(one: str, other: str, wanted: DataTable, got: DataTable, within: Decimal) -> bool:
    """Whether two cells that are spelt differently have the same value."""
    if not one or not other:
        return False
    if one.lower() in _TRUTH_VALUES:
        return one.lower() == other.lower()
    expected, printed = wanted.number(one), got.number(other)
    if expected is not None and printed is not None:
        currencies = set(re.findall("[$€£]", one + other))
        return len(currencies) < 2 and abs(expected - printed) <= within
    return _same_date(one, other, wanted, got)


def _same_date(one: str, other: str, wanted: DataTable, got: DataTable) -> bool:
    printed = dates.meanings(other, got.date_order or wanted.date_order)
    if not printed:
        return False
    expected = dates.meanings(one, wanted.date_order)
    if len(printed) > 1:
        # Neither table shows its order, so 1/2/2024 agrees with 01/02/2024 and with nothing else.
        return expected == printed and dates.meanings(one, "day first") == dates.meanings(other, "day first")
    (moment,) = printed
    if len(expected) > 1 and moment in expected:
        days = " or ".join(sorted(str(each.day) for each in expected))
        raise UnclearReference(f"its date {one} may mean {days}")
    if one == str(moment.serial_number):
        raise UnclearReference(
            f"it has {one} where the output has {other}, as a spreadsheet stores that date"
        )
    return expected == printed


def _filled(row: Row) -> int:
    return len(_words(row))


def _shown(row: Row) -> str:
    return repr(", ".join(row[:40])[:120])
