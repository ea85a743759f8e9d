"""What kind of loop a spec is, how often it comes round, and the most that it can spend."""

import math
from collections.abc import Iterator
from datetime import datetime
from itertools import islice, pairwise

from cronsim import CronSim

from shearpin.auditing.context import AuditContext
from shearpin.auditing.results import Fault, WorstCase
from shearpin.core.durations import DAY, show_duration
from shearpin.core.repeat_spec import Repeat
from shearpin.core.spec import Spec
from shearpin.core.text import counted


def classify_loop(spec: Spec) -> str:
    if spec.queue:
        return "document queue"
    if not spec.repeat:
        return "plan, build, judge" if spec.plan else "servo"
    return "schedule" if spec.repeat.cron else "regulator with an exit" if spec.repeat.until else "regulator"


def find_unused_settings(context: AuditContext) -> Iterator[Fault]:
    """Those that mean nothing in this kind of loop."""
    spec = context.spec
    if spec.plan and not spec.plans:
        message = "a queue or a standing loop does not plan; it only protects what [plan] `writes`"
        yield context.make_fault("unused-setting", ("plan",), None, message, "warning")
    if spec.queue and spec.repeat and spec.repeat.confirm > 1:
        message = "a queue takes an open row at once, whatever `confirm` says"
        yield context.make_fault("unused-setting", ("repeat", "confirm"), None, message, "warning")


def compute_longest_gap(repeat: Repeat) -> float:
    """Seconds between ticks. For `cron`, in whole days, so that a change of the clocks does not count."""
    if not repeat.cron:
        return repeat.every or 0
    days = _times(" ".join(["0", "0", *repeat.cron.split()[-3:]]), 400)
    return max(((b - a).total_seconds() for a, b in pairwise(days)), default=0)


def compute_worst_case(spec: Spec) -> WorstCase:
    budget, repeat = spec.budget, spec.repeat
    runs = 2 if spec.plans else 1
    turns, cost = runs * budget.max_turns, runs * budget.max_cost
    if repeat and repeat.act == "notify":
        return WorstCase(per="day", turns=0, cost=0, summary="nothing, since no agent is started")
    known = "where the cost is known" if budget.cost_is_explicit else "where the cost is billed and known"
    each = f"{counted(turns, 'turn')}, {show_duration(runs * budget.max_time)} and ${cost:,.2f}"
    if not repeat:
        if spec.queue:
            return WorstCase(per="row", turns=turns, cost=cost, summary=f"{each} for each row, {known}")
        whole = " for planning and building" if spec.plan else ""
        return WorstCase(
            per="plan" if spec.plan else "run", turns=turns, cost=cost, summary=f"{each}{whole}, {known}"
        )
    # One tick of a queue may work through any number of rows.
    due = math.inf if spec.queue else _ticks_a_day(repeat)
    most = min(repeat.max_turns_per_day or math.inf, due * turns)
    spend = min(repeat.max_cost_per_day or math.inf, min(due, most) * cost)
    money = f"${spend:,.2f} a day (${30 * spend:,.2f} in 30 days)" if spend < math.inf else "any sum a day"
    count = counted(most, "turn") if most < math.inf else "any number of turns"
    return WorstCase(
        per="day",
        turns=int(most) if most < math.inf else None,
        cost=spend if spend < math.inf else None,
        summary=f"{count} and {money}, {'where the cost is known' if repeat.max_cost_per_day else known}",
    )


def _ticks_a_day(repeat: Repeat) -> int:
    if not repeat.cron:
        return math.ceil(DAY / (repeat.every or DAY))
    times = _times(repeat.cron, 1441)
    return sum(time.date() == times[0].date() for time in times)


def _times(cron: str, most: int) -> list[datetime]:
    # From just before midnight, so that the first day is whole.
    return list(islice(CronSim(cron, datetime(2023, 12, 31, 23, 59, 59)), most))
