"""This module holds what the charts share.

Every position is a percentage, so that a chart fits any width while its text keeps its size.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple


class AxisTick(NamedTuple):
    """A label on an axis. `at` is its position, as a percentage."""

    at: float
    label: str


@dataclass(frozen=True)
class Scale:
    """A vertical axis, from zero at the bottom to a round number at the top."""

    step: float
    steps: int

    @classmethod
    def fit(cls, highest: float, max_steps: int, whole: bool = True) -> "Scale":
        """Return a scale that reaches `highest` in at most `max_steps` round steps, integers if `whole`."""
        step = round_up_step((highest or 1) / max_steps)
        if whole:
            step = max(step, 1)
        # Round first, so that a floating-point error such as 3.0000000001 does not add a step.
        return cls(step, max(math.ceil(round(highest / step, 9)), 1))

    def to_y(self, value: float) -> float:
        """Return a value's vertical position, as a percentage from the top."""
        return round(max(100 - 100 * value / (self.step * self.steps), 0), 2)

    def list_ticks(self, show: Callable[[float], str]) -> list[AxisTick]:
        return [AxisTick(self.to_y(n * self.step), show(n * self.step)) for n in range(self.steps + 1)]


def round_up_step(least: float) -> float:
    """Round up to 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(least))
    return min(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def abbreviate(number: float) -> str:
    """Shorten a number for an axis, as in `1.5k` or `20M`."""
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:.3g}{unit}"
    return f"{number:.3g}"


def build_step_path(points: Iterable[tuple[float, float]]) -> str:
    """Return an SVG path that stays level until each next point."""
    (x, y), *rest = points
    moves = [f"M{x} {y}"]
    for x, next_y in rest:
        if next_y != y:
            moves.append(f"H{x}V{next_y}")
        y = next_y
    return "".join(moves) + f"H{x}"
