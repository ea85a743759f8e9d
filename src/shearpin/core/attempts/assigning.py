"""This module says what each attempt of a turn is to do: a share of the failures, or all of them in its own way."""

import math
from collections.abc import Mapping, Sequence
from statistics import mean
from typing import NamedTuple

from shearpin.core.decisions.agents import list_active_agents
from shearpin.core.decisions.next_turn import compute_cost_left, find_backoff
from shearpin.core.events import AttemptAssignment
from shearpin.core.findings import Finding
from shearpin.core.goal_status import is_goal_met
from shearpin.core.state import RunState
from shearpin.core.verdict import NO_VERDICT

_MAX_STORED_PLACES = 20
_APPROACHES = (
    "Make the most direct change that is right.",
    "Reproduce the problem, and trace it to its root cause before you edit anything.",
    "Read the documents, the tests and the callers first, and work from the behaviour that they promise.",
    "Assume that the obvious cause is not the real one. Look at the inputs, the settings and the helpers.",
    "Rewrite the part that is at fault from its purpose, instead of patching it.",
    "Find how the project solves something similar, or did in its history, and follow that.",
    "List the edge cases first, and design one solution that covers them all.",
    "Start with the part that looks hardest, and simplify the code around it.",
)
_MEASURE_APPROACHES = (
    "Profile first, and go for the largest cost.",
    "Look for a better algorithm.",
    "Look for a data structure or a layout that suits the work better.",
    "Look for work that is done more than once in one run.",
    "Look for work whose result nothing needs.",
    "Look for code that the language or a library of the project does better.",
    "Look at input, output, allocation and copying.",
    "Leave the largest cost to the others, and go for the second largest.",
)


class Share(NamedTuple):
    """An attempt's assignment, with all the failures that it is to work on."""

    assignment: AttemptAssignment
    failures: list[Finding]


def assign_attempts(
    state: RunState, agent: int, groups: Mapping[str | None, Sequence[Finding]]
) -> list[Share]:
    """Split the failures if that is possible and has not just stalled. Otherwise let the attempts compete.

    `agent` is the one whose turn it is. `groups` has the failures by their place, which is None if it is unknown.
    """
    placed = {place: failures for place, failures in groups.items() if place is not None}
    most = _count_affordable_attempts(state, agent)
    if len(placed) > 1 and not state.spec.is_planning and not has_stalled(state):
        return _split(_count_needed_attempts(state, most, placed), agent, placed, groups.get(None, ()))
    return _compete(state, most, agent, [failure for failures in groups.values() for failure in failures])


def has_stalled(state: RunState) -> bool:
    """Return True if the latest turn in which the agents had their chance made no progress."""
    for step in reversed(state.turns):
        was_cut = step.end is not None and step.end.ending in ("stopped", "lost")
        if step.progress:
            return False
        if not step.is_free and not was_cut:
            return True
    return False


def _count_affordable_attempts(state: RunState, agent: int) -> int:
    """Start no attempt for which the others, spending as earlier calls did, would leave nothing."""
    budget, counts = state.spec.budget, [state.spec.parallel]
    usages = [call.usage for call in state.list_calls(agent)]
    cost_left = compute_cost_left(budget, state, agent)
    if cost_left is not None and (costs := [usage.cost for usage in usages if usage.cost]):
        counts.append(math.ceil(round(min(cost_left / mean(costs), counts[0]), 6)))
    if budget.max_tokens and (tokens := [usage.tokens for usage in usages if usage.tokens]):
        counts.append(math.ceil((budget.max_tokens - (state.usage.tokens or 0)) / mean(tokens)))
    return max(min(counts), 1)


def _count_needed_attempts(state: RunState, most: int, groups: Mapping[str, Sequence[Finding]]) -> int:
    """Use fewer attempts than are allowed only if earlier ones have shown that fewer can finish in this turn."""
    most = min(most, len(groups))
    failure_limit, file_limit = _estimate_capacity(state)
    for count in range(2, most):
        if all(
            len(places) <= file_limit and sum(len(groups[place]) for place in places) <= failure_limit
            for places in _deal_out(count, groups)
        ):
            return count
    return most


def _estimate_capacity(state: RunState) -> tuple[float, int]:
    """Return how many failures, and how many files, one attempt gets done. Both are 0 if that is unknown.

    Only an attempt that was left with a part of its share shows how many failures that is.
    """
    gains, file_counts = [], []
    for turn in state.turns:
        before = (state.steps[turn.parent].verdict or NO_VERDICT).distance
        for step in turn.attempts:
            after = (step.verdict or NO_VERDICT).distance
            if step.attempt not in turn.chosen or before is None or after is None:
                continue
            assert step.candidate and step.end
            if 0 < before - after < step.candidate.assignment.failures:
                gains.append(before - after)
                file_counts.append(len(step.end.changes))
    return min(gains, default=0), max(file_counts, default=0)


def _deal_out(count: int, groups: Mapping[str, Sequence[Finding]]) -> list[list[str]]:
    """Give each group, the largest first, to the attempt that has the fewest failures so far."""
    places: list[list[str]] = [[] for _ in range(count)]
    sizes = [0] * count
    for place in sorted(groups, key=lambda place: (-len(groups[place]), place)):
        smallest = sizes.index(min(sizes))
        places[smallest].append(place)
        sizes[smallest] += len(groups[place])
    return places


def _split(
    count: int, agent: int, groups: Mapping[str, Sequence[Finding]], unplaced: Sequence[Finding]
) -> list[Share]:
    shares: list[Share] = []
    for places in _deal_out(count, groups):
        failures = [failure for place in places for failure in groups[place]]
        if not shares:
            failures += unplaced
        assignment = AttemptAssignment(
            agent=agent, places=tuple(places[:_MAX_STORED_PLACES]), failures=len(failures)
        )
        shares.append(Share(assignment, failures))
    return shares


def _compete(state: RunState, count: int, first_agent: int, failures: list[Finding]) -> list[Share]:
    """Deal out the approaches, and the agents that can work now. Each such turn goes on to the next approaches."""
    spec = state.spec
    agents = [first_agent]
    for agent in list_active_agents(spec, state):
        if agent != first_agent and find_backoff(spec.budget, state, agent) is None:
            agents.append(agent)
    approaches = _MEASURE_APPROACHES if spec.measure and is_goal_met(state) else _APPROACHES
    used = sum(len(step.attempts) for step in state.turns if not step.is_split)
    shares = []
    for index in range(count):
        approach = approaches[(used + index) % len(approaches)]
        if rank := index // len(approaches):
            approach += (
                f" Others have this approach too, so take idea number {rank + 1} of those that it gives you."
            )
        shares.append(
            Share(AttemptAssignment(agent=agents[index % len(agents)], approach=approach), failures)
        )
    return shares
