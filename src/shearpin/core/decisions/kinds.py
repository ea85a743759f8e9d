"""This module defines the kinds of decision. The main loop, in `loop/driver.py`, carries each one out.

A step is the baseline or a turn. An attempt is one of several calls of an agent in one turn. The exam is
hidden tests that a second agent, the examiner, writes from the goal.
"""

import math
from dataclasses import dataclass

from shearpin.core.causes import Cause
from shearpin.core.events import (
    AttemptsChosen,
    CandidateMeasured,
    Judged,
    Measured,
    MeasureEvent,
    Outcome,
    Result,
)
from shearpin.core.measuring.records import Stage


@dataclass(frozen=True)
class JudgeTurn:
    """Get a verdict on a turn's snapshot. Turn 0 is the baseline."""

    turn: int


@dataclass(frozen=True)
class KeepOrRevertTurn:
    """Record whether a turn is kept, held, reverted or unchanged."""

    turn: int
    result: Result
    why: str = ""


@dataclass(frozen=True)
class RetryTurn:
    """Make a new turn, with no agent, from the work of a reverted turn that a person has consented to."""

    turn: int


@dataclass(frozen=True)
class StartTurn:
    """Call an agent for at most `timeout` seconds."""

    turn: int
    timeout: float
    agent: int = 0
    cost_left: float | None = None


@dataclass(frozen=True)
class JudgeAttempt:
    """Get a verdict on the snapshot of one of the latest turn's attempts."""

    attempt: int


@dataclass(frozen=True)
class MergeAttempts:
    """Put the work of the attempts `added` on top of that of the attempts `onto`, and judge the result."""

    onto: tuple[int, ...]
    added: tuple[int, ...]


@dataclass(frozen=True)
class RecordForAttempts:
    """Record an event about the latest turn's attempts. It follows from earlier events, so nothing need be
    run.
    """

    event: AttemptsChosen | CandidateMeasured | Judged | Measured


@dataclass(frozen=True)
class EndAttempts:
    """End the latest turn with the chosen attempts' files and notes."""


@dataclass(frozen=True)
class CallExaminer:
    """Have an agent write the exam, in at most `timeout` seconds."""

    timeout: float
    agent: int
    cost_left: float | None = None


@dataclass(frozen=True)
class PrepareExam:
    """Try the examiner's tests on the baseline, and drop those that are unusable."""


@dataclass(frozen=True)
class GiveUpExam:
    """Go on without an exam."""

    problem: str


@dataclass(frozen=True)
class RecheckExam:
    """Run a feature's exam on the baseline again, to see if it still fails now that a test has been dropped."""


@dataclass(frozen=True)
class AdoptExam:
    """Add the exam's tests to the result of a feature, where they become tests of the project."""


@dataclass(frozen=True)
class TakePair:
    """Run the benchmark once on the step `against`, and once on the step `turn`."""

    stage: Stage
    turn: int
    against: int
    timeout: float = math.inf
    """The seconds after which the pair is given up, because the run is out of time."""
    attempts: tuple[int, ...] = ()
    """The attempts of `turn` whose work is measured, while the turn has not chosen among them."""


@dataclass(frozen=True)
class RecordMeasurement:
    """Record what a stage's pairs have shown."""

    event: MeasureEvent


@dataclass(frozen=True)
class WaitUntil:
    """Wait for a quota or a server until the time `until`, but for at most `timeout` seconds."""

    until: float
    timeout: float
    why: str


@dataclass(frozen=True)
class RetireAgent:
    """Give no more turns to this agent, and fall back on the next one."""

    agent: int
    why: str


@dataclass(frozen=True)
class EndRun:
    """End the run. Programs read `cause`, and people read `reason`."""

    outcome: Outcome
    cause: Cause
    reason: str


ExamDecision = CallExaminer | PrepareExam | GiveUpExam | RecheckExam | AdoptExam
MeasureDecision = TakePair | RecordMeasurement
AttemptDecision = JudgeAttempt | MergeAttempts | RecordForAttempts | EndAttempts
Decision = (
    JudgeTurn
    | KeepOrRevertTurn
    | RetryTurn
    | StartTurn
    | AttemptDecision
    | ExamDecision
    | MeasureDecision
    | WaitUntil
    | RetireAgent
    | EndRun
)
