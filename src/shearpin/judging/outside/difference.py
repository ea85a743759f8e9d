"""What comparing an output with its reference gives."""

from typing import NamedTuple


class Difference(NamedTuple):
    where: str
    what: str
    values: int = 1
    """How many values are wrong. A missing row counts all of its own, or dropping it would look like progress."""


class UnclearReference(Exception):
    """A date in the reference can be read in two ways, and only its author knows which is meant."""
