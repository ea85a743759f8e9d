"""Dates in a table, which a spreadsheet respells whenever it saves the file."""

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
    """Since midnight."""

    @property
    def serial_number(self) -> int:
        return (self.day - _DAY_ZERO).days


def is_dotted(cell: str) -> bool:
    """Whether the cell is a date such as 31.01.2024, whose full stops are no decimal marks."""
    return cell.count(".") == 2 and _UNORDERED.fullmatch(cell) is not None


def order_of(cells: Iterable[str]) -> Order | None:
    """Whether the day or the month comes first, if the cells show it, as `31/01/2024` does."""
    orders: set[Order] = set()
    for found in filter(None, map(_UNORDERED.fullmatch, cells)):
        if int(found["first"]) > 12:
            orders.add("day first")
        if int(found["then"]) > 12:
            orders.add("month first")
    return orders.pop() if len(orders) == 1 else None


def meanings(cell: str, order: Order | None) -> set[TableDate]:
    """What a cell may mean: nothing if it is no date, and two days if the order matters and is not known."""
    found = _UNORDERED.fullmatch(cell)
    if found is None:
        matches = filter(None, (spelling.fullmatch(cell) for spelling in _ORDERED))
        return {moment for each in matches if (moment := _moment(each, each["month"], each["day"]))}
    # A version such as 1.2.10 looks the same, so only the full spelling 01.02.10 is a date.
    if found["mark"] == "." and len(found["year"]) == 2 and len(found["first"] + found["then"]) < 4:
        return set()
    moments = []
    if order != "month first" or found["mark"] == ".":
        moments.append(_moment(found, found["then"], found["first"]))
    # Wherever dates are written with full stops, the day comes first.
    if order != "day first" and found["mark"] != ".":
        moments.append(_moment(found, found["first"], found["then"]))
    return set(filter(None, moments))


def _moment(found: re.Match[str], month: str, day: str) -> TableDate | None:
    year = int(found["year"])
    if len(found["year"]) == 2:
        # This is how Excel reads a year of two digits.
        year += 2000 if year < 30 else 1900
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].upper() == "PM" else 0)
    try:
        return TableDate(date(year, _month_number(month), int(day)), 3600 * hour + 60 * minute + second)
    except ValueError:
        return None


def _month_number(month: str) -> int:
    if month.isdecimal():
        return int(month)
    return next((number for number, name in enumerate(_MONTHS, 1) if name.startswith(month.lower())), 0)
