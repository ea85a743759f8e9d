"""A journal from another machine, cut back to the work that came with it. What was spent stays spent."""

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from shearpin.core.events import Event, Noticed, Spent, TurnEnded, TurnStarted
from shearpin.core.state import replay
from shearpin.core.usage import Usage


class ReportedSpend(NamedTuple):
    """What Temporal last knew of a run's spend, which may be later than its journal."""

    usage: Usage
    seconds: float = 0


def rewound(events: Sequence[Event], commits: Container[str], heard: ReportedSpend) -> list[Event]:
    """The first turn whose snapshot is needed, and is not among `commits`, is withdrawn with all after it."""
    whole = replay(events)
    spare = {whole.snapshot(step.number).commit for step in whole.turns if step.result == "reverted"}
    if (cut := _first_lost(events, lambda commit: commit in commits or commit in spare)) is None:
        return list(events)
    kept, turn = events[: cut + 1], events[cut]
    assert isinstance(turn, TurnStarted)
    before, totals = replay(kept), [whole.usage, heard.usage]
    stamp = {"at": events[-1].at, "elapsed": max(whole.elapsed, heard.seconds)}
    ending: list[Event] = [
        Spent(turn=turn.turn, usage=_since(before.usage, totals)),
        TurnEnded(turn=turn.turn, snapshot=before.snapshot(before.head), ending="set back"),
        Noticed(message=f"Turn {turn.turn} was lost with its worker and taken again. What it spent counts."),
    ]
    return [*kept, *(event.model_copy(update=stamp) for event in ending)]


def _first_lost(events: Sequence[Event], is_there: Callable[[str], bool]) -> int | None:
    open_turn = None
    for place, event in enumerate(events):
        if isinstance(event, TurnStarted):
            open_turn = place
        elif isinstance(event, TurnEnded):
            if not is_there(event.snapshot.commit):
                break
            open_turn = None
    return open_turn


def _since(before: Usage, totals: list[Usage]) -> Usage:
    tokens = max((each.tokens for each in totals if each.tokens is not None), default=None)
    cost = max((each.cost for each in totals if each.cost is not None), default=None)
    return Usage(
        tokens=tokens and max(tokens - (before.tokens or 0), 0),
        cost=cost and max(round(cost - (before.cost or 0), 9), 0),
        estimated=any(each.estimated for each in totals),
        subscription=any(each.subscription for each in totals),
    )
