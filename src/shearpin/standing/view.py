"""Standing loops, for a person."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.text import Text

from shearpin.core.durations import show_duration
from shearpin.core.text import counted, listed, one_line
from shearpin.standing.summary import DaySummary, LoopSummary, StandingRun
from shearpin.views import phrases
from shearpin.views.lines import format_field, format_line
from shearpin.views.status_table import format_table

_HEADINGS = ("LOOP", "STATE", "LAST TICK", "NEXT TICK", "TODAY", "GOAL")


def listing(loops: Sequence[StandingRun], with_repo: bool) -> str:
    return format_table(_HEADINGS, [_row(loop, with_repo) for loop in loops])


def overview(loop: StandingRun) -> Iterator[Text]:
    standing, last = loop.standing, loop.standing.last_tick
    why = "" if last and loop.reason == last.said else f"  {loop.reason}"
    yield format_line((standing.state.upper(), f"bold {phrases.choose_colour(loop.outcome)}"), why)
    yield format_line()
    yield format_field("Loop", loop.run)
    yield format_field("Goal", one_line(loop.goal, 300))
    yield format_field("Spec", f"{one_line(standing.spec or 'from Python', 400)}, {_acceptance(standing)}")
    clock = f"every {show_duration(standing.every)}" if standing.every else f"cron {standing.cron}"
    yield format_field("Repeat", f"{clock}, {standing.timezone}; {counted(standing.ticks, 'tick')} so far")
    if last:
        yield format_field("Last", f"{_moment(last.at)}, {one_line(last.said, 600)}")
    if standing.next_tick:
        yield format_field("Next", _moment(standing.next_tick))
    yield format_field("Today", _spend(standing.today))
    if standing.awaiting:
        yield format_field("Review", listed(standing.awaiting, 10))


def _row(loop: StandingRun, with_repo: bool) -> tuple[str, ...]:
    standing, last = loop.standing, loop.standing.last_tick
    return (
        loop.run,
        standing.state,
        f"{_moment(last.at)}, {last.found}" if last else "-",
        _moment(standing.next_tick) if standing.next_tick else "-",
        _spend(standing.today),
        one_line(loop.goal, 40) + (f"  ({one_line(loop.repo)})" if with_repo else ""),
    )


def _acceptance(standing: LoopSummary) -> str:
    return "accepted" if standing.accepted else "not accepted, so it ticks only by hand"


def _moment(stamp: str) -> str:
    """By the reader's own clock."""
    return f"{datetime.fromisoformat(stamp).astimezone():%b %d %H:%M %Z}"


def _spend(day: DaySummary) -> str:
    turns = (
        f"{day.turns} of {counted(day.max_turns, 'turn')}" if day.max_turns else counted(day.turns, "turn")
    )
    if day.cost is None and day.turns:
        return f"{turns}, cost unknown"
    return f"{turns}, ${day.cost or 0:,.2f}" + (f" of ${day.max_cost:,.2f}" if day.max_cost else "")
