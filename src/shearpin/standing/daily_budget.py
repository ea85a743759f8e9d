"""This module keeps a standing loop's daily budget. It adds up today's turns, and works out what is left for a run."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, time

from shearpin.core.events import (
    AttemptSpent,
    Event,
    ExaminerSpent,
    ExaminerStarted,
    Spent,
    TurnEnded,
    TurnStarted,
)
from shearpin.core.record import Record
from shearpin.core.repeat_spec import Repeat
from shearpin.core.spec import Budget
from shearpin.core.text import format_count
from shearpin.core.usage import Usage

_COST_DECIMALS = 9
"""Costs are rounded to this many decimals, so that a floating-point error leaves no sliver of budget."""


class TurnCharge(Record):
    """The spend of one turn. All of it counts on the day when the turn started, which is the time `at`."""

    at: float
    usage: Usage
    free: bool = False
    """True if this does not count towards the day's turns, though its cost still counts.

    That applies to a call of the examiner, and to a turn that had a setback.
    """


class DailySpend(Record):
    turns: int = 0
    cost: float | None = None
    unpriced: int = 0
    """The number of turns whose cost is unknown."""


@dataclass(frozen=True)
class DailyBudgetLeft:
    """The turns and the cost that are left today. None means that there is no such limit."""

    turns: int | None
    cost: float | None
    exhausted_reason: str | None
    """The reason why no more runs may start today, if there is one."""


def collect_charges(events: Iterable[Event]) -> list[TurnCharge]:
    charges: list[TurnCharge] = []
    attempt_usages: dict[int, Usage] = {}
    for event in events:
        match event:
            case TurnStarted():
                charges.append(TurnCharge(at=event.at, usage=Usage()))
                attempt_usages.clear()
            case AttemptSpent():
                attempt_usages[event.attempt] = event.usage
                charges[-1] = charges[-1].model_copy(update={"usage": sum(attempt_usages.values(), Usage())})
            case ExaminerStarted():
                charges.append(TurnCharge(at=event.at, usage=Usage(), free=True))
            case Spent() | ExaminerSpent():
                charges[-1] = charges[-1].model_copy(update={"usage": event.usage})
            case TurnEnded(ending="set back"):
                charges[-1] = charges[-1].model_copy(update={"free": True})
    return charges


def find_midnight(repeat: Repeat, now: float) -> float:
    """Return the time at which the day of `now` began, in the loop's time zone."""
    return datetime.combine(datetime.fromtimestamp(now, repeat.zone).date(), time(), repeat.zone).timestamp()


def sum_spend(charges: Iterable[TurnCharge], since: float) -> DailySpend:
    # Charges in the future count too, so that setting the clock back frees no budget.
    recent = [charge for charge in charges if charge.at >= since]
    turns = [charge for charge in recent if not charge.free]
    return DailySpend(
        turns=len(turns),
        cost=sum((charge.usage for charge in recent), Usage()).cost,
        unpriced=sum(charge.usage.cost is None for charge in turns),
    )


def compute_budget_left(repeat: Repeat, budget: Budget, today: DailySpend) -> DailyBudgetLeft:
    turns, cost, exhausted_reason = None, None, None
    if repeat.max_turns_per_day:
        turns = repeat.max_turns_per_day - today.turns
        if turns <= 0:
            exhausted_reason = f"max_turns_per_day reached: {format_count(today.turns, 'turn')}"
    elif repeat.max_cost_per_day and today.unpriced:
        # An unknown cost is not zero. If the limit on cost cannot be enforced, allow only one run's turns a day.
        turns = budget.max_turns - today.unpriced
        if turns <= 0:
            exhausted_reason = (
                "max_cost_per_day cannot be enforced, because the agent reports no cost, so the day ends at "
                f"max_turns, {format_count(budget.max_turns, 'turn')}; set max_turns_per_day"
            )
    if repeat.max_cost_per_day:
        cost = round(repeat.max_cost_per_day - (today.cost or 0), _COST_DECIMALS)
        if cost <= 0:
            exhausted_reason = (
                f"max_cost_per_day reached: ${today.cost:,.2f} of ${repeat.max_cost_per_day:,.2f}"
            )
    return DailyBudgetLeft(turns, cost, exhausted_reason)


def cap_budget(
    budget: Budget, left: DailyBudgetLeft, *, agent_reports_cost: bool, turns: int = 0, cost: float = 0
) -> Budget:
    """Lower a run's budget to what the day has left. The run has already used `turns` and `cost`.

    `agent_reports_cost` is true if the agent is known to report its cost. Only then is the lowered `max_cost` marked
    as explicitly set, because an explicit limit ends a run whose agent reports no cost. Without that
    mark, the lowered limit applies as the default limit does: only to costs that are billed and known.
    """
    values, explicit_keys = dict(budget), set(budget.model_fields_set)
    if left.turns is not None:
        values["max_turns"] = min(budget.max_turns, turns + max(left.turns, 0))
        explicit_keys.add("max_turns")
    if left.cost is not None:
        values["max_cost"] = min(budget.max_cost, round(cost + max(left.cost, 0), _COST_DECIMALS))
        if agent_reports_cost:
            explicit_keys.add("max_cost")
    return Budget.model_construct(explicit_keys, **values)
