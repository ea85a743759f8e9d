"""This module reads the dates in a table. A spreadsheet changes their spelling whenever it saves the file."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Literal, NamedTuple

Order = Literal["day first", "month first"]

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_TIME = r"(?:(?:T|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.0+)?)?(?: ?(?P<half>[AP]M))?)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_UNORDERED = re.compile(rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<then>\d\d?)(?P=mark){_YEAR}{_TIME}", re.I)
_ORDERED = [
    re.compile(spelling + _TIME, re.I)
    for spelling in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"(?P<day>\d\d?)[- ](?P<month>[a-z]{{3,9}})\.?[- ]{_YEAR}",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_DAY_ZERO = date(1899, 12, 30)
"""The day from which spreadsheets count their serial numbers."""


class TableDate(NamedTuple):
    day: date
    seconds: int
    """The time of day, in seconds since midnight."""

    @property
    def serial_number(self) -> int:
        return (self.day - _DAY_ZERO).days


def is_dotted(cell: str) -> bool:
    """Return whether the cell is a date such as 31.01.2024, whose full stops are not decimal marks."""
    return cell.count(".") == 2 and _UNORDERED.fullmatch(cell) is not None


def detect_order(cells: Iterable[str]) -> Order | None:
    """Return whether the day or the month comes first, if the cells show it, as `31/01/2024` does."""
    orders: set[Order] = set()
    for match in filter(None, map(_UNORDERED.fullmatch, cells)):
        if int(match["first"]) > 12:
            orders.add("day first")
        if int(match["then"]) > 12:
            orders.add("month first")
    if len(orders) == 1:
        return orders.pop()
    return None


def parse_possible_dates(cell: str, order: Order | None) -> set[TableDate]:
    """Return the dates that a cell may mean: none if it is not a date, and two if the order matters and is not known."""
    match = _UNORDERED.fullmatch(cell)
    if match is None:
        matches = filter(None, (spelling.fullmatch(cell) for spelling in _ORDERED))
        return {
            parsed
            for ordered_match in matches
            if (parsed := _build_date(ordered_match, ordered_match["month"], ordered_match["day"]))
        }
    # A version such as 1.2.10 looks the same, so only the full spelling 01.02.10 is a date.
    if match["mark"] == "." and len(match["year"]) == 2 and len(match["first"] + match["then"]) < 4:
        return set()
    candidates = []
    if order != "month first" or match["mark"] == ".":
        candidates.append(_build_date(match, match["then"], match["first"]))
    # Wherever dates are written with full stops, the day comes first.
    if order != "day first" and match["mark"] != ".":
        candidates.append(_build_date(match, match["first"], match["then"]))
    return set(filter(None, candidates))


def _build_date(match: re.Match[str], month: str, day: str) -> TableDate | None:
    year = int(match["year"])
    if len(match["year"]) == 2:
        # This is how Excel reads a year of two digits.
        year += 2000 if year < 30 else 1900
    hour, minute, second = (int(match[part] or 0) for part in ("hour", "minute", "second"))
    if match["half"]:
        hour %= 12
        if match["half"].upper() == "PM":
            hour += 12
    try:
        return TableDate(date(year, _parse_month(month), int(day)), 3600 * hour + 60 * minute + second)
    except ValueError:
        return None


def _parse_month(month: str) -> int:
    if month.isdecimal():
        return int(month)
    return next((number for number, name in enumerate(_MONTHS, 1) if name.startswith(month.lower())), 0)
