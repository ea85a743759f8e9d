"""This module says what each attempt of a turn is to do: a share of the failures, or all of them in its own way.

An attempt is one of several calls of an agent in one turn. A failure's place is its file, and a group is
some failures in one place that go to the same attempt.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from statistics import mean
from typing import NamedTuple

from shearpin.core.attempts.groups import Clusters, Group, make_groups
from shearpin.core.decisions.agents import list_active_agents
from shearpin.core.decisions.next_turn import compute_cost_left, find_backoff
from shearpin.core.events import AttemptAssignment
from shearpin.core.findings import Finding
from shearpin.core.goal.status import is_goal_met
from shearpin.core.state import RunState
from shearpin.core.verdict import NO_VERDICT

_MAX_STORED_PLACES = 20
_UNKNOWN_PLACE = "the checks' output"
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
    state: RunState,
    agent: int,
    by_place: Mapping[str | None, Sequence[Finding]],
    cluster_failures: Callable[[Sequence[Finding]], Clusters],
) -> list[Share]:
    """Return the assignment of each attempt in the next turn.

    The failures are split among the attempts if that is possible and the last turn made progress.
    Otherwise the attempts compete on all of them. `agent` is the index of the agent that takes this turn.
    In `by_place`, the key None holds the failures whose file is unknown.
    """
    most = _count_affordable_attempts(state, agent)
    placed = {place: failures for place, failures in by_place.items() if place is not None}
    unplaced = by_place.get(None, ())
    if not placed:
        placed, unplaced = {_UNKNOWN_PLACE: unplaced}, ()
    find_clusters = cache(lambda place: cluster_failures(placed[place]))

    def group_for(count: int) -> list[Group]:
        return make_groups(state, count, placed, find_clusters)

    if state.spec.is_planning or has_stalled(state) or len(groups := group_for(most)) < 2:
        all_failures = [failure for failures in by_place.values() for failure in failures]
        return _compete(state, most, agent, all_failures)
    # Start fewer attempts only if earlier ones have shown that fewer can finish in this turn.
    capacity = _estimate_capacity(state)
    for count in range(2, min(most, len(groups))):
        dealt = _deal_out(count, group_for(count))
        if all(map(capacity.is_enough_for, dealt)):
            return _make_shares(dealt, agent, unplaced)
    return _make_shares(_deal_out(most, groups), agent, unplaced)


def has_stalled(state: RunState) -> bool:
    """Return True if the latest turn made no progress.

    A turn without progress is skipped if it was stopped, was lost in a crash, or was not charged to
    `max_turns`, as happens after a spent quota. The turn before it then decides.
    """
    for step in reversed(state.turns):
        was_interrupted = step.end is not None and step.end.ending in ("stopped", "lost")
        if step.progress:
            return False
        if not step.is_exempt_from_turn_limits and not was_interrupted:
            return True
    return False


def _count_affordable_attempts(state: RunState, agent: int) -> int:
    """Return how many attempts the budget can pay for, if each spends as much as the agent's average call."""
    budget, counts = state.spec.budget, [state.spec.parallel]
    usages = [call.usage for call in state.list_calls(agent)]
    cost_left = compute_cost_left(budget, state, agent)
    if cost_left is not None and (costs := [usage.cost for usage in usages if usage.cost]):
        affordable = min(cost_left / mean(costs), state.spec.parallel)
        # Round first, so that the noise of floating-point arithmetic cannot add an attempt.
        counts.append(math.ceil(round(affordable, 6)))
    if budget.max_tokens and (tokens := [usage.tokens for usage in usages if usage.tokens]):
        counts.append(math.ceil((budget.max_tokens - (state.usage.tokens or 0)) / mean(tokens)))
    return max(min(counts), 1)


class _Capacity(NamedTuple):
    """How many failures, and how many files, one attempt gets done. Both are 0 if that is unknown."""

    failures: float
    files: int

    def is_enough_for(self, groups: Sequence[Group]) -> bool:
        places = {group.place for group in groups}
        return len(places) <= self.files and _count_failures(groups) <= self.failures


def _estimate_capacity(state: RunState) -> _Capacity:
    """Estimate how much one attempt gets done.

    The estimate uses only the attempts that were chosen and that fixed just a part of their share. An attempt
    that fixed its whole share might have managed more, so it does not show the limit.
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
    return _Capacity(min(gains, default=0), max(file_counts, default=0))


def _count_failures(groups: Sequence[Group]) -> int:
    return sum(len(group.failures) for group in groups)


def _deal_out(count: int, groups: Sequence[Group]) -> list[list[Group]]:
    """Divide the groups among at most `count` attempts.

    The largest group goes first, and each goes to the attempt that has the fewest failures so far.
    """
    dealt: list[list[Group]] = [[] for _ in range(min(count, len(groups)))]
    sizes = [0] * len(dealt)
    for group in sorted(groups, key=lambda group: (-len(group.failures), group.place)):
        smallest = sizes.index(min(sizes))
        dealt[smallest].append(group)
        sizes[smallest] += len(group.failures)
    return dealt


def _make_shares(dealt: Sequence[Sequence[Group]], agent: int, unplaced: Sequence[Finding]) -> list[Share]:
    """Make a share of each attempt's groups. The first attempt also gets the failures that have no place."""
    shares: list[Share] = []
    for groups in dealt:
        failures = [failure for group in groups for failure in group.failures]
        if not shares:
            failures += unplaced
        places = tuple(dict.fromkeys(group.place for group in groups))[:_MAX_STORED_PLACES]
        shares.append(Share(AttemptAssignment(agent=agent, places=places, failures=len(failures)), failures))
    return shares


def _compete(state: RunState, count: int, first_agent: int, failures: list[Finding]) -> list[Share]:
    """Give every attempt all the failures, its own approach, and one of the agents that can work now.

    Each competing turn starts at the approach after the last one used.
    """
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
        if earlier_uses := index // len(approaches):
            approach += f" Others have this approach too, so take idea number {earlier_uses + 1} of those that it gives you."
        shares.append(
            Share(AttemptAssignment(agent=agents[index % len(agents)], approach=approach), failures)
        )
    return shares
