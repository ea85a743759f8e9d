"""Everything that happens in a run. The journal is a list of these, and the state is their fold.

A new meaning gets a new event type. A new field is declared with `omitted_by_default` where it can be, because
an older release refuses a journal that holds a type or a field that it does not know.
"""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from shearpin.core import old_causes
from shearpin.core.causes import Cause, StopCause
from shearpin.core.record import Record, omitted_by_default
from shearpin.core.spec import Budget, Spec
from shearpin.core.usage import Usage
from shearpin.core.verdict import Verdict

Outcome = Literal["passed", "exhausted", "escalated", "stopped", "error"]
Ending = Literal["finished", "timed out", "over budget", "ran away", "set back", "stopped", "lost"]
"""`set back` is by a quota or a failing server. Such a turn uses neither `max_turns` nor `patience`."""
Result = Literal["kept", "held", "reverted", "unchanged"]
"""`held` is worse than the best, but within `slack`: a later turn keeps or reverts it."""


class Snapshot(Record):
    commit: str
    tree: str


class JournalEvent(Record):
    at: float = 0
    """Seconds since the epoch."""
    elapsed: float = 0
    """Seconds that the run has been at work, over all of its resumes."""


class AgentInfo(Record):
    name: str
    billing: str | None = None


class MachineConditions(Record):
    """What was found on the machine at a start or a resume."""

    agents: tuple[AgentInfo, ...] = ()
    """In the spec's order."""
    sandboxed: bool = False


class Origin(Record):
    """What asked for a run. Empty for one that a person started by itself."""

    loop: str | None = None
    """The id of the standing loop."""
    row: str | None = None
    """What tells the queue's row from the others."""
    stage: Literal["plan", "build"] | None = None
    plan: str | None = None
    """For a building run, the id of the planning run that a person accepted."""
    batch: str | None = None
    """The id of the fleet's batch or schedule."""


class Started(JournalEvent):
    type: Literal["started"] = "started"
    run: str
    spec: Spec
    agent: str
    repo: str
    folder: str
    """The subfolder in which the agent and the checks run; empty at the root."""
    base: Snapshot
    uncommitted: bool
    """The baseline holds work that the user had not committed."""
    conditions: MachineConditions = Field(default_factory=MachineConditions)
    origin: Origin = Field(default_factory=Origin)


class Resumed(JournalEvent):
    type: Literal["resumed"] = "resumed"
    budget: Budget
    answer: str | None = None
    conditions: MachineConditions = Field(default_factory=MachineConditions)


class Noticed(JournalEvent):
    """Something that the human should know, which changes no decision."""

    type: Literal["noticed"] = "noticed"
    message: str


class TurnStarted(JournalEvent):
    type: Literal["turn-started"] = "turn-started"
    turn: int
    agent: int = 0
    """Its place in the spec's list."""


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
    """What the agent last said of its subscription's quota."""

    used: float | None = None
    resets_at: float | None = None
    overage: bool = False


class TurnEnded(JournalEvent):
    """A turn that was set back before it changed anything is withdrawn, and the next takes its number."""

    type: Literal["turn-ended"] = "turn-ended"
    turn: int
    snapshot: Snapshot
    changes: dict[str, tuple[str, str]] = {}
    """Each file's short hash before and after the turn; empty where it did not exist."""
    oversized: dict[str, int] = {}
    """Files that were left out of the snapshot, with their sizes."""
    unseen: tuple[str, ...] = ()
    """In a turn that changed nothing, some ignored files that it wrote."""
    ending: Ending = "finished"
    last_words: str = ""
    question: str | None = None
    fatal: str | None = None
    setback: RecordedSetback | None = None
    quota: RecordedQuota | None = None


class WaitStarted(JournalEvent):
    type: Literal["wait-started"] = "wait-started"
    until: float
    why: str


class WaitEnded(JournalEvent):
    type: Literal["wait-ended"] = "wait-ended"


class Retired(JournalEvent):
    """An agent is stuck or unusable, and takes no more turns unless the run is resumed."""

    type: Literal["retired"] = "retired"
    agent: int
    why: str


class Judged(JournalEvent):
    """The verdict on a turn's snapshot. Turn 0 is the baseline."""

    type: Literal["judged"] = "judged"
    turn: int
    verdict: Verdict
    worse: bool = False
    """Than the best snapshot."""
    closer: bool = False
    """Than the snapshot that the turn started from, by a count."""
    progress: bool = False
    """Closer, or failing in another way where there is no count."""
    repeats: int | Literal["unrecorded"] | None = omitted_by_default("unrecorded")
    """The earlier step whose state this turn came back to, if any. Earlier releases did not record it."""


class Settled(JournalEvent):
    type: Literal["settled"] = "settled"
    turn: int
    result: Result
    why: str = ""


class StopAsked(JournalEvent):
    type: Literal["stop-asked"] = "stop-asked"
    cause: StopCause
    reason: str

    _add_cause = model_validator(mode="before")(old_causes.add_cause)


class RequestRefused(JournalEvent):
    """A request in the run's inbox was not acted on."""

    type: Literal["request-refused"] = "request-refused"
    id: str
    kind: str | None
    """None if the request could not be read."""


class Delivered(JournalEvent):
    type: Literal["delivered"] = "delivered"
    branch: str
    commit: str
    draft: str | None = None
    """The address of its draft pull request; empty if the forge's client did not say."""


class Ended(JournalEvent):
    type: Literal["ended"] = "ended"
    outcome: Outcome
    cause: Cause
    reason: str

    _add_cause = model_validator(mode="before")(old_causes.add_cause)


class Reviewed(JournalEvent):
    type: Literal["reviewed"] = "reviewed"
    review: Literal["accepted", "rejected"]
    by: str
    commit: str
    applied: bool = False


Event = Annotated[
    Started
    | Resumed
    | Noticed
    | TurnStarted
    | Spent
    | TurnEnded
    | WaitStarted
    | WaitEnded
    | Retired
    | Judged
    | Settled
    | StopAsked
    | RequestRefused
    | Delivered
    | Ended
    | Reviewed,
    Field(discriminator="type"),
]


class Activity(Record):
    """What is going on at this moment. Observers see it, and the journal does not."""

    type: Literal["activity"] = "activity"
    text: str
