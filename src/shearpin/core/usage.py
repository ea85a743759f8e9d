"""What an agent has spent. Unknown is None, never zero."""

from typing import TypeVar

from shearpin.core.record import Record

N = TypeVar("N", int, float)


class Usage(Record):
    tokens: int | None = None
    """Every bucket, cached ones too, counted once."""
    cost: float | None = None
    """USD."""
    estimated: bool = False
    """The cost comes from a price table, not from the agent."""
    subscription: bool = False
    """A plan pays for it, so the cost is what the API would have charged."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            tokens=_add(self.tokens, other.tokens),
            cost=_add(self.cost, other.cost),
            estimated=self.estimated or other.estimated,
            subscription=self.subscription or other.subscription,
        )


def _add(first: N | None, second: N | None) -> N | None:
    if first is None or second is None:
        return second if first is None else first
    # Rounded, so that ten turns of 0.1 reach a limit of 1.
    return round(first + second, 9)
