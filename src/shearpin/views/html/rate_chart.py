"""This module builds a guard's charts, which show the messages per minute over time, and when a limit tripped."""

import math
import time
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from shearpin.guard.events import GuardEvent
from shearpin.guard.windows import MINUTE
from shearpin.views.html.axes import AxisTick, Scale, abbreviate, build_step_path

INTERVENTION_KINDS = ("cut", "refused", "breaker", "restart", "stop")
"""The kinds of event in which the guard intervened."""
_COLUMNS = 400
"""The number of equal slices of time in a chart. Each shows the peak rate within it."""
_MAX_TIME_LABELS = 4
_CLOSE_UP_SECONDS = 5 * MINUTE
_DAY = 1440 * MINUTE
_TIME_AXIS_STEPS = (1, 2, 5, 15, 30, *(n * MINUTE for n in (1, 2, 5, 15, 30, 60, 120, 360, 720, 1440)))


@dataclass(frozen=True)
class RateChart:
    title: str
    tried: str
    """The SVG path of the messages that were sent or withheld. `sent` is the path of those that were sent."""
    sent: str
    peak: int
    trips: dict[str, list[float]]
    """For each kind of trip, its horizontal positions as percentages."""
    times: list[AxisTick]
    rates: list[AxisTick]


def build_rate_charts(log: Sequence[GuardEvent]) -> list[RateChart]:
    """Return a chart of the whole log. For a long log, a close-up of the last trip comes before it."""
    sent: list[float] = []
    for event in log:
        if event.kind == "sent":
            sent.append(event.at)
        elif event.kind == "failed" and sent:
            # A message was let through but not delivered, so take one back.
            sent.pop()
    withheld = [event.at for event in log if event.kind == "withheld"]
    tried = sorted(sent + withheld)
    sent.sort()
    trips = [event for event in log if event.kind in INTERVENTION_KINDS]
    if not tried and not trips:
        return []

    start = min(event.at for event in log)
    end = max(event.at for event in log)
    charts = []
    if trips and end - start > 3 * _CLOSE_UP_SECONDS:
        # Prefer the last trip that is not a stop, because a stop is usually just the result of an earlier trip.
        last_trip = ([event for event in trips if event.kind != "stop"] or trips)[-1].at
        close_up = max(last_trip - _CLOSE_UP_SECONDS, start), min(last_trip + 2 * MINUTE, end)
        charts.append(_build_chart("Around the last trip", *close_up, sent, tried, trips))
    charts.append(_build_chart("The whole log", start, end, sent, tried, trips))
    return charts


def _build_chart(
    title: str, start: float, end: float, sent: list[float], tried: list[float], trips: list[GuardEvent]
) -> RateChart:
    # Leave 2% of the span free at each end, and at least half a second.
    margin = max((end - start) / 50, 0.5)
    length = end - start + 2 * margin
    start -= margin

    def to_x(at: float) -> float:
        return round((at - start) / length * _COLUMNS) * 100 / _COLUMNS

    edges = [start + length * column / _COLUMNS for column in range(_COLUMNS + 1)]
    tried_rates = [_find_peak_rate(tried, left, right) for left, right in pairwise(edges)]
    sent_rates = [_find_peak_rate(sent, left, right) for left, right in pairwise(edges)]
    scale = Scale.fit(max(tried_rates), max_steps=4)

    def build_path(rates: list[int]) -> str:
        points = zip(map(to_x, edges), map(scale.to_y, rates), strict=False)
        bottom_left, bottom_right = (0, 100), (100, 100)
        return build_step_path([bottom_left, *points, bottom_right])

    trip_positions = {}
    for kind in INTERVENTION_KINDS:
        positions = {
            to_x(event.at) for event in trips if event.kind == kind and 0 <= event.at - start <= length
        }
        if positions:
            trip_positions[kind] = sorted(positions)
    return RateChart(
        title=title,
        tried=build_path(tried_rates),
        sent=build_path(sent_rates),
        peak=max(tried_rates),
        trips=trip_positions,
        times=[AxisTick(to_x(at), label) for at, label in _choose_time_labels(start, length)],
        rates=scale.list_ticks(abbreviate),
    )


def _find_peak_rate(times: list[float], start: float, end: float) -> int:
    """Return the most messages in any minute that ended between `start` and `end`."""
    timestamps = [start, *times[bisect_left(times, start) : bisect_left(times, end)]]
    return max(bisect_right(times, at) - bisect_right(times, at - MINUTE) for at in timestamps)


def _choose_time_labels(start: float, length: float) -> list[tuple[float, str]]:
    """Return a few round times, each with its label in the reader's own time zone."""
    whole_days = math.ceil(length / _MAX_TIME_LABELS / _DAY) * _DAY
    step = min((step for step in _TIME_AXIS_STEPS if step * _MAX_TIME_LABELS >= length), default=whole_days)
    if step < MINUTE:
        time_format = "%H:%M:%S"
    elif step >= _DAY:
        time_format = "%d %b"
    elif length > _DAY:
        time_format = "%a %H:%M"
    else:
        time_format = "%H:%M"
    offset = time.localtime(start).tm_gmtoff
    first = math.ceil((start + offset) / step) * step - offset
    timestamps = [first + number * step for number in range(_MAX_TIME_LABELS)]
    return [(at, time.strftime(time_format, time.localtime(at))) for at in timestamps if at <= start + length]
