"""This module reads the dates in a table, in any format that a spreadsheet may save them in."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Literal, NamedTuple

from shearpin.core.regex import compile_lazily

Order = Literal["day first", "month first"]

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_TIME = (
    r"(?:(?:T|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.0+)?)?(?: ?(?P<am_or_pm>[AP]M))?)?"
)
"""Matches an optional time after a date, such as `T13:05:00` or `, 1:05 PM`."""
_YEAR = r"(?P<year>\d{4}|\d\d)"
_AMBIGUOUS_FORMAT = compile_lazily(
    rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<then>\d\d?)(?P=mark){_YEAR}{_TIME}", re.I
)
"""Matches a date such as `01/02/2024`, in which either the day or the month may come first."""
_UNAMBIGUOUS_FORMATS = [
    compile_lazily(date_format + _TIME, re.I)
    for date_format in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",  # 2024-01-31
        rf"(?P<day>\d\d?)[- ](?P<month>[a-z]{{3,9}})\.?[- ]{_YEAR}",  # 31-Jan-24
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",  # January 31, 2024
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
    return cell.count(".") == 2 and _AMBIGUOUS_FORMAT.fullmatch(cell) is not None


def detect_order(cells: Iterable[str]) -> Order | None:
    """Return whether the day or the month comes first, if the cells show it, as `31/01/2024` does."""
    orders: set[Order] = set()
    for match in filter(None, map(_AMBIGUOUS_FORMAT.fullmatch, cells)):
        if int(match["first"]) > 12:
            orders.add("day first")
        if int(match["then"]) > 12:
            orders.add("month first")
    if len(orders) == 1:
        return orders.pop()
    return None


def parse_possible_dates(cell: str, order: Order | None) -> set[TableDate]:
    """Return the dates that a cell may mean: none if it is not a date, and two if the order matters and is not known."""
    match = _AMBIGUOUS_FORMAT.fullmatch(cell)
    if match is None:
        matches = filter(None, (date_format.fullmatch(cell) for date_format in _UNAMBIGUOUS_FORMATS))
        return {
            parsed
            for ordered_match in matches
            if (parsed := _build_date(ordered_match, ordered_match["month"], ordered_match["day"]))
        }
    # With full stops and a short year, require the full form 01.02.10, because 1.2.10 is more likely a version.
    if match["mark"] == "." and len(match["year"]) == 2 and len(match["first"] + match["then"]) < 4:
        return set()
    candidates = []
    if order != "month first" or match["mark"] == ".":
        candidates.append(_build_date(match, match["then"], match["first"]))
    # Try the month first too, unless the date has full stops. Every country that uses full stops puts the day first.
    if order != "day first" and match["mark"] != ".":
        candidates.append(_build_date(match, match["first"], match["then"]))
    return set(filter(None, candidates))


def _build_date(match: re.Match[str], month: str, day: str) -> TableDate | None:
    year = int(match["year"])
    if len(match["year"]) == 2:
        # Read a two-digit year as Excel does: 00 to 29 are in the 2000s.
        year += 2000 if year < 30 else 1900
    hour, minute, second = (int(match[part] or 0) for part in ("hour", "minute", "second"))
    if match["am_or_pm"]:
        hour %= 12
        if match["am_or_pm"].upper() == "PM":
            hour += 12
    try:
        return TableDate(date(year, _parse_month(month), int(day)), 3600 * hour + 60 * minute + second)
    except ValueError:
        return None


def _parse_month(month: str) -> int:
    """Return a month's number. An unknown name gives 0, which `date` then refuses."""
    if month.isdecimal():
        return int(month)
    return next((number for number, name in enumerate(_MONTHS, 1) if name.startswith(month.lower())), 0)
