"""This module describes one difference between a command's output and the file that it must match (its reference)."""

from typing import NamedTuple

QUOTED_LINE_LENGTH, QUOTED_VALUE_LENGTH = 120, 80
"""How many characters of a line or a text, and of a single value or heading, a message quotes."""
_STRAIGHTEN_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


class Difference(NamedTuple):
    location: str
    message: str
    value_count: int = 1
    """How many values are wrong. A missing row counts all its cells, so dropping a row is no progress."""


def describe_unequal_texts(expected: str, printed: str) -> str:
    """Quote both texts. If they differ only in curly quotes or dashes, say so, because that is easy to overlook."""
    description = f"expected {expected[:QUOTED_LINE_LENGTH]!r}, got {printed[:QUOTED_LINE_LENGTH]!r}"
    if not (expected + printed).isascii() and expected.translate(
        _STRAIGHTEN_PUNCTUATION
    ) == printed.translate(_STRAIGHTEN_PUNCTUATION):
        return f"{description}, which differs only in curly quotes or dashes, as a word processor writes them"
    return description


class UnclearReference(Exception):
    """A date in the reference can be read in two ways, and only its author knows which is meant."""
