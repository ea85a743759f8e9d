"""This module defines `Usage`, the tokens and money that an agent has spent. An unknown figure is None, never zero."""

from typing import TypeVar

from shearpin.core.record import Record

N = TypeVar("N", int, float)


class Usage(Record):
    tokens: int | None = None
    """The tokens of every kind, cached ones too, each counted once."""
    cost: float | None = None
    """The cost in USD."""
    estimated: bool = False
    """True if the cost comes from a price table, and not from the agent."""
    subscription: bool = False
    """True if a subscription pays. The cost is then what the API would have charged."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            tokens=_add(self.tokens, other.tokens),
            cost=_add(self.cost, other.cost),
            estimated=self.estimated or other.estimated,
            subscription=self.subscription or other.subscription,
        )


def _add(first: N | None, second: N | None) -> N | None:
    if first is None:
        return second
    if second is None:
        return first
    # The sum is rounded, so that ten turns of 0.1 reach a limit of 1.
    return round(first + second, 9)
