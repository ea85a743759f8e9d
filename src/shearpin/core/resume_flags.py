"""This module works out the flags of `shearpin resume` that a run needs in order to go on."""

import math

from shearpin.core.decisions.agents import find_unenforceable_limits, format_no_limit_flags
from shearpin.core.decisions.budget import get_cost_against_limit
from shearpin.core.durations import format_duration
from shearpin.core.state import RunState

PLACEHOLDER = "…"
"""What a printed command has in place of the text that a person must write."""
_MARGIN = 1.5
"""Later turns may take longer and cost more than the earlier ones, so they get this many times the average."""


def format_request_command(state: RunState, text: str) -> str:
    """Return the command that asks for changes, with the flags that give the run a turn to make them."""
    return " ".join([f"shearpin resume {state.start.run} -m {text}", *list_budget_flags(state)])


def list_budget_flags(state: RunState, more_turns: int = 0, wait: float = 0) -> list[str]:
    """Return the flags that raise each limit that would keep the run from going on.

    A limit that was reached is raised to at least twice what was spent. With `more_turns`, the limits
    allow that many further turns. `wait` is the number of seconds that will pass before the next turn can
    start.
    """
    budget, usage = state.spec.budget, state.usage
    # This is the factor by which the further turns are expected to raise what has been spent.
    growth = 1 + _MARGIN * more_turns / max(state.turns_used, 1)

    def raise_limit(spent: float, limit: float) -> float:
        """Return the new limit, or 0 if the old one is enough."""
        if spent >= limit:
            return spent * max(growth, 2)
        return spent * growth if spent * growth > limit else 0

    flags = []
    unenforceable = find_unenforceable_limits(budget, state)
    if unenforceable:
        flags.append(format_no_limit_flags(unenforceable))
    if state.turns_used + max(more_turns, 1) > budget.max_turns:
        flags.append(f"--max-turns {state.turns_used + (more_turns or state.turns_used)}")
    seconds = raise_limit(state.elapsed, budget.max_time)
    if state.end and state.end.cause == "max-time":
        # A run with `[measure]` ends early, to leave time for its final measurement.
        seconds = max(seconds, budget.max_time * 2)
    if seconds or wait:
        flags.append(f"--max-time {format_duration(math.ceil((seconds or budget.max_time) + wait))}")
    tokens = raise_limit(usage.tokens or 0, budget.max_tokens or math.inf)
    if tokens and "max_tokens" not in unenforceable:
        flags.append(f"--max-tokens {math.ceil(tokens)}")
    if (
        raise_limit(get_cost_against_limit(budget, state) or 0, budget.max_cost)
        and "max_cost" not in unenforceable
    ):
        # Start from the whole cost. Unlike the default limit, an explicit `--max-cost` also counts what a
        # subscription pays for.
        cents = math.ceil(raise_limit(usage.cost or 0, budget.max_cost) * 100)
        flags.append(f"--max-cost {cents / 100:g}")
    return flags
