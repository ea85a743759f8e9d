"""The chart of a run: distance by turn and, under it, spend by turn."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from shearpin.core.state import RunState, Step
from shearpin.views import phrases
from shearpin.views.html.axes import AxisTick, Scale, round_step, short, stairs

_FAR = 3
"""A turn this many times further than any kept one would flatten the rest, so it goes off the scale."""
_LEGEND = {
    "baseline": "baseline",
    "kept": "kept",
    "held": "held within slack",
    "reverted": "reverted",
    "far": "off the scale",
    "refused": "refused",
    "unchanged": "unchanged",
}


class Mark(NamedTuple):
    turn: int
    shape: str
    x: float
    y: float | None
    """None where there is no distance, which has a lane of its own."""
    title: str


class Bar(NamedTuple):
    x: float
    y: float | None
    """None where the spend is unknown."""
    title: str


@dataclass(frozen=True)
class TurnChart:
    marks: list[Mark]
    best: str
    """The path of the best distance so far."""
    best_rises: bool
    """The distance is a sum, and the checks are compared in their order."""
    turns: list[AxisTick]
    distances: list[AxisTick]
    legend: dict[str, str]
    slot: float
    """The width that each turn has."""
    bars: list[Bar]
    amounts: list[AxisTick]
    unit: str


def result_of(step: Step, running: bool) -> str:
    if step.result == "held" and not running:
        return "reverted"
    return step.result or ("running" if running else "unjudged")


def is_refused(step: Step) -> bool:
    return bool(step.number and step.result == "reverted" and step.verdict and step.verdict.violations)


def turn_chart(state: RunState, running: bool) -> TurnChart | None:
    """None until a turn has been judged."""
    if not any(step.result for step in state.turns):
        return None
    slot = 100 / len(state.steps)
    xs = [round((step.number + 0.5) * slot, 2) for step in state.steps]
    known = {
        s.number: s.verdict.distance for s in state.steps if s.verdict and s.verdict.distance is not None
    }
    kept = {number: value for number, value in known.items() if state.steps[number].result == "kept"}
    reach = _FAR * max(max(kept.values(), default=max(known.values(), default=0)), 5)
    near = [value for value in known.values() if value <= reach]
    scale = Scale.up_to(max(near, default=0), 5, whole=all(value == int(value) for value in near))
    marks = []
    for step in (step for step in state.steps if step.result):
        value, result = known.get(step.number), result_of(step, running) if step.number else "baseline"
        shape = "held" if phrases.was_held(step) else result
        shape = "refused" if is_refused(step) else "far" if (value or 0) > reach else shape
        title = f"Turn {step.number}: {result}, {phrases.distance(step.verdict)}"
        title += f"; {why}" if (why := phrases.aside(step)) else ""
        marks.append(
            Mark(step.number, shape, xs[step.number], None if value is None else scale.y(value), title)
        )
    # A worse turn within slack is kept once a later one makes up for it, but it never was the best.
    best = [(xs[number], scale.y(value)) for number, value in kept.items() if not state.steps[number].worse]
    every = max(int(round_step(len(state.steps) / 9)), 1)
    return TurnChart(
        marks,
        stairs([*best, (xs[-1], best[-1][1])]) if best else "",
        any(later < earlier for (_, earlier), (_, later) in pairwise(best)),
        [AxisTick(x, str(number)) for number, x in enumerate(xs) if number % every == 0],
        scale.ticks(short),
        {shape: words for shape, words in _LEGEND.items() if any(mark.shape == shape for mark in marks)},
        slot,
        *_spend(state, xs),
    )


def _spend(state: RunState, xs: list[float]) -> tuple[list[Bar], list[AxisTick], str]:
    """In money if any is known, or else in tokens."""
    priced = any(step.usage.cost for step in state.turns)
    amounts = [step.usage.cost if priced else step.usage.tokens for step in state.turns]
    if not any(amounts):
        return [], [], ""
    scale = Scale.up_to(max(filter(None, amounts)), 2, whole=not priced)
    bars = [
        Bar(
            x, None if amount is None else scale.y(amount), f"Turn {step.number}: {phrases.spend(step.usage)}"
        )
        for step, x, amount in zip(state.turns, xs[1:], amounts, strict=True)
    ]
    return bars, scale.ticks(_dollars if priced else short), "Cost" if priced else "Tokens"


def _dollars(amount: float) -> str:
    return f"${amount:.2f}" if 0.01 <= amount < 1 else f"${amount:.7f}".rstrip("0").rstrip(".")
