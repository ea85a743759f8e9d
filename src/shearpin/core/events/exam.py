"""These events are about the exam: hidden tests that a second agent, the examiner, writes from the goal.

`core/exam/state.py` shows their order.
"""

from typing import Literal

from shearpin.core.events.base import JournalEvent, Snapshot
from shearpin.core.events.turns import (
    Ending,
    RecordedQuota,
    RecordedSetback,
)
from shearpin.core.record import omitted_by_default
from shearpin.core.usage import Usage
from shearpin.core.verdict import CheckResult


class ExaminerStarted(JournalEvent):
    """The examiner has been called. This call is not counted as a turn."""

    type: Literal["examiner-started"] = "examiner-started"
    agent: int
    """The agent's index in the spec's list. A separate `examiner` takes the next index after that list."""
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
    """For a feature: text that tells the builder which names and formats the hidden tests rely on."""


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
    """The result with the exam's tests added, or None to take the tests out of the result again."""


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
