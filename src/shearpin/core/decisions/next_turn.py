"""This module decides which agent takes the next turn, or how long to wait for one.

A backoff is the wait after an agent has reported a spent quota or a failing server.
"""

from datetime import UTC, datetime

from shearpin.core.backoff import Backoff, compute_backoff
from shearpin.core.decisions.agents import list_active_agents
from shearpin.core.decisions.budget import get_cost_against_limit
from shearpin.core.decisions.kinds import EndRun, StartTurn, WaitUntil
from shearpin.core.spec import Budget
from shearpin.core.state import RunState


def start_turn_or_wait(budget: Budget, state: RunState, agents: list[int]) -> StartTurn | WaitUntil | EndRun:
    """Give the turn to the first agent that can work. If none can, wait for the first one to recover."""
    time_left = budget.max_time - state.elapsed
    for agent in agents:
        backoff = find_backoff(budget, state, agent)
        if backoff is None:
            timeout = min(budget.turn_timeout, time_left)
            return StartTurn(len(state.steps), timeout, agent, compute_cost_left(budget, state, agent))
        if backoff.is_brief:
            # A server's failure is often short, so wait for it before falling back on another agent.
            return WaitUntil(backoff.until, time_left, backoff.why)

    backoff = find_next_backoff(budget, state)
    assert backoff
    if backoff.until - state.now < time_left:
        return WaitUntil(backoff.until, time_left, backoff.why)
    advice = "It gives no reset; resume later"
    if backoff.is_reset_time:
        # The time is shown in minutes, so round it up.
        reset = datetime.fromtimestamp(backoff.until + 59, UTC)
        advice = f"It resets past max_time; resume after {reset:%Y-%m-%d %H:%M} UTC"
    return EndRun("exhausted", "quota", f"{backoff.why.rstrip('.')}. {advice}")


def find_next_backoff(budget: Budget, state: RunState) -> Backoff | None:
    """Return the backoff that ends first, or None if some agent can work now."""
    backoffs = []
    for agent in list_active_agents(state.spec, state):
        backoff = find_backoff(budget, state, agent)
        if backoff is None:
            return None
        backoffs.append(backoff)
    return min(backoffs, key=lambda backoff: backoff.until)


def find_backoff(budget: Budget, state: RunState, agent: int) -> Backoff | None:
    """Return the wait that keeps this agent from working now, if there is one."""
    if agent not in state.agent_statuses:
        return None
    backoff = compute_backoff(budget, state.agent_statuses[agent])
    if backoff and backoff.until > state.now:
        return backoff
    return None


def compute_cost_left(budget: Budget, state: RunState, agent: int) -> float | None:
    """Return how much the agent may still spend, or None to give the agent no limit.

    A `max_cost` that the user has set always applies. The default does not apply to a subscription, so it is
    used only if the agent's latest call with a known cost was billed.
    """
    usages = [call.usage for call in state.exam.calls if call.agent == agent]
    usages += [call.usage for call in state.list_calls(agent)]
    priced_usages = [usage for usage in usages if usage.cost is not None]
    is_billed = bool(priced_usages) and not priced_usages[-1].subscription
    if budget.cost_is_explicit or is_billed:
        # Rounding removes the noise of floating-point subtraction.
        return round(budget.max_cost - (get_cost_against_limit(budget, state) or 0), 9)
    return None
