"""These events are about a turn with several attempts, each of which is one call of an agent.

`core/attempts/__init__.py` shows their order.
"""

from typing import Annotated, Literal

from pydantic import Field

from shearpin.core.events.base import JournalEvent
from shearpin.core.events.measuring import (
    Measured,
    PairMeasured,
    SampleFailed,
)
from shearpin.core.events.turns import (
    Judged,
    TurnEnded,
    TurnStarted,
)
from shearpin.core.record import Record, omitted_by_default
from shearpin.core.usage import Usage


class AttemptAssignment(Record):
    """What one attempt is to do. It has either a share of the failures or an approach."""

    agent: int = 0
    """The agent's index in the spec's list."""
    places: tuple[str, ...] = ()
    """The files whose failures make up the share. A long list is cut short."""
    failures: int = 0
    """The number of failures in the share."""
    approach: str = ""
    """How to go about the work, if the attempts compete."""


class AttemptsStarted(TurnStarted):
    """A turn with several attempts has started. They are numbered from 1."""

    type: Literal["attempts-started"] = "attempts-started"  # type: ignore[assignment]
    assignments: tuple[AttemptAssignment, ...]


class AttemptSpent(JournalEvent):
    """An attempt's spend so far. It replaces the attempt's earlier figure."""

    type: Literal["attempt-spent"] = "attempt-spent"
    attempt: int
    usage: Usage


class AttemptEnded(JournalEvent):
    """An attempt's agent has exited, and its files are in a snapshot."""

    type: Literal["attempt-ended"] = "attempt-ended"
    attempt: int
    end: TurnEnded
    changed_lines: int = 0


class AttemptJudged(JournalEvent):
    type: Literal["attempt-judged"] = "attempt-judged"
    attempt: int
    judged: Judged


class AttemptsMerged(JournalEvent):
    """The work of the attempts `added` was put on top of that of the attempts `onto`, and the result was judged."""

    type: Literal["attempts-merged"] = "attempts-merged"
    onto: tuple[int, ...]
    added: tuple[int, ...]
    end: TurnEnded | None = None
    """The merged files. It is None after a conflict, and so is `judged`."""
    judged: Judged | None = None
    is_better: bool = False
    """True if the checks say that the merge is better than `onto` alone."""
    clashes: tuple[str, ...] = ()
    """The tests and checks that fail in the merge, but not in its parts. A long list is cut short."""
    conflicting: int | None = omitted_by_default(None)
    """After a conflict, the first of `added` that could not be merged."""


class CandidateMeasured(JournalEvent):
    """An event of `[measure]` that is about one attempt, or one merge of attempts, and not about the whole turn."""

    type: Literal["candidate-measured"] = "candidate-measured"
    attempts: tuple[int, ...]
    event: Annotated[PairMeasured | SampleFailed | Measured, Field(discriminator="type")]


class AttemptsChosen(JournalEvent):
    """The work of the attempts `chosen` becomes the turn's work. They are kept or reverted with the turn."""

    type: Literal["attempts-chosen"] = "attempts-chosen"
    chosen: tuple[int, ...]
    dropped: dict[int, str] = {}
    """The reason for each other attempt that changed a file. The words follow "it", as in "it broke the build"."""


AttemptEvent = (
    AttemptSpent | AttemptEnded | AttemptJudged | AttemptsMerged | CandidateMeasured | AttemptsChosen
)
