"""This module divides what is left of the budget among a turn's attempts, and says when one has spent its part.

An attempt is one of several calls of an agent in one turn.
"""

from collections.abc import Sequence
from typing import NamedTuple

from shearpin.core.decisions.budget import get_cost_against_limit
from shearpin.core.spec import Budget
from shearpin.core.state import RunState
from shearpin.core.usage import Usage


class AttemptBudget(NamedTuple):
    """What one call of an agent may spend."""

    cost: float
    """Under the default `max_cost`, this limits only a cost that is billed."""
    tokens: int | None


def divide_budget(state: RunState, attempt_count: int) -> AttemptBudget:
    """Return an equal part of the cost and the tokens that are left."""
    budget, tokens = state.spec.budget, None
    cost_left = budget.max_cost - (get_cost_against_limit(budget, state) or 0)
    if budget.max_tokens is not None:
        tokens = (budget.max_tokens - (state.usage.tokens or 0)) // attempt_count
    # Rounding removes the noise of floating-point arithmetic.
    return AttemptBudget(round(cost_left / attempt_count, 9), tokens)


class Spending(NamedTuple):
    """One attempt's part of the budget, and its spend so far."""

    part: AttemptBudget
    usage: Usage
    has_ended: bool


def has_overspent(budget: Budget, own: Spending, attempts: Sequence[Spending]) -> bool:
    """Return True if a running attempt has spent more than it may.

    It may spend its own part of the budget, plus an equal part of what the attempts that have ended left unspent.
    """
    running_count = sum(not attempt.has_ended for attempt in attempts)
    ended = [_compute_remainders(budget, attempt) for attempt in attempts if attempt.has_ended]
    for kind, remainder in _compute_remainders(budget, own).items():
        spare = max(sum(remainders.get(kind, 0) for remainders in ended), 0)
        if round(remainder + spare / running_count, 9) < 0:
            return True
    return False


def _compute_remainders(budget: Budget, spending: Spending) -> dict[str, float]:
    """Return what an attempt has left of each limit that applies to it."""
    part, usage = spending.part, spending.usage
    remainders: dict[str, float] = {}
    if budget.cost_is_explicit or not usage.subscription:
        remainders["cost"] = part.cost - (usage.cost or 0)
    if part.tokens is not None:
        remainders["tokens"] = part.tokens - (usage.tokens or 0)
    return remainders
