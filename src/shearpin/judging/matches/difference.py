"""What comparing an output with its reference gives."""

from typing import NamedTuple

_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


class Difference(NamedTuple):
    where: str
    what: str
    values: int = 1
    """How many values are wrong. A missing row counts all of its own, or dropping it would look like progress."""


def unequal_texts(expected: str, printed: str) -> str:
    """Both texts, and the cause where the eye would miss it."""
    said = f"expected {expected[:120]!r}, got {printed[:120]!r}"
    if not (expected + printed).isascii() and expected.translate(_STRAIGHT) == printed.translate(_STRAIGHT):
        return f"{said}, which differs only in curly quotes or dashes, as a word processor writes them"
    return said


class UnclearReference(Exception):
    """A date in the reference can be read in two ways, and only its author knows which is meant."""
