"""These events are about a whole run: its start, its waits, what a person tells it, its end and its review."""

from typing import Literal

from pydantic import Field, model_validator

from shearpin.core import old_causes
from shearpin.core.causes import Cause, StopCause
from shearpin.core.events.base import JournalEvent, Snapshot
from shearpin.core.findings import AuditWarning
from shearpin.core.record import Record, omitted_by_default
from shearpin.core.spec import Budget, Spec

Outcome = Literal["passed", "exhausted", "escalated", "stopped", "error"]
"""How a run ended. It is `exhausted` if its budget ran out, and `escalated` if it needs a person."""


class AgentInfo(Record):
    name: str
    billing: str | None = None
    """What will be billed, as in "the API key in ANTHROPIC_API_KEY", or None if that is unknown."""


class MachineConditions(Record):
    """The agents and the sandbox that this machine offered when the run was started or resumed."""

    agents: tuple[AgentInfo, ...] = ()
    """The agents, in the order of the spec's list."""
    sandboxed: bool = False
    sandbox_program: str = omitted_by_default("bubblewrap")
    """The program that confines the jobs, if they are sandboxed."""


class Origin(Record):
    """What started a run. No field is set for a one-off loop with checks that a person named."""

    loop: str | None = None
    """The id of the standing loop."""
    row: str | None = None
    """The text in the Problem column of the queue's row, shortened to one line."""
    stage: Literal["plan", "build"] | None = None
    """With `[plan]`, whether the run writes the plan and its tests, or builds what they describe."""
    plan: str | None = None
    """For a building run, the id of the planning run that a person accepted."""
    batch: str | None = None
    """The id of the fleet's batch or schedule."""
    found_checks: bool = omitted_by_default(False)
    """True if the person named no check, so that the project's own test runner and linters became `keep` checks."""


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
    """True if the baseline holds work that the user had not committed."""
    conditions: MachineConditions = Field(default_factory=MachineConditions)
    origin: Origin = Field(default_factory=Origin)
    command: tuple[str, ...] = omitted_by_default(())
    """The words of the `shearpin run` command that a person typed to start a one-off loop."""
    goal_file: str | None = omitted_by_default(None)
    """The absolute path of the file that the goal was read from."""
    source_digest: str | None = omitted_by_default(None)
    """A digest of the spec's file, by which `resume` notices that the file has changed."""
    may_hold_exam: bool = omitted_by_default(False)
    """True if the spec and the kind of agent allow an exam. The baseline's verdict may still rule it out."""
    audit_warnings: tuple[AuditWarning, ...] = omitted_by_default(())
    """What the audit warned of before the run, apart from the rules that the spec waives."""


class Resumed(JournalEvent):
    type: Literal["resumed"] = "resumed"
    budget: Budget
    answer: str | None = None
    conditions: MachineConditions = Field(default_factory=MachineConditions)
    added_hosts: tuple[str, ...] = omitted_by_default(())
    """The entries that a person has added to the spec's `network`."""


class ChangesRequested(Resumed):
    """A person has resumed the run with a request for changes. It cannot pass until a later turn is kept."""

    type: Literal["changes-requested"] = "changes-requested"  # type: ignore[assignment]
    text: str
    by: str
    snapshot: Snapshot
    """The best snapshot at the time of the request."""


class Noticed(JournalEvent):
    """A message for the user. It changes no decision."""

    type: Literal["noticed"] = "noticed"
    message: str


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


class StopAsked(JournalEvent):
    type: Literal["stop-asked"] = "stop-asked"
    cause: StopCause
    reason: str

    # An older release stored no `cause`, so one is derived from the `reason` when such a record is loaded.
    _infer_missing_cause = model_validator(mode="before")(old_causes.add_cause)


class Steered(JournalEvent):
    """A person has given advice to a live run. It joins every later prompt, and changes no decision."""

    type: Literal["steered"] = "steered"
    id: str
    """The id of the request in the run's inbox."""
    text: str
    by: str


class RequestRefused(JournalEvent):
    """A request that another command left in the run's inbox folder was not acted on."""

    type: Literal["request-refused"] = "request-refused"
    id: str
    kind: str | None
    """The kind of the request, or None if the request could not be read."""


class Push(Record):
    """The branch on the remote that a run was pushed to, and the commit that was pushed."""

    branch: str
    commit: str


class Delivered(JournalEvent):
    """The best snapshot was put on a branch in the user's repository."""

    type: Literal["delivered"] = "delivered"
    branch: str
    commit: str
    draft: str | None = None
    """The address of the draft pull request. It is empty if the forge's client printed no address."""
    push: Push | None = omitted_by_default(None)
    """The run's latest push. A later delivery repeats this and `draft`, so that the same draft is updated."""


class Ended(JournalEvent):
    type: Literal["ended"] = "ended"
    outcome: Outcome
    cause: Cause
    reason: str

    # An older release stored no `cause`, so one is derived from the `reason` when such a record is loaded.
    _infer_missing_cause = model_validator(mode="before")(old_causes.add_cause)


class Reviewed(JournalEvent):
    type: Literal["reviewed"] = "reviewed"
    review: Literal["accepted", "rejected"]
    by: str
    """The person who accepted or rejected the run."""
    commit: str
    applied: bool = False
    """True if the change was merged into the user's files."""


class Activity(Record):
    """A line about what the run is doing now. Observers receive it, but it is not written to the journal."""

    type: Literal["activity"] = "activity"
    text: str
    attempt: int | None = omitted_by_default(None)
    """The attempt that is doing this, in a turn that has several."""
