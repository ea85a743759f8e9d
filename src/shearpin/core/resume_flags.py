"""This module works out the flags of `shearpin resume` that a run needs in order to go on."""

import math

from shearpin.core.decisions.agents import find_unenforceable_limits, format_no_limit_flags
from shearpin.core.decisions.budget import get_cost_against_limit
from shearpin.core.durations import format_duration
from shearpin.core.state import RunState

PLACEHOLDER = "…"
"""What a printed command has in place of the text that a person must write."""


def list_budget_flags(state: RunState) -> list[str]:
    """Return the flags that lift each limit in the run's way. A limit that was reached becomes twice what was spent."""
    budget, usage = state.spec.budget, state.usage
    flags = []
    unenforceable = find_unenforceable_limits(budget, state)
    if unenforceable:
        flags.append(format_no_limit_flags(unenforceable))
    if state.turns_used >= budget.max_turns:
        flags.append(f"--max-turns {state.turns_used * 2}")
    if state.elapsed >= budget.max_time:
        flags.append(f"--max-time {format_duration(math.ceil(state.elapsed * 2))}")
    elif state.end and state.end.cause == "max-time":
        # A run with `[measure]` ends early, to leave time for its final measurement.
        flags.append(f"--max-time {format_duration(math.ceil(budget.max_time * 2))}")
    tokens = usage.tokens or 0
    if budget.max_tokens and tokens >= budget.max_tokens and "max_tokens" not in unenforceable:
        flags.append(f"--max-tokens {tokens * 2}")
    is_cost_limit_reached = (get_cost_against_limit(budget, state) or 0) >= budget.max_cost
    if usage.cost and is_cost_limit_reached and "max_cost" not in unenforceable:
        doubled_cents = math.ceil(usage.cost * 200)
        flags.append(f"--max-cost {doubled_cents / 100:g}")
    return flags
