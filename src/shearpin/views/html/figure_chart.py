"""This module builds the chart of a run with `[measure]`: the benchmark's figure after each turn, with its noise."""

import math
from dataclasses import replace

from shearpin.core.measuring import descriptions
from shearpin.core.measuring.units import choose_unit, format_figure
from shearpin.core.state import RunState
from shearpin.views import measure
from shearpin.views.html.axes import AxisTick, build_step_path, round_up_step
from shearpin.views.html.turn_chart import LEGEND, NoiseBar, TurnChart

_MAX_STEPS = 4


def chart_figure(chart: TurnChart, state: RunState) -> TurnChart | None:
    """Return a copy of the run's distance chart that plots the benchmark's figure instead of the distance."""
    points = {point.step: point for point in measure.list_points(state)}
    if not points or state.spec.measure is None:
        return None
    lowest, highest = measure.choose_range(state, list(points.values()))
    step = round_up_step((highest - lowest) / _MAX_STEPS)
    first, last = math.floor(lowest / step), math.ceil(highest / step)

    def to_y(value: float) -> float:
        return round(min(max(100 * (last - value / step) / (last - first or 1), 0), 100), 2)

    unit = descriptions.get_unit(state)
    marks, noise, best = [], [], []
    for mark in chart.marks:
        point = points.get(mark.turn)
        if point is None:
            marks.append(mark._replace(y=None, shape="reverted" if mark.shape == "far" else mark.shape))
            continue
        shape = mark.shape if lowest <= point.figure <= highest else "far"
        title = f"{mark.title}; {format_figure(point.figure, unit)} on this chart"
        marks.append(mark._replace(y=to_y(point.figure), shape=shape, title=title))
        noise.append(NoiseBar(mark.x, to_y(point.high), to_y(point.low)))
        if mark.shape in ("baseline", "kept"):
            best.append((mark.x, to_y(point.figure)))
    axis_unit, size = choose_unit(max(abs(lowest), abs(highest)), unit)
    if max(abs(lowest), abs(highest)) >= 100_000:
        axis_unit, size = f"thousand {unit}".strip(), 1000
    target, shapes = state.spec.measure.target, {mark.shape for mark in marks}
    return replace(
        chart,
        marks=marks,
        best=build_step_path([*best, (marks[-1].x, best[-1][1])]),
        best_rises=False,
        distances=[AxisTick(to_y(n * step), f"{n * step / size:.6g}") for n in range(first, last + 1)],
        legend={shape: words for shape, words in LEGEND.items() if shape in shapes},
        noise=noise,
        target=None if target is None else to_y(target),
        figure_unit=axis_unit,
    )
