"""This module works out what kind of loop a spec is, how often it ticks, and the most that it can spend."""

import math
from collections.abc import Iterator
from datetime import datetime
from itertools import islice, pairwise

from cronsim import CronSim

from shearpin.auditing.context import AuditContext
from shearpin.auditing.results import Fault, WorstCase
from shearpin.core.durations import DAY, format_duration
from shearpin.core.repeat_spec import Repeat
from shearpin.core.spec import Spec
from shearpin.core.text import format_count

_IF_COST_IS_KNOWN = "where the cost is known"
_DAYS_TO_SAMPLE = 400
"""This is more than a year of daily ticks, so that the sample includes the longest gap."""
_MINUTES_PER_DAY = 1440


def classify_loop(spec: Spec) -> str:
    """Return the value for `Audit.kind`. Scripts read these words in the JSON, so they must not change.

    A "servo" is a one-off loop, and a "regulator" is a standing loop that ticks at an interval.
    """
    if spec.queue:
        return "document queue"
    if not spec.repeat:
        return "plan, build, judge" if spec.plan else "servo"
    if spec.repeat.cron:
        return "schedule"
    if spec.repeat.until:
        return "regulator with an exit"
    return "regulator"


def find_unused_settings(context: AuditContext) -> Iterator[Fault]:
    """Report the settings that mean nothing in this kind of loop."""
    spec = context.spec
    if spec.plan and not spec.needs_planning_run:
        message = "a queue or a standing loop does not plan; it only protects what [plan] `writes`"
        yield context.make_fault("unused-setting", ("plan",), value=None, message=message, severity="warning")
    if spec.queue and spec.repeat and spec.repeat.confirm > 1:
        message = "a queue takes an open row at once, whatever `confirm` says"
        yield context.make_fault(
            "unused-setting", ("repeat", "confirm"), value=None, message=message, severity="warning"
        )


def compute_longest_gap(repeat: Repeat) -> float:
    """Return the longest time between two ticks, in seconds.

    For `cron`, the minute and hour are replaced with midnight, so that a change of the clocks does not matter.
    """
    if not repeat.cron:
        return repeat.every or 0
    day_month_and_weekday = repeat.cron.split()[-3:]
    days = _list_tick_times(" ".join(["0", "0", *day_month_and_weekday]), _DAYS_TO_SAMPLE)
    return max(((later - earlier).total_seconds() for earlier, later in pairwise(days)), default=0)


def compute_worst_case(spec: Spec) -> WorstCase:
    budget = spec.budget
    # With `[plan]`, one run writes the plan and a second run does the work. Each run may spend the whole
    # budget.
    runs = 2 if spec.needs_planning_run else 1
    turns, cost = runs * budget.max_turns, runs * budget.max_cost
    caveat = _IF_COST_IS_KNOWN if budget.cost_is_explicit else "where the cost is billed and known"
    if spec.repeat:
        return _compute_worst_day(spec, spec.repeat, turns, cost, caveat)
    limits = f"{format_count(turns, 'turn')}, {format_duration(runs * budget.max_time)} and ${cost:,.2f}"
    if spec.queue:
        return WorstCase(per="row", turns=turns, cost=cost, summary=f"{limits} for each row, {caveat}")
    if spec.plan:
        return WorstCase(
            per="plan", turns=turns, cost=cost, summary=f"{limits} for planning and building, {caveat}"
        )
    return WorstCase(per="run", turns=turns, cost=cost, summary=f"{limits}, {caveat}")


def _compute_worst_day(
    spec: Spec, repeat: Repeat, turns_per_run: int, cost_per_run: float, caveat: str
) -> WorstCase:
    if repeat.act == "notify":
        return WorstCase(per="day", turns=0, cost=0, summary="nothing, since no agent is started")
    # A queue has no limit on its runs, because one tick may work through any number of rows.
    max_runs = math.inf if spec.queue else _count_ticks_per_day(repeat)
    max_turns = min(repeat.max_turns_per_day or math.inf, max_runs * turns_per_run)
    max_cost = min(repeat.max_cost_per_day or math.inf, min(max_runs, max_turns) * cost_per_run)
    turns, turns_text = None, "any number of turns"
    if max_turns < math.inf:
        turns, turns_text = int(max_turns), format_count(max_turns, "turn")
    cost, cost_text = None, "any sum a day"
    if max_cost < math.inf:
        cost, cost_text = max_cost, f"${max_cost:,.2f} a day (${30 * max_cost:,.2f} in 30 days)"
    if repeat.max_cost_per_day:
        caveat = _IF_COST_IS_KNOWN
    return WorstCase(per="day", turns=turns, cost=cost, summary=f"{turns_text} and {cost_text}, {caveat}")


def _count_ticks_per_day(repeat: Repeat) -> int:
    if not repeat.cron:
        return math.ceil(DAY / (repeat.every or DAY))
    # List enough ticks to get past the first day even at one a minute, and count those of the first day.
    times = _list_tick_times(repeat.cron, _MINUTES_PER_DAY + 1)
    return sum(time.date() == times[0].date() for time in times)


def _list_tick_times(cron: str, limit: int) -> list[datetime]:
    # Start just before midnight, so that the first day is complete.
    return list(islice(CronSim(cron, datetime(2023, 12, 31, 23, 59, 59)), limit))
