"""This module formats standing loops for `shearpin status`."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.text import Text

from shearpin.core.durations import format_duration
from shearpin.core.text import format_count, format_list, one_line
from shearpin.standing.summary import DaySummary, LoopSummary, StandingRun
from shearpin.views import phrases
from shearpin.views.lines import format_field, format_line
from shearpin.views.status_table import format_table

_HEADINGS = ("LOOP", "STATE", "LAST TICK", "NEXT TICK", "TODAY", "GOAL")


def format_loop_table(loops: Sequence[StandingRun], with_repo: bool) -> str:
    """Format a table with a row for each loop."""
    return format_table(_HEADINGS, [_make_row(loop, with_repo) for loop in loops])


def format_overview(loop: StandingRun) -> Iterator[Text]:
    """Yield the lines that describe one loop."""
    standing, last_tick = loop.standing, loop.standing.last_tick
    why = f"  {loop.reason}"
    if last_tick and loop.reason == last_tick.said:
        # Leave the reason out, because the field "Last" below shows the same text.
        why = ""
    yield format_line((standing.state.upper(), f"bold {phrases.choose_colour(loop.outcome)}"), why)
    yield format_line()
    yield format_field("Loop", loop.run)
    yield format_field("Goal", one_line(loop.goal, 300))
    yield format_field(
        "Spec", f"{one_line(standing.spec or 'from Python', 400)}, {_describe_acceptance(standing)}"
    )
    schedule = f"cron {standing.cron}"
    if standing.every:
        schedule = f"every {format_duration(standing.every)}"
    yield format_field(
        "Repeat", f"{schedule}, {standing.timezone}; {format_count(standing.ticks, 'tick')} so far"
    )
    if last_tick:
        yield format_field("Last", f"{_format_local_time(last_tick.at)}, {one_line(last_tick.said, 600)}")
    if standing.next_tick:
        yield format_field("Next", _format_local_time(standing.next_tick))
    yield format_field("Today", describe_day(standing.today))
    if standing.awaiting:
        yield format_field("Review", format_list(standing.awaiting, 10))


def _make_row(loop: StandingRun, with_repo: bool) -> tuple[str, ...]:
    standing = loop.standing
    last_tick = next_tick = "-"
    if standing.last_tick:
        last_tick = f"{_format_local_time(standing.last_tick.at)}, {standing.last_tick.found}"
    if standing.next_tick:
        next_tick = _format_local_time(standing.next_tick)
    goal = one_line(loop.goal, 40)
    if with_repo:
        goal += f"  ({one_line(loop.repo)})"
    return loop.run, standing.state, last_tick, next_tick, describe_day(standing.today), goal


def _describe_acceptance(standing: LoopSummary) -> str:
    """Say whether a person has approved the spec and its rule files, so that the loop may run unattended."""
    if standing.accepted:
        return "accepted"
    return "not accepted, so it ticks only by hand"


def _format_local_time(timestamp: str) -> str:
    """Format an ISO timestamp in the reader's own time zone."""
    return f"{datetime.fromisoformat(timestamp).astimezone():%b %d %H:%M %Z}"


def describe_day(day: DaySummary) -> str:
    turns = format_count(day.turns, "turn")
    if day.max_turns:
        turns = f"{day.turns} of {format_count(day.max_turns, 'turn')}"
    if day.cost is None and day.turns:
        return f"{turns}, cost unknown"
    cost = f"${day.cost or 0:,.2f}"
    if day.max_cost:
        cost += f" of ${day.max_cost:,.2f}"
    return f"{turns}, {cost}"
