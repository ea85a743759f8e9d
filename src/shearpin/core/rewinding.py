"""A journal from another machine, cut back to the work that came with it. What was spent stays spent."""

from collections.abc import Container, Sequence

from shearpin.core.events import Event, Noticed, Spent, TurnEnded, TurnStarted
from shearpin.core.state import replay
from shearpin.core.summary import Run
from shearpin.core.usage import Usage


def rewound(events: Sequence[Event], commits: Container[str], seen: Run | None) -> list[Event]:
    """The first turn with no snapshot among `commits` is withdrawn, and all after it is dropped.

    `seen` is the run as it was last heard of, which may be later than the journal.
    """
    if (cut := _first_lost(events, commits)) is None:
        return list(events)
    kept, whole, turn = events[: cut + 1], replay(events), events[cut]
    assert isinstance(turn, TurnStarted)
    before = replay(kept)
    totals = [whole.usage, *([seen.usage] if seen else [])]
    stamp = {"at": events[-1].at, "elapsed": max(whole.elapsed, seen.seconds if seen else 0)}
    ending: list[Event] = [
        Spent(turn=turn.turn, usage=_since(before.usage, totals)),
        TurnEnded(turn=turn.turn, snapshot=before.snapshot(before.head), ending="set back"),
        Noticed(message=f"Turn {turn.turn} was lost with its worker and taken again. What it spent counts."),
    ]
    return [*kept, *(event.model_copy(update=stamp) for event in ending)]


def _first_lost(events: Sequence[Event], commits: Container[str]) -> int | None:
    open_turn = None
    for place, event in enumerate(events):
        if isinstance(event, TurnStarted):
            open_turn = place
        elif isinstance(event, TurnEnded):
            if event.snapshot.commit not in commits:
                break
            open_turn = None
    return open_turn


def _since(before: Usage, totals: list[Usage]) -> Usage:
    tokens = max((each.tokens for each in totals if each.tokens is not None), default=None)
    cost = max((each.cost for each in totals if each.cost is not None), default=None)
    return Usage(
        tokens=tokens and max(tokens - (before.tokens or 0), 0),
        cost=cost and max(round(cost - (before.cost or 0), 9), 0),
        estimated=totals[-1].estimated,
        subscription=totals[-1].subscription,
    )
