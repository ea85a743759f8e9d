"""The daily budget of a standing loop: what its turns have been charged, and what that leaves for a run."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, time

from shearpin.core.events import Event, Spent, TurnEnded, TurnStarted
from shearpin.core.record import Record
from shearpin.core.repeat_spec import Repeat
from shearpin.core.spec import Budget
from shearpin.core.text import counted
from shearpin.core.usage import Usage


class TurnCharge(Record):
    """One turn. It belongs to the day on which it started, and counts from that moment, finished or not."""

    at: float
    usage: Usage
    free: bool = False
    """It was set back, so its cost counts and the turn does not."""


class DailySpend(Record):
    turns: int = 0
    cost: float | None = None
    unpriced: int = 0
    """The turns whose cost is unknown."""


@dataclass(frozen=True)
class DailyBudgetLeft:
    turns: int | None
    cost: float | None
    spent: str | None
    """Why nothing more may start today."""


def charges(events: Iterable[Event]) -> list[TurnCharge]:
    found: list[TurnCharge] = []
    for event in events:
        match event:
            case TurnStarted():
                found.append(TurnCharge(at=event.at, usage=Usage()))
            case Spent():
                found[-1] = found[-1].model_copy(update={"usage": event.usage})
            case TurnEnded(ending="set back"):
                found[-1] = found[-1].model_copy(update={"free": True})
    return found


def midnight(repeat: Repeat, now: float) -> float:
    """When the day of `now` began."""
    return datetime.combine(datetime.fromtimestamp(now, repeat.zone).date(), time(), repeat.zone).timestamp()


def spend(charged: Iterable[TurnCharge], since: float) -> DailySpend:
    # There is no upper end, so that setting the clock back gives nothing back.
    recent = [charge for charge in charged if charge.at >= since]
    turns = [charge for charge in recent if not charge.free]
    return DailySpend(
        turns=len(turns),
        cost=sum((charge.usage for charge in recent), Usage()).cost,
        unpriced=sum(charge.usage.cost is None for charge in turns),
    )


def left(repeat: Repeat, budget: Budget, today: DailySpend) -> DailyBudgetLeft:
    turns, cost, spent = None, None, None
    if repeat.max_turns_per_day:
        turns = repeat.max_turns_per_day - today.turns
        why = f"max_turns_per_day reached: {counted(today.turns, 'turn')}"
        spent = why if turns <= 0 else None
    elif repeat.max_cost_per_day and today.unpriced:
        # Unknown is not free: a limit that cannot be enforced gives way to the turns of one run.
        turns = budget.max_turns - today.unpriced
        why = (
            "max_cost_per_day cannot be enforced, because the agent reports no cost, so the day ends at "
            f"max_turns, {counted(budget.max_turns, 'turn')}; set max_turns_per_day"
        )
        spent = why if turns <= 0 else None
    if repeat.max_cost_per_day:
        cost = round(repeat.max_cost_per_day - (today.cost or 0), 9)
        if cost <= 0:
            spent = f"max_cost_per_day reached: ${today.cost:,.2f} of ${repeat.max_cost_per_day:,.2f}"
    return DailyBudgetLeft(turns, cost, spent)


def capped(budget: Budget, rest: DailyBudgetLeft, *, priced: bool, turns: int = 0, cost: float = 0) -> Budget:
    """The budget of a run that has used `turns` and `cost`, lowered to what the day has left.

    A limit on cost ends a run whose agent reports none. So until the agent is known to be `priced`, it
    binds as the default does: where a cost is billed and known.
    """
    values, given = dict(budget), set(budget.model_fields_set)
    if rest.turns is not None:
        values["max_turns"] = min(budget.max_turns, turns + max(rest.turns, 0))
        given.add("max_turns")
    if rest.cost is not None:
        values["max_cost"] = min(budget.max_cost, round(cost + max(rest.cost, 0), 9))
        given |= {"max_cost"} if priced else set()
    return Budget.model_construct(given, **values)
