"""The charts of a guard: how many messages the last minute held, at each moment, and what tripped."""

import math
import time
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from shearpin.guard.events import GuardEvent
from shearpin.guard.windows import MINUTE
from shearpin.views.html.axes import AxisTick, Scale, short, stairs

TRIPS = ("cut", "refused", "breaker", "restart", "stop")
_COLUMNS = 400
_CLOSE_UP = 5 * MINUTE
_DAY = 1440 * MINUTE
_STEPS = (1, 2, 5, 15, 30, *(n * MINUTE for n in (1, 2, 5, 15, 30, 60, 120, 360, 720, 1440)))


@dataclass(frozen=True)
class RateChart:
    title: str
    tried: str
    """The path of the messages that were sent or withheld."""
    sent: str
    peak: int
    trips: dict[str, list[float]]
    times: list[AxisTick]
    rates: list[AxisTick]


def rate_charts(log: Sequence[GuardEvent]) -> list[RateChart]:
    """The whole log and, before it if that is long, the minutes around the last trip."""
    sent: list[float] = []
    for news in log:
        if news.kind == "sent":
            sent.append(news.at)
        elif news.kind == "failed":
            del sent[-1:]
    tried = sorted([*sent, *(news.at for news in log if news.kind == "withheld")])
    trips = [news for news in log if news.kind in TRIPS]
    if not tried and not trips:
        return []
    start, end = min(news.at for news in log), max(news.at for news in log)
    spans = {"The whole log": (start, end)}
    if trips and end - start > 3 * _CLOSE_UP:
        last = next((news for news in reversed(trips) if news.kind != "stop"), trips[-1]).at
        spans = {"Around the last trip": (max(last - _CLOSE_UP, start), min(last + 2 * MINUTE, end))} | spans
    return [_chart(title, *span, sorted(sent), tried, trips) for title, span in spans.items()]


def _chart(
    title: str, start: float, end: float, sent: list[float], tried: list[float], trips: list[GuardEvent]
) -> RateChart:
    margin = max((end - start) / 50, 0.5)
    start, length = start - margin, end - start + 2 * margin

    def x(at: float) -> float:
        return round((at - start) / length * _COLUMNS) * 100 / _COLUMNS

    edges = [start + length * n / _COLUMNS for n in range(_COLUMNS + 1)]
    highs, lows = ([_peak(times, *pair) for pair in pairwise(edges)] for times in (tried, sent))
    scale = Scale.up_to(max(highs), 4)
    upper, lower = (
        stairs([(0, 100), *zip(map(x, edges), map(scale.y, peaks), strict=False), (100, 100)])
        for peaks in (highs, lows)
    )
    lanes = {
        kind: sorted({x(news.at) for news in trips if news.kind == kind and 0 <= news.at - start <= length})
        for kind in TRIPS
    }
    times = [AxisTick(x(at), label) for at, label in _clock(start, length)]
    lanes = {kind: places for kind, places in lanes.items() if places}
    return RateChart(title, upper, lower, max(highs), lanes, times, scale.ticks(short))


def _peak(times: list[float], start: float, end: float) -> int:
    """The most that any minute held, of those that ended between the two."""
    moments = [start, *times[bisect_left(times, start) : bisect_left(times, end)]]
    return max(bisect_right(times, at) - bisect_right(times, at - MINUTE) for at in moments)


def _clock(start: float, length: float) -> list[tuple[float, str]]:
    """At most four round times, by the reader's own clock."""
    step = next((step for step in _STEPS if step * 4 >= length), math.ceil(length / 4 / _DAY) * _DAY)
    form = (
        "%H:%M:%S" if step < MINUTE else "%d %b" if step >= _DAY else "%a %H:%M" if length > _DAY else "%H:%M"
    )
    offset = time.localtime(start).tm_gmtoff
    first = math.ceil((start + offset) / step) * step - offset
    moments = (first + n * step for n in range(4))
    return [(at, time.strftime(form, time.localtime(at))) for at in moments if at <= start + length]
