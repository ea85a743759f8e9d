"""This module defines the events of a run. The journal is a list of events, and `fold.py` folds them into a
state.

Give a new meaning a new event type. Declare a new field with `omitted_by_default` where you can, because
an older release refuses a journal that holds a type or a field that it does not know.

The supervisor is the Shearpin process that drives the run and writes its journal.
"""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from shearpin.core import old_causes
from shearpin.core.causes import Cause, StopCause
from shearpin.core.consent.proposal import Proposal
from shearpin.core.findings import AuditWarning, Finding
from shearpin.core.goal.tasks import TaskList
from shearpin.core.measuring.records import Calibration, Comparison, Pair, Side, Stage, TurnOutcome
from shearpin.core.record import Record, omitted_by_default
from shearpin.core.spec import Budget, Spec
from shearpin.core.usage import Usage
from shearpin.core.verdict import CheckResult, Verdict

Outcome = Literal["passed", "exhausted", "escalated", "stopped", "error"]
"""How a run ended. It is `exhausted` if its budget ran out, and `escalated` if it needs a person."""
Ending = Literal["finished", "timed out", "over budget", "ran away", "set back", "stopped", "lost"]
"""How a turn ended. A turn is `set back` by a quota or a failing server, and then counts against neither
`max_turns` nor `patience`. It is `lost` if its supervisor died or froze.
"""
Result = Literal["kept", "held", "reverted", "unchanged"]
"""What became of a turn.

A `held` turn is worse than the best, but stays in the agent's files for now, because the budget's `slack`
allows it. The result of a later turn then decides whether the held turn is kept or reverted.
"""


class Snapshot(Record):
    commit: str
    tree: str


class JournalEvent(Record):
    at: float = 0
    """The time of the event, in seconds since the epoch."""
    elapsed: float = 0
    """The number of seconds that the run has been working, over all of its resumes."""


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
    """The Problem of the queue's row, shortened to one line."""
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
    """True if the spec and the kind of agent allow an exam. The baseline's verdict then decides."""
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
    """True if this verdict is worse than that of the best snapshot so far."""
    closer: bool = False
    """True if a count is lower than in the snapshot that the turn started from."""
    progress: bool = False
    """True if the turn is `closer`, or if a check that has no count now fails in another way."""
    repeats: int | Literal["unrecorded"] | None = omitted_by_default("unrecorded")
    """The number of the earlier step whose state this turn came back to, or None if there is no such step.

    The value is "unrecorded" in journals from releases that lacked this field. `fold.py` then computes it.
    """
    proposal: Proposal | None = omitted_by_default(None)
    """The changes to tests and checks that a person could consent to, if the turn was refused for any."""
    reference: Snapshot | None = omitted_by_default(None)
    """The consented reference that the turn was judged against. It becomes the run's own if the turn is kept."""


class Settled(JournalEvent):
    """A turn was kept, held, reverted or found to have changed nothing."""

    type: Literal["settled"] = "settled"
    turn: int
    result: Result
    why: str = ""


class ExaminerStarted(JournalEvent):
    """The examiner has been called. Its call is no turn."""

    type: Literal["examiner-started"] = "examiner-started"
    agent: int
    """The agent's index in the spec's list. The spec's own `examiner` has the index after the last of those."""
    name: str
    billing: str | None = None


class ExaminerSpent(JournalEvent):
    """The spend of the examiner's current call so far. It replaces the call's earlier figure."""

    type: Literal["examiner-spent"] = "examiner-spent"
    usage: Usage


class ExaminerEnded(JournalEvent):
    """The examiner has exited, and its files are saved. The fields mean what those of `TurnEnded` do."""

    type: Literal["examiner-ended"] = "examiner-ended"
    ending: Ending = "finished"
    failure_status: int | None = None
    last_words: str = ""
    fatal: str | None = None
    setback: RecordedSetback | None = None
    quota: RecordedQuota | None = None


class ExamPrepared(JournalEvent):
    """The judge has tried the examiner's tests on the baseline, or the run has given up on the examiner."""

    type: Literal["exam-prepared"] = "exam-prepared"
    tests: int = 0
    unusable: dict[str, str] = {}
    """The reason for each test or file that the judge dropped."""
    problem: str | None = None
    """Why the run goes on without an exam, if it does."""
    interface: str = omitted_by_default("")
    """For a feature: what the builder is told of the names and the forms that the tests use."""


class ExamTestDropped(JournalEvent):
    """A person has consented to drop a test from the exam."""

    type: Literal["exam-test-dropped"] = "exam-test-dropped"
    test: str
    by: str
    retry: int | None = omitted_by_default(None)
    """The turn that was reverted for failing the test, and is to be judged again."""


class ExamRechecked(JournalEvent):
    """A test was dropped from a feature's exam, and the judge has run the rest on the baseline again."""

    type: Literal["exam-rechecked"] = "exam-rechecked"
    failing: int


class ExamCommitted(JournalEvent):
    """A person has taken the exam's tests into the run's result."""

    type: Literal["exam-committed"] = "exam-committed"
    snapshot: Snapshot | None
    """None takes the tests out of the result again."""


