"""These events are about one turn: the call of the agent, the verdict on its files, and what became of them.

The supervisor is the Shearpin process that drives the run and writes its journal.
"""

from typing import Literal

from shearpin.core.consent.proposal import Proposal
from shearpin.core.events.base import JournalEvent, Snapshot
from shearpin.core.goal.tasks import TaskList
from shearpin.core.record import Record, omitted_by_default
from shearpin.core.usage import Usage
from shearpin.core.verdict import Verdict

Ending = Literal["finished", "timed out", "over budget", "ran away", "set back", "stopped", "lost"]
"""How a turn ended.

A turn is `set back` by a quota or a failing server, and then counts against neither `max_turns` nor
`patience`. It `ran away` if the agent was ended for going on without end, as by repeating itself. It is
`lost` if its supervisor died or froze.
"""
Result = Literal["kept", "held", "reverted", "unchanged"]
"""What became of a turn.

A `held` turn is worse than the best, but stays in the agent's files for now, because the budget's `slack`
allows it. The result of a later turn then decides whether the held turn is kept or reverted.
"""


class TurnStarted(JournalEvent):
    type: Literal["turn-started"] = "turn-started"
    turn: int
    agent: int = 0
    """The agent's index in the spec's list."""


class Spent(JournalEvent):
    """The current turn's spend so far. It replaces the turn's earlier figure."""

    type: Literal["spent"] = "spent"
    turn: int
    usage: Usage


class RecordedSetback(Record):
    """Why a turn could not do its work."""

    kind: Literal["quota", "overload", "denied"]
    message: str
    resets_at: float | None = None


class RecordedQuota(Record):
    """The agent's latest report on its subscription's quota."""

    used: float | None = None
    """The fraction of the quota that is used, from 0 to 1."""
    resets_at: float | None = None
    overage: bool = False
    """True if the quota is spent, and requests are being paid for with credits."""


class TurnEnded(JournalEvent):
    """The agent has exited, and its files are in a snapshot.

    A turn that was set back before it changed anything is withdrawn, and the next turn takes its number.
    """

    type: Literal["turn-ended"] = "turn-ended"
    turn: int
    snapshot: Snapshot
    changes: dict[str, tuple[str, str]] = {}
    """Each file's short hash before and after the turn; empty where it did not exist."""
    oversized: dict[str, int] = {}
    """Files that were left out of the snapshot, with their sizes."""
    unseen: tuple[str, ...] = ()
    """A few git-ignored files that the turn wrote, which the judge never sees. Listed only if no other file changed."""
    ending: Ending = "finished"
    failure_status: int | None = omitted_by_default(None)
    """The agent's exit status, if it exited with an error. It is shown, but decides nothing."""
    summary: str = omitted_by_default("")
    """What the agent says that the turn did, and why, in the form of a commit message."""
    last_words: str = ""
    """The end of the agent's last message."""
    tasks: TaskList | None = omitted_by_default(None)
    """The task list in the agent's notes, if they have one."""
    question: str | None = None
    fatal: str | None = None
    """The reason why the agent cannot work at all, such as a missing login."""
    setback: RecordedSetback | None = None
    quota: RecordedQuota | None = None


class Judged(JournalEvent):
    """The verdict on a turn's snapshot. Turn 0 is the baseline."""

    type: Literal["judged"] = "judged"
    turn: int
    verdict: Verdict
    worse: bool = False
    """True if this verdict is worse than that of the best snapshot so far."""
    closer: bool = False
    """True if some check counts fewer problems than in the snapshot that the turn started from."""
    progress: bool = False
    """True if the turn is `closer`, or if a check that has no count now fails in another way."""
    repeats: int | Literal["unrecorded"] | None = omitted_by_default("unrecorded")
    """The number of the earlier step whose state this turn came back to, or None if there is no such step.

    The value is "unrecorded" in journals from releases that lacked this field. `fold.py` then computes it.
    """
    proposal: Proposal | None = omitted_by_default(None)
    """The changes to tests and checks that a person could consent to, if the turn was refused for any."""
    reference: Snapshot | None = omitted_by_default(None)
    """The reference that a consent made, if the turn was judged against one.

    It becomes the run's reference if the turn is kept.
    """


class Settled(JournalEvent):
    """A turn was kept, held, reverted or found to have changed nothing."""

    type: Literal["settled"] = "settled"
    turn: int
    result: Result
    why: str = ""
