"""This module compares a command's table with a reference table, row by row and cell by cell."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import zip_longest

from shearpin.judging.matches import dates
from shearpin.judging.matches.difference import (
    QUOTED_LINE_LENGTH,
    QUOTED_VALUE_LENGTH,
    Difference,
    UnclearReference,
    describe_unequal_texts,
)
from shearpin.judging.matches.tables import DataTable, Row, may_be_headings

_QUOTED_CELL_COUNT = 40
_TRUTH_VALUES = ("true", "false")


def compare_tables(reference: DataTable, output: DataTable, tolerance: Decimal) -> Iterator[Difference]:
    """Yield the differences.

    Raise `UnclearReference` if a date in the reference is ambiguous, or is a serial number: the count of days that
    a spreadsheet stores for a date.
    """
    expected, printed = _drop_titles(reference, output)
    column_map = _match_columns(expected, printed)
    headings = expected[0] if column_map else ()
    for number, (expected_row, printed_row) in enumerate(zip_longest(expected, printed), 1):
        if printed_row is None:
            message = f"is missing: expected {_format_row(expected_row)}"
            yield Difference(f"row {number}", message, _count_filled_cells(expected_row))
        elif expected_row is None:
            message = f"is one too many: got {_format_row(printed_row)}"
            yield Difference(f"row {number}", message, _count_filled_cells(printed_row))
        elif number == 1 and column_map:
            yield from _report_unmatched_columns(expected_row, printed_row, column_map)
        else:
            for column, expected_cell, printed_cell in _pair_cells(expected_row, printed_row, column_map):
                if expected_cell == printed_cell:
                    continue
                if not _is_same_value(expected_cell, printed_cell, reference, output, tolerance):
                    location = f"row {number}, {_name_column(headings, column)}"
                    yield Difference(location, describe_unequal_texts(expected_cell, printed_cell))


def _name_column(headings: Row, column: int) -> str:
    if column < len(headings) and headings[column]:
        return headings[column][:QUOTED_VALUE_LENGTH]
    return f"column {column + 1}"


def _drop_titles(reference: DataTable, output: DataTable) -> tuple[list[Row], list[Row]]:
    """Return both tables' rows below the reference's title lines.

    The output may omit the titles, or repeat them exactly.
    """
    count = reference.title_count
    titles = [_list_filled_cells(row) for row in reference.rows[:count]]
    if titles == [_list_filled_cells(row) for row in output.rows[:count]]:
        return reference.rows[count:], output.rows[count:]
    return reference.rows[count:], output.rows


def _list_filled_cells(row: Row) -> list[str]:
    return list(filter(None, row))


def _match_columns(expected: list[Row], printed: list[Row]) -> dict[int, int]:
    """Map the index of each output column to its index in the reference. The map is empty unless both have headings.

    A column that the reference lacks gets an index beyond the reference's last column.
    """
    if not printed or not may_be_headings(expected):
        return {}
    expected_keys, printed_keys = _normalise_headings(expected[0]), _normalise_headings(printed[0])
    indexes = {key: column for column, key in enumerate(expected_keys)}
    is_unique = len(indexes) == len(expected_keys) and len(set(printed_keys)) == len(printed_keys)
    # Compare by position if each table has a heading that the other lacks. One heading is then probably misspelt, and
    # reporting a missing column and a surplus column would say less.
    if not is_unique or not (
        set(printed_keys) <= set(expected_keys) or set(expected_keys) <= set(printed_keys)
    ):
        return {}
    return {column: indexes.setdefault(key, len(indexes)) for column, key in enumerate(printed_keys)}


def _report_unmatched_columns(
    expected: Row, printed: Row, column_map: dict[int, int]
) -> Iterator[Difference]:
    matched = set(column_map.values())
    for column, heading in enumerate(expected):
        if column not in matched:
            yield Difference(f"column {heading[:QUOTED_VALUE_LENGTH]!r}", "is missing")
    for column, index in column_map.items():
        if index >= len(expected):
            yield Difference(f"column {printed[column][:QUOTED_VALUE_LENGTH]!r}", "is not in the reference")


def _normalise_headings(row: Row) -> list[str]:
    return [re.sub(r"[\s_-]", "", cell.casefold()) for cell in row]


def _pair_cells(
    expected_row: Row, printed_row: Row, column_map: dict[int, int]
) -> Iterator[tuple[int, str, str]]:
    """Yield each column's index in the reference, with its expected and its printed cell."""
    # Give a cell that has no heading an index beyond the reference's columns, so that it is reported as surplus.
    surplus_offset = len(expected_row) if column_map else 0
    printed = {
        column_map.get(column, surplus_offset + column): cell for column, cell in enumerate(printed_row)
    }
    for column, cell in enumerate(expected_row):
        yield column, cell, printed.pop(column, "")
    for column, cell in printed.items():
        yield column, "", cell


def _is_same_value(
    expected_cell: str, printed_cell: str, reference: DataTable, output: DataTable, tolerance: Decimal
) -> bool:
    """Return whether two cells with different text have the same value, as `1,000` and `1000` do."""
    if not expected_cell or not printed_cell:
        return False
    if expected_cell.lower() in _TRUTH_VALUES:
        return expected_cell.lower() == printed_cell.lower()
    expected, printed = reference.parse_number(expected_cell), output.parse_number(printed_cell)
    if expected is not None and printed is not None:
        currencies = set(re.findall("[$€£]", expected_cell + printed_cell))
        return len(currencies) < 2 and abs(expected - printed) <= tolerance
    return _is_same_date(expected_cell, printed_cell, reference, output)


def _is_same_date(expected_cell: str, printed_cell: str, reference: DataTable, output: DataTable) -> bool:
    printed = dates.parse_possible_dates(printed_cell, output.date_order or reference.date_order)
    if not printed:
        return False
    expected = dates.parse_possible_dates(expected_cell, reference.date_order)
    if len(printed) > 1:
        # Neither table shows whether the day comes first, so require the same numbers in the same order. 1/2/2024
        # then equals 01/02/2024, but not 2/1/2024.
        return expected == printed and dates.parse_possible_dates(
            expected_cell, "day first"
        ) == dates.parse_possible_dates(printed_cell, "day first")
    (printed_date,) = printed
    if len(expected) > 1 and printed_date in expected:
        days = " or ".join(sorted(str(candidate.day) for candidate in expected))
        raise UnclearReference(f"its date {expected_cell} may mean {days}")
    if expected_cell == str(printed_date.serial_number):
        raise UnclearReference(
            f"it has {expected_cell} where the output has {printed_cell}, as a spreadsheet stores that date"
        )
    return expected == printed


def _count_filled_cells(row: Row) -> int:
    return len(_list_filled_cells(row))


def _format_row(row: Row) -> str:
    return repr(", ".join(row[:_QUOTED_CELL_COUNT])[:QUOTED_LINE_LENGTH])
