"""This module folds the exam's events into `ExamState`.

The exam is a set of tests that a second agent, the examiner, writes from the goal before the first turn:

    ExaminerStarted, ExaminerSpent, ExaminerEnded    one call; a setback or a crash leads to another
    ExamPrepared                                     the judge has dropped the unusable tests
    ExamTestDropped                                  later, a person consents to drop a failing test
    ExamRechecked                                    for a feature, the other tests are then tried on the baseline
    ExamCommitted                                    a person takes the tests into the branch
    ExamAdopted                                      a feature has passed, so they are added unasked

The tests themselves are never in the journal. `judging/exam` stores and runs them.
"""

from dataclasses import dataclass, replace
from typing import assert_never

from shearpin.core import events as ev
from shearpin.core.usage import Usage
from shearpin.core.verdict import Verdict


@dataclass(frozen=True)
class ExaminerCall:
    agent: int
    """The agent's index in the spec's list. A separate `examiner` takes the next index after that list."""
    usage: Usage
    end: ev.ExaminerEnded | None = None

    @property
    def has_result(self) -> bool:
        """True if the examiner had its chance to write tests, so that it is not called again."""
        if self.end is None or self.end.fatal:
            return False
        # A call is "set back" by a quota or a failing server, and "lost" if Shearpin's process died or froze.
        # A call that was "over budget" is made again if a person resumes the run with more.
        return self.end.ending not in ("set back", "stopped", "lost", "over budget")


@dataclass(frozen=True)
class ExamState:
    calls: tuple[ExaminerCall, ...] = ()
    fatal: str | None = None
    """Why the agent of the latest call cannot work at all. A resume clears it, because the cause may be gone."""
    prepared: ev.ExamPrepared | None = None
    dropped: tuple[ev.ExamTestDropped, ...] = ()
    rechecked: ev.ExamRechecked | None = None
    """The exam's result on the baseline, if it has been taken again since the latest test was dropped."""
    committed: ev.Snapshot | None = None
    """The best snapshot with the exam's tests added, if a person has taken them."""
    adopted: ev.ExamAdopted | None = None
    turns_before_adoption: int = 0
    """The number of turns that there were at the adoption."""
    last_verdict: Verdict | None = None
    """The verdict at the time when the exam was adopted.

    Later verdicts have no exam result, because the exam's tests then run as part of the ordinary checks.
    """
    is_published: bool = False
    """True once the exam's tests have been on the run's branch, where a builder can read them."""

    @property
    def usages(self) -> list[Usage]:
        return [call.usage for call in self.calls]

    @property
    def has_tests(self) -> bool:
        return self.prepared is not None and self.prepared.problem is None

    @property
    def is_in_force(self) -> bool:
        """True if the exam has tests, and the judge keeps and runs them apart from the project's tests."""
        return self.has_tests and self.adopted is None

    @property
    def dropped_ids(self) -> set[str]:
        return {event.test for event in self.dropped}


def fold_exam(exam: ExamState, event: ev.ExamEvent) -> ExamState:
    match event:
        case ev.ExaminerStarted():
            return replace(exam, calls=(*exam.calls, ExaminerCall(event.agent, Usage())), fatal=None)
        case ev.ExaminerSpent():
            return replace(exam, calls=(*exam.calls[:-1], replace(exam.calls[-1], usage=event.usage)))
        case ev.ExaminerEnded():
            return replace(
                exam, calls=(*exam.calls[:-1], replace(exam.calls[-1], end=event)), fatal=event.fatal
            )
        case ev.ExamPrepared():
            return replace(exam, prepared=event)
        case ev.ExamTestDropped():
            return replace(exam, dropped=(*exam.dropped, event), rechecked=None)
        case ev.ExamRechecked():
            return replace(exam, rechecked=event)
        case ev.ExamCommitted():
            return replace(exam, committed=event.snapshot, is_published=True)
        case ev.ExamAdopted():
            return replace(exam, adopted=event, committed=None)
        case _:
            assert_never(event)
