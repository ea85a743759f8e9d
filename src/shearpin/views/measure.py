"""This module lays out a run's figure turn by turn, and draws it for the terminal. The page draws the same points.

The figure is the number that the benchmark of `[measure]` gives.
"""

from typing import NamedTuple

from rich.text import Text

from shearpin.core import events as ev
from shearpin.core.measuring import descriptions
from shearpin.core.measuring.comparison import rescale
from shearpin.core.measuring.units import format_figure
from shearpin.core.state import RunState

_WIDTH, _MAX_ROWS = 40, 40
_BARS = "▁▂▃▄▅▆▇█"
_MARKS = {"baseline": ("◆", ""), "kept": ("●", "green"), "held": ("○", "yellow"), "reverted": ("○", "red")}
_OFF_SCALE_FACTOR = 3
"""A figure this many times further from the baseline than any kept one would flatten the chart."""


class FigurePoint(NamedTuple):
    """A step's figure, rescaled so that it can be compared with the baseline's figure.

    `low` and `high` are the ends of the range of noise around it.
    """

    step: int
    result: str
    figure: float
    low: float
    high: float


def list_points(state: RunState) -> list[FigurePoint]:
    """Return a point for the baseline, and for each settled turn whose measurement finished and was not
    refused.
    """
    calibration = state.measure.calibration
    if calibration is None:
        return []
    figure, noise = calibration.figure, calibration.noise
    points = [FigurePoint(0, "baseline", figure, figure - noise, figure + noise)]
    for step in state.turns:
        measured = state.measure.turns.get(step.number)
        if not step.result or not measured or not measured.comparison or measured.outcome == "refused":
            continue
        comparison = measured.comparison
        level = state.measure.compute_level(measured.against)
        values = (comparison.new, *comparison.new_range)
        figure, low, high = (
            rescale(value, comparison, comparison.old if level is None else level) for value in values
        )
        result = "reverted" if step.result == "held" and state.end else step.result
        points.append(FigurePoint(step.number, result, figure, low, high))
    return points


def choose_range(state: RunState, points: list[FigurePoint]) -> tuple[float, float]:
    """Return the lowest and the highest figure to draw. The target is in that range, and a far-off turn is not."""
    kept = [
        value for point in points if point.result in ("baseline", "kept") for value in (point.low, point.high)
    ]
    if state.spec.measure and state.spec.measure.target is not None:
        kept.append(state.spec.measure.target)
    # Treat the range of the kept figures as at least a quarter of the baseline's figure. Otherwise, in a run
    # with only small gains, an ordinary loss would be off the chart.
    reach = _OFF_SCALE_FACTOR * (max(max(kept) - min(kept), abs(points[0].figure) / 4) or 1)
    values = [value for point in points for value in (point.low, point.figure, point.high)]
    shown = kept + [value for value in values if abs(value - points[0].figure) <= reach]
    if min(shown) == max(shown):
        margin = abs(shown[0]) / 10 or 1
        return shown[0] - margin, shown[0] + margin
    return min(shown), max(shown)


def draw_chart(state: RunState) -> list[Text]:
    """Draw a row for each measured step: a mark for its figure, on a line that shows its noise."""
    points = list_points(state)
    if len(points) < 2 or state.spec.measure is None:
        return []
    (lowest, highest), unit, target = (
        choose_range(state, points),
        descriptions.get_unit(state),
        state.spec.measure.target,
    )

    def locate(value: float) -> int:
        return round(min(max((value - lowest) / (highest - lowest), 0), 1) * _WIDTH)

    shown = [points[0], *points[1:][-_MAX_ROWS:]]
    width = max(len(format_figure(point.figure, unit)) for point in shown)
    rows = []
    for point in shown:
        cells = [
            "─" if locate(point.low) <= column <= locate(point.high) else " " for column in range(_WIDTH + 1)
        ]
        if target is not None:
            cells[locate(target)] = "┊"
        mark, colour = _MARKS[point.result]
        cells[locate(point.figure)] = mark
        label = f"Turn {point.step}" if point.step else "Baseline"
        figure = format_figure(point.figure, unit)
        rows.append(Text.assemble(f"{label:<9}{figure:>{width}}  ", ("".join(cells).rstrip(), colour)))
    legend = "● kept  ○ reverted  ─ noise" + ("" if target is None else "  ┊ target")
    return [*rows, Text(legend, "dim")]


def draw_trend(state: RunState, max_steps: int = 30) -> str:
    """Draw the best figure after each kept turn as a bar, and any other turn as a dot."""
    points = list_points(state)
    kept = {point.step: point.figure for point in points if point.result in ("baseline", "kept")}
    if not kept:
        return ""
    lowest, highest = min(kept.values()), max(kept.values())
    drawing = ""
    for step in state.steps[-max_steps:]:
        if step.number in kept:
            drawing += _BARS[round((kept[step.number] - lowest) / (highest - lowest or 1) * (len(_BARS) - 1))]
        elif step.result:
            drawing += "·"
    return drawing


def describe_best_figure(state: RunState) -> str:
    level = state.measure.compute_level(state.best)
    return "" if level is None else format_figure(level, descriptions.get_unit(state))


def describe_measure_event(event: ev.MeasureEvent, state: RunState) -> list[str]:
    """Return the lines that a run's output shows for one of the events of `[measure]`."""
    assert state.spec.measure
    match event:
        case ev.Calibrated():
            return descriptions.describe_calibration(state.spec.measure, event.calibration)
        case ev.TargetTested(is_met=False):
            figure = format_figure(event.figure, descriptions.get_unit(state))
            return [
                f"on new pairs turn {event.turn} measures {figure}, which does not prove that the target is met"
            ]
        case _:
            return []
