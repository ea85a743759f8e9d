"""This module decides whether an agent is unusable or stuck. An agent is identified by its index in the spec's list.

A setback is a spent quota, a failing server or a denied permission. A free turn does not count against
`max_turns`, and a retired agent gets no more turns.
"""

from collections.abc import Callable

from shearpin.core.backoff import MAX_RETRIES
from shearpin.core.decisions.kinds import EndRun, RetireAgent
from shearpin.core.spec import Budget, Spec
from shearpin.core.state import RunState, Step
from shearpin.core.text import format_count, one_line
from shearpin.core.usage import Usage


def list_active_agents(spec: Spec, state: RunState) -> list[int]:
    return [agent for agent in range(len(spec.agent)) if agent not in state.retired_agents]


def retire_or_end(
    spec: Spec, state: RunState, rule: Callable[[Budget, RunState, int], EndRun | None]
) -> RetireAgent | EndRun | None:
    """Apply a rule to each agent. An agent's problem ends the run only if there is no other to fall back on."""
    agents = list_active_agents(spec, state)
    for agent in agents:
        end = rule(spec.budget, state, agent)
        if end and len(agents) > 1:
            return RetireAgent(agent, end.reason)
        if end:
            return end
    return None


def end_if_agent_is_unusable(_: Budget, state: RunState, agent: int) -> EndRun | None:
    status = state.agent_statuses.get(agent)
    # Give up on a server that has never answered, because its address may be wrong, and no wait would fix that.
    if status and not status.has_answered and status.setbacks_in_a_row > MAX_RETRIES:
        setback = status.setback
        if setback and setback.kind == "overload":
            reason = f"the server failed {status.setbacks_in_a_row} times in a row: {setback.message}"
            return EndRun("error", "server-failing", reason)

    # The other rules apply only if this agent took the latest turn, and the run has not been resumed since.
    if not state.recent_turns:
        return None
    ends = [call.end for call in state.steps[-1].calls if call.agent == agent and call.end]
    if any((end.changes or end.oversized) and not end.fatal for end in ends):
        # One call changed files, so the agent is usable even if its other attempts failed.
        return None
    for end in ends:
        if end.fatal:
            return EndRun("error", "agent-unusable", end.fatal)
        if end.setback and end.setback.kind == "denied":
            reason = f"the agent was denied a permission, and changed nothing: {end.setback.message}"
            return EndRun("error", "permission-denied", reason)
    return None


def end_if_unmetered_or_stuck(budget: Budget, state: RunState, agent: int) -> EndRun | None:
    return _end_if_limit_is_unenforceable(budget, state, agent) or _end_if_stuck(budget, state, agent)


def _end_if_limit_is_unenforceable(budget: Budget, state: RunState, agent: int) -> EndRun | None:
    keys = find_unenforceable_limits(budget, state, agent)
    if not keys:
        return None
    figure_names = {"max_cost": "cost", "max_tokens": "token count"}
    missing = " or ".join(figure_names[key] for key in keys)
    reason = (
        f"{' and '.join(keys)} cannot be enforced, because the agent reports no {missing}; "
        f"resume with {format_no_limit_flags(keys)} to go on regardless"
    )
    return EndRun("error", "limit-unenforceable", reason)


def find_unenforceable_limits(budget: Budget, state: RunState, agent: int | None = None) -> list[str]:
    """Return the keys of the limits that the user set, but for which an agent of the latest turn gave no figure."""
    if not state.recent_turns:
        return []
    calls = [call for call in state.steps[-1].calls if agent in (None, call.agent)]
    return list(dict.fromkeys(key for call in calls for key in _list_unreported_limits(budget, state, call)))


def _list_unreported_limits(budget: Budget, state: RunState, call: Step) -> list[str]:
    if not call.end or call.is_exempt_from_turn_limits or call.end.setback:
        # Ignore a call that met a setback, because the agent may have had nothing to report.
        return []
    usage = call.usage
    if call.end.ending != "finished" or not call.end.changes:
        # A call that was killed, or that did nothing, may have had nothing to report. So look at all of
        # this agent's calls.
        usage = sum((each.usage for each in state.list_calls(call.agent)), Usage())
    keys = []
    if budget.max_tokens is not None and usage.tokens is None:
        keys.append("max_tokens")
    if budget.cost_is_explicit and usage.cost is None:
        keys.append("max_cost")
    return keys


def format_no_limit_flags(keys: list[str]) -> str:
    """Return the flags that remove these limits, such as `--max-cost none`."""
    return " ".join(f"--{key.replace('_', '-')} none" for key in keys)


def _end_if_stuck(budget: Budget, state: RunState, agent: int) -> EndRun | None:
    turns = [
        step for step in state.recent_turns if step.has_called(agent) and not step.is_exempt_from_turn_limits
    ]
    repeated_turns = [step for step in turns if step.repeats is not None]
    if len(repeated_turns) >= 2:
        reason = "flapping: the agent keeps coming back to a state that it has already tried"
        return EndRun("escalated", "flapping", reason)
    stalled_turns = state.count_stalled_turns(agent)
    if stalled_turns < budget.patience:
        return None
    reason = f"no progress in {format_count(stalled_turns, 'turn')}"
    exam = state.best_exam_result
    if exam and exam.shown:  # `shown` is one of the exam's failing tests.
        return EndRun(
            "escalated",
            "exam-failing",
            f"the checks pass, but {reason} on the exam's {one_line(exam.shown.id)}",
        )
    return EndRun("escalated", "no-progress", reason)
