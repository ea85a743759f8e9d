"""This module decides whether the budget ends a run."""

from shearpin.core.decisions.kinds import EndRun
from shearpin.core.durations import format_duration
from shearpin.core.spec import Budget
from shearpin.core.state import RunState
from shearpin.core.text import format_count


def end_if_out_of_budget(budget: Budget, state: RunState) -> EndRun | None:
    if state.turns_used >= budget.max_turns:
        return EndRun(
            "exhausted", "max-turns", f"max_turns reached: {format_count(state.turns_used, 'turn')}"
        )
    if state.elapsed >= budget.max_time:
        return EndRun("exhausted", "max-time", f"max_time reached: {format_duration(budget.max_time)}")
    return find_overspend(budget, state)


def find_overspend(budget: Budget, state: RunState) -> EndRun | None:
    """Return the ending if the limit on tokens or cost is reached.

    `loop/turn_monitor.py` also calls this, to end a turn that is still running.
    """
    tokens = state.usage.tokens or 0
    if budget.max_tokens is not None and tokens >= budget.max_tokens:
        return EndRun("exhausted", "max-tokens", f"max_tokens reached: {tokens:,} of {budget.max_tokens:,}")
    cost = get_cost_against_limit(budget, state) or 0
    if cost >= budget.max_cost:
        return EndRun("exhausted", "max-cost", f"max_cost reached: ${cost:,.2f} of ${budget.max_cost:,.2f}")
    return None


def get_cost_against_limit(budget: Budget, state: RunState) -> float | None:
    """Return the cost that counts against `max_cost`. The default limit counts only what is billed."""
    if budget.cost_is_explicit:
        return state.usage.cost
    return state.billed_cost
