"""This module cuts a file's failures into several groups, where that file has too many for one attempt.

An attempt is one of several calls of an agent in one turn. In a split turn each has a share of the
failures, and otherwise they compete on all of them. A place is a file. Attempts that work on one file are
likelier to conflict, so a file's failures stay together unless that would leave other attempts idle.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from shearpin.core.findings import Finding
from shearpin.core.state import RunState, Step
from shearpin.core.verdict import NO_VERDICT

_MANY_FAILURES = 8
"""One call of an agent is expected to fix fewer failures than this, until a turn shows otherwise."""

Clusters = Sequence[Sequence[Finding]]
"""A file's failures, in the file's order. Each cluster holds the failures that are about the same code."""


class Group(NamedTuple):
    """Failures in one file that go to the same attempt."""

    place: str
    failures: Sequence[Finding]


def make_groups(
    state: RunState,
    attempt_count: int,
    by_place: Mapping[str, Sequence[Finding]],
    find_clusters: Callable[[str], Clusters],
) -> list[Group]:
    """Return a group for each place, or several for one that has well over an even share of the failures."""
    even_share = max(sum(map(len, by_place.values())) / attempt_count, 1)
    cuts_small_files = len(by_place) == 1 or any(turn.progress for turn in state.turns)
    keeps_files_whole = _has_mostly_conflicted(state.steps[-1])
    has_outgrown_competing = any(_has_left_many_failures(state, turn) for turn in state.turns)
    groups = []
    for place, failures in by_place.items():
        count = round(len(failures) / even_share)
        is_small = len(failures) < _MANY_FAILURES and not cuts_small_files
        # A file with a build error stays whole, because one such error often causes the others.
        is_broken = any(failure.rule == "broken-build" for failure in failures)
        if count < 2 or is_small or is_broken or keeps_files_whole:
            groups.append(Group(place, failures))
            continue
        clusters = find_clusters(place)
        if len(clusters) < count and has_outgrown_competing:
            clusters = [[failure] for cluster in clusters for failure in cluster]
        groups += [Group(place, piece) for piece in _cut_evenly(clusters, count)]
    return groups


def _has_mostly_conflicted(turn: Step) -> bool:
    """Return True if at least half of a turn's shares were lost to conflicts."""
    merges = [step.candidate.merge for step in turn.merges if step.candidate]
    conflicts = [merge for merge in merges if merge and merge.end is None and len(merge.added) == 1]
    return turn.is_split and 2 * len(conflicts) >= len(turn.attempts)


def _has_left_many_failures(state: RunState, turn: Step) -> bool:
    """Return True if a turn's competing attempts fixed some failures but left most of them.

    That suggests that the remaining failures have separate causes, and can be split among attempts.
    """
    before = (state.steps[turn.parent].verdict or NO_VERDICT).distance
    after = (turn.verdict or NO_VERDICT).distance
    if turn.is_split or not turn.progress or before is None or after is None:
        return False
    return max(before / 2, _MANY_FAILURES) <= after < before


def _cut_evenly(clusters: Clusters, count: int) -> list[list[Finding]]:
    """Join neighbouring clusters into at most `count` pieces of about the same size."""
    if len(clusters) <= count:
        return [list(cluster) for cluster in clusters]
    pieces: list[list[Finding]] = [[] for _ in range(count)]
    total, position = sum(map(len, clusters)), 0
    for cluster in clusters:
        middle = position + len(cluster) / 2
        pieces[int(middle / total * count)] += cluster
        position += len(cluster)
    return [piece for piece in pieces if piece]