class ExamAdopted(JournalEvent):
    """A feature has passed its exam, whose tests are now in the result. From here on they are ordinary tests."""

    type: Literal["exam-adopted"] = "exam-adopted"
    turn: int
    snapshot: Snapshot
    """That turn's snapshot, with the exam's files added."""
    tests: dict[str, tuple[str, ...]]
    """The names of the tests in each of the exam's files."""
    results: tuple[CheckResult, ...] = omitted_by_default(())
    """The results of the `done` checks and then the `keep` checks, with the exam's files in place."""
    broken_check: str | None = omitted_by_default(None)
    """A `done` check, or a check that runs tests, which fails only now that the exam's files are in place."""


ExamEvent = (
    ExaminerStarted
    | ExaminerSpent
    | ExaminerEnded
    | ExamPrepared
    | ExamTestDropped
    | ExamRechecked
    | ExamCommitted
    | ExamAdopted
)


class PairMeasured(JournalEvent):
    """One pair of samples. `turn` is the step on its new side. `core/measuring` explains the stages."""

    type: Literal["pair-measured"] = "pair-measured"
    stage: Stage
    turn: int
    pair: Pair


class SampleFailed(JournalEvent):
    """One side of a pair gave no figure."""

    type: Literal["sample-failed"] = "sample-failed"
    stage: Stage
    turn: int
    side: Side
    problem: str


class Calibrated(JournalEvent):
    """The baseline has been measured against itself."""

    type: Literal["calibrated"] = "calibrated"
    calibration: Calibration


class Measured(JournalEvent):
    """The pairs of a turn against the best step have decided. This overrules the flags of the turn's `Judged`."""

    type: Literal["measured"] = "measured"
    turn: int
    against: int
    outcome: TurnOutcome
    comparison: Comparison | None = None
    """It is None if the turn gave no figure."""
    second: Comparison | None = None
    findings: tuple[Finding, ...] = ()
    worse: bool = False
    """True if the turn has proven no gain, and there is no other reason to keep it."""
    repeats: int | None = None


class TargetTested(JournalEvent):
    """New pairs have shown whether the step `turn` meets the target."""

    type: Literal["target-tested"] = "target-tested"
    turn: int
    figure: float
    is_met: bool


class Confirmed(JournalEvent):
    """The final measurement, of the baseline against the step `turn`."""

    type: Literal["confirmed"] = "confirmed"
    turn: int
    comparison: Comparison
    is_gain: bool
    findings: tuple[Finding, ...] = ()


MeasureEvent = PairMeasured | SampleFailed | Calibrated | Measured | TargetTested | Confirmed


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
    """The work of the attempts `chosen` is the turn's work, and shares the turn's result."""

    type: Literal["attempts-chosen"] = "attempts-chosen"
    chosen: tuple[int, ...]
    dropped: dict[int, str] = {}
    """The reason for each other attempt that changed a file. The words follow "it", as in "it broke the build"."""


AttemptEvent = (
    AttemptSpent | AttemptEnded | AttemptJudged | AttemptsMerged | CandidateMeasured | AttemptsChosen
)


class Consented(JournalEvent):
    """A person has allowed the changes to tests and checks that a turn was refused for."""

    type: Literal["consented"] = "consented"
    turn: int
    attempt: int | None = omitted_by_default(None)
    """The turn's dropped attempt that was refused, if it was not the turn's own work."""
    latest_turn: int
    """The number of the run's latest turn when the consent was given."""
    by: str
    files: dict[str, str]
    """The allowed blob of each file, which is empty for a deleted one."""
    old_tree: str
    """The tree of the reference at the time. The consent lapses if the reference moves elsewhere."""
    reference: Snapshot
    """That reference with `files` in it."""


class TurnRetried(JournalEvent):
    """After a consent, a reverted turn's work is offered to the judge again, as a new turn with no agent."""

    type: Literal["turn-retried"] = "turn-retried"
    original: int
    attempt: int | None = omitted_by_default(None)
    """The dropped attempt of `original` whose work this is."""
    snapshot: Snapshot | None
    """The work, on top of the turns that were kept since. None if it conflicts with them, and so makes no turn."""
    changes: dict[str, tuple[str, str]] = {}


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
    """The branch on the remote that a run was pushed to, and the commit that it was given."""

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


Event = Annotated[
    Started
    | Resumed
    | ChangesRequested
    | Noticed
    | TurnStarted
    | Spent
    | TurnEnded
    | AttemptsStarted
    | AttemptEvent
    | WaitStarted
    | WaitEnded
    | Retired
    | Judged
    | Settled
    | ExamEvent
    | MeasureEvent
    | Consented
    | TurnRetried
    | StopAsked
    | Steered
    | RequestRefused
    | Delivered
    | Ended
    | Reviewed,
    Field(discriminator="type"),
]


class Activity(Record):
    """A line about what the run is doing now. Observers receive it, but it is not written to the journal."""

    type: Literal["activity"] = "activity"
    text: str
    attempt: int | None = omitted_by_default(None)
    """The attempt that is doing this, in a turn that has several."""
