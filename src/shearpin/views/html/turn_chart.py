"""This module builds a run's chart: the distance after each turn and, under it, each turn's spend.

Each `x` and `y` is a percentage of the chart's size, from the left and from the top.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from shearpin.core.goal.status import has_checkable_goal
from shearpin.core.run_descriptions import name_result
from shearpin.core.state import RunState, Step
from shearpin.views import phrases
from shearpin.views.html.axes import AxisTick, Scale, abbreviate, build_step_path, round_up_step
from shearpin.views.tally import is_refused

_OFF_SCALE_FACTOR = 3
"""A distance this many times the largest kept distance would flatten the chart, so it is drawn off the scale."""
_MIN_REFERENCE_DISTANCE = 5
"""`_OFF_SCALE_FACTOR` is applied to at least this distance, so that small ones stay on the scale."""
_MAX_TURN_LABELS = 9
LEGEND = {
    "baseline": "baseline",
    "kept": "kept",
    "held": "held within slack",
    "reverted": "reverted",
    "far": "off the scale",
    "refused": "refused",
    "unchanged": "unchanged",
    "crashed": "crashed",
}


class Mark(NamedTuple):
    turn: int
    shape: str
    x: float
    y: float | None
    """None if the turn has no distance. Such marks are drawn in a lane of their own."""
    title: str


class Bar(NamedTuple):
    x: float
    y: float | None
    """None if the turn's spend is unknown."""
    title: str


class NoiseBar(NamedTuple):
    x: float
    top: float
    bottom: float


@dataclass(frozen=True)
class TurnChart:
    marks: list[Mark]
    best: str
    """The SVG path of the best distance so far."""
    best_rises: bool
    """True if the best distance ever rises.

    That can happen because checks are compared in order. A turn that improves an earlier check is better,
    even if the total distance goes up.
    """
    turns: list[AxisTick]
    distances: list[AxisTick]
    legend: dict[str, str]
    slot: float
    """The width of each turn, as a percentage."""
    bars: list[Bar]
    amounts: list[AxisTick]
    unit: str
    noise: Sequence[NoiseBar] = ()
    """Only the chart of a figure has this and the next fields. See `figure_chart.py`."""
    target: float | None = None
    figure_unit: str = ""


def build_turn_chart(state: RunState, running: bool) -> TurnChart | None:
    """Return the chart, or None if no turn has been judged yet, or if the run is a refactor and has no distance."""
    if not any(step.result for step in state.turns) or not has_checkable_goal(state):
        return None
    slot = 100 / len(state.steps)
    xs = [round((step.number + 0.5) * slot, 2) for step in state.steps]
    distances = {}
    for step in state.steps:
        if step.verdict and step.verdict.distance is not None:
            distances[step.number] = step.verdict.distance
    kept = {number: value for number, value in distances.items() if state.steps[number].result == "kept"}
    scale, limit = _choose_scale(list(distances.values()), list(kept.values()))
    marks = [_build_mark(step, running, xs[step.number], scale, limit) for step in state.steps if step.result]
    shapes = {mark.shape for mark in marks}

    # Leave out the turns that were worse but kept, because a later turn made up for them. They were never the best.
    best_points = [
        (xs[number], scale.to_y(value)) for number, value in kept.items() if not state.steps[number].worse
    ]
    best_path = ""
    if best_points:
        _, last_y = best_points[-1]
        best_path = build_step_path([*best_points, (xs[-1], last_y)])

    label_every = max(int(round_up_step(len(state.steps) / _MAX_TURN_LABELS)), 1)
    bars, amounts, unit = _build_spend_bars(state, xs)
    return TurnChart(
        marks=marks,
        best=best_path,
        # In SVG, a smaller y is higher.
        best_rises=any(later < earlier for (_, earlier), (_, later) in pairwise(best_points)),
        turns=[AxisTick(xs[number], str(number)) for number in range(0, len(xs), label_every)],
        distances=scale.list_ticks(abbreviate),
        legend={shape: words for shape, words in LEGEND.items() if shape in shapes},
        slot=slot,
        bars=bars,
        amounts=amounts,
        unit=unit,
    )


def _choose_scale(distances: list[float], kept_distances: list[float]) -> tuple[Scale, float]:
    """Return the scale, and the distance above which a mark is off that scale."""
    limit = _OFF_SCALE_FACTOR * max([*(kept_distances or distances), _MIN_REFERENCE_DISTANCE])
    shown = [value for value in distances if value <= limit]
    all_whole = all(value == int(value) for value in shown)
    return Scale.fit(max(shown, default=0), max_steps=5, whole=all_whole), limit


def _build_mark(step: Step, running: bool, x: float, scale: Scale, limit: float) -> Mark:
    distance = step.verdict.distance if step.verdict else None
    result = name_result(step, run_has_ended=not running) if step.number else "baseline"
    if is_refused(step):
        shape = "refused"
    elif distance is not None and distance > limit:
        shape = "far"
    elif phrases.was_held(step):
        shape = "held"
    else:
        shape = result
    title = f"Turn {step.number}: {result}, {phrases.describe_distance(step.verdict)}"
    if why := phrases.explain_turn(step):
        title += f"; {why}"
    y = None if distance is None else scale.to_y(distance)
    return Mark(step.number, shape, x, y, title)


def _build_spend_bars(state: RunState, xs: list[float]) -> tuple[list[Bar], list[AxisTick], str]:
    """Return the bars, the axis and the unit. The unit is money if any cost is known, and otherwise tokens."""
    is_priced = any(step.usage.cost for step in state.turns)
    amounts = [step.usage.cost if is_priced else step.usage.tokens for step in state.turns]
    if not any(amounts):
        return [], [], ""
    scale = Scale.fit(max(filter(None, amounts)), max_steps=2, whole=not is_priced)
    bars = []
    for step, x, amount in zip(state.turns, xs[1:], amounts, strict=True):
        y = None if amount is None else scale.to_y(amount)
        bars.append(Bar(x, y, f"Turn {step.number}: {phrases.describe_spend(step.usage)}"))
    if is_priced:
        return bars, scale.list_ticks(_format_dollars), "Cost"
    return bars, scale.list_ticks(abbreviate), "Tokens"


def _format_dollars(amount: float) -> str:
    if 0.01 <= amount < 1:
        return f"${amount:.2f}"
    return f"${amount:.7f}".rstrip("0").rstrip(".")
