"""What the charts share. Places are percentages, so that a chart fits any width while its text keeps its size."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple


class AxisTick(NamedTuple):
    at: float
    label: str


@dataclass(frozen=True)
class Scale:
    """From zero at the bottom to a round number at the top."""

    step: float
    steps: int

    @classmethod
    def up_to(cls, highest: float, most_steps: int, whole: bool = True) -> "Scale":
        step = round_step((highest or 1) / most_steps)
        step = max(step, 1) if whole else step
        return cls(step, max(math.ceil(round(highest / step, 9)), 1))

    def y(self, value: float) -> float:
        return round(max(100 - 100 * value / (self.step * self.steps), 0), 2)

    def ticks(self, show: Callable[[float], str]) -> list[AxisTick]:
        return [AxisTick(self.y(n * self.step), show(n * self.step)) for n in range(self.steps + 1)]


def round_step(least: float) -> float:
    """1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * times for times in (1, 2, 5, 10) if power * times >= least)


def short(number: float) -> str:
    """`1.5k`, `20M`."""
    size, unit = next(
        each for each in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")) if max(number, 1) >= each[0]
    )
    return f"{number / size:.3g}{unit}"


def stairs(points: Iterable[tuple[float, float]]) -> str:
    """An SVG path that stays level until each next point."""
    (x, y), *rest = points
    moves = [f"M{x} {y}"]
    for x, level in rest:
        moves += [f"H{x}V{level}"] if level != y else []
        y = level
    return "".join(moves) + f"H{x}"
