"""Truncate a journal from another machine at the first turn whose snapshot is missing.

The tokens and money that the lost turns spent still count against the budget.
"""

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from shearpin.core.events import (
    AttemptEnded,
    AttemptSpent,
    Event,
    ExaminerSpent,
    Noticed,
    Spent,
    TurnEnded,
    TurnStarted,
)
from shearpin.core.fold import replay
from shearpin.core.state import RunState
from shearpin.core.usage import Usage


class ReportedSpend(NamedTuple):
    """What Temporal last knew of a run's spend, which may be later than its journal."""

    usage: Usage
    seconds: float = 0


def rewind_journal(events: Sequence[Event], commits: Container[str], reported: ReportedSpend) -> list[Event]:
    """Withdraw the first turn whose snapshot is needed but not among `commits`, and all events after it."""
    full_state = replay(events)
    # No later turn builds on a reverted one, so the run can do without its snapshot.
    reverted = {
        full_state.snapshot(step.number).commit for step in full_state.turns if step.result == "reverted"
    }
    lost_index = _find_first_lost_turn(events, lambda commit: commit in commits or commit in reverted)
    if lost_index is None:
        return [*events, *_add_lost_examiner_spend(full_state, reported)]
    turn = events[lost_index]
    assert isinstance(turn, TurnStarted)
    if turn.turn == len(full_state.turns) and _has_usable_attempts(full_state, commits):
        return [*events, *_end_lost_attempts(full_state, reported)]
    # Record the turn's start again without its attempts, because its spend is known only as a total.
    kept = [
        *events[:lost_index],
        TurnStarted(turn=turn.turn, agent=turn.agent, at=turn.at, elapsed=turn.elapsed),
    ]
    before = replay(kept)
    times = {"at": events[-1].at, "elapsed": max(full_state.elapsed, reported.seconds)}
    # End the lost turn as "set back" with no changes. Replaying the journal then withdraws the turn, but
    # keeps its spend.
    ending: list[Event] = [
        Spent(turn=turn.turn, usage=_subtract_usage(before.usage, [full_state.usage, reported.usage])),
        TurnEnded(turn=turn.turn, snapshot=before.snapshot(before.head), ending="set back"),
        Noticed(message=f"Turn {turn.turn} was lost with its worker and taken again. What it spent counts."),
    ]
    return [*kept, *(event.model_copy(update=times) for event in ending)]


def _has_usable_attempts(state: RunState, commits: Container[str]) -> bool:
    """Return True if the latest turn has not ended, but its finished attempts left work that can be judged.

    That needs at least one attempt that changed something, and every snapshot among `commits`.
    """
    turn = state.steps[-1]
    has_work = any(attempt.end and attempt.end.changes for attempt in turn.attempts)
    return (
        turn.end is None and has_work and all(commit in commits for commit in turn.list_candidate_commits())
    )


def _end_lost_attempts(state: RunState, reported: ReportedSpend) -> list[Event]:
    """End each attempt that was lost with its worker. The first is charged the spend that the journal lacks."""
    turn = state.steps[-1]
    events: list[Event] = []
    end = TurnEnded(turn=turn.number, snapshot=state.snapshot(state.head), ending="lost")
    for number, step in enumerate(turn.attempts, 1):
        if step.end:
            continue
        if not events:
            usage = step.usage + _subtract_usage(state.usage, [state.usage, reported.usage])
            events.append(AttemptSpent(attempt=number, usage=usage))
        events.append(AttemptEnded(attempt=number, end=end))
    times = {"at": state.now, "elapsed": max(state.elapsed, reported.seconds)}
    return [event.model_copy(update=times) for event in events]


def _add_lost_examiner_spend(state: RunState, reported: ReportedSpend) -> list[Event]:
    """Return an event with what the examiner had spent, if its worker was lost during its call."""
    if state.turns or not state.exam.calls or state.exam.calls[-1].end:
        return []
    earlier_usage = sum(state.exam.usages[:-1], Usage())
    usage = _subtract_usage(earlier_usage, [state.usage, reported.usage])
    return [ExaminerSpent(usage=usage, at=state.now, elapsed=max(state.elapsed, reported.seconds))]


def _find_first_lost_turn(events: Sequence[Event], is_available: Callable[[str], bool]) -> int | None:
    """Return the index of the start of the first turn that never ended, or whose snapshot is not available."""
    open_turn = None
    for index, event in enumerate(events):
        if isinstance(event, TurnStarted):
            open_turn = index
        elif isinstance(event, TurnEnded):
            if not is_available(event.snapshot.commit):
                break
            open_turn = None
    return open_turn


def _subtract_usage(before: Usage, totals: list[Usage]) -> Usage:
    """Return the largest of the totals, less what had been spent before.

    The tokens or the cost stay None if none of the totals gives them.
    """
    tokens = max((total.tokens for total in totals if total.tokens is not None), default=None)
    cost = max((total.cost for total in totals if total.cost is not None), default=None)
    return Usage(
        tokens=tokens and max(tokens - (before.tokens or 0), 0),
        cost=cost and max(round(cost - (before.cost or 0), ndigits=9), 0),
        estimated=any(total.estimated for total in totals),
        subscription=any(total.subscription for total in totals),
    )
