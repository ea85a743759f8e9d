"""This module holds a person's advice to a live run, and tracks which prompt first included it."""

from collections.abc import Sequence

from shearpin.core.record import Record
from shearpin.core.text import one_line

STEERING_LIMIT = 16_000
"""The most characters of advice in one prompt."""


class Steer(Record):
    """One piece of advice."""

    text: str
    by: str
    turn: int | None = None
    """The first turn whose prompt included this advice, or None if no prompt has included it yet."""

    @property
    def usage(self) -> str:
        """A phrase that says which prompts have included this advice, such as "since turn 3"."""
        if self.turn is None:
            return "in no prompt so far"
        return f"since turn {self.turn}"


def list_unused(steers: Sequence[Steer]) -> list[Steer]:
    return [steer for steer in steers if steer.turn is None]


def mark_used(steers: Sequence[Steer], turn: int) -> tuple[Steer, ...]:
    return _replace_turn(steers, None, turn)


def mark_unused(steers: Sequence[Steer], withdrawn_turn: int) -> tuple[Steer, ...]:
    return _replace_turn(steers, withdrawn_turn, None)


def _replace_turn(steers: Sequence[Steer], old: int | None, new: int | None) -> tuple[Steer, ...]:
    return tuple(steer.model_copy(update={"turn": new}) if steer.turn == old else steer for steer in steers)


def describe_unused(steers: Sequence[Steer]) -> list[str]:
    """Return a list with one sentence about the advice that reached no prompt, or [] if there is no such
    advice.
    """
    texts = [f'"{one_line(steer.text, 80)}"' for steer in list_unused(steers)]
    if not texts:
        return []
    return [f"The run ended before this advice was used: {one_line(', '.join(texts), 400)}."]
