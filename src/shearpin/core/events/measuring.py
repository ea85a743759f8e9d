"""These events are about `[measure]`, which makes a benchmark's figure the goal of a run.

A sample is one run of the benchmark, and a pair is one sample each of an old and a new snapshot. A step is the
baseline or a turn.
"""

from typing import Literal

from shearpin.core.events.base import JournalEvent
from shearpin.core.findings import Finding
from shearpin.core.measuring.records import Calibration, Comparison, Pair, Side, Stage, TurnOutcome


class PairMeasured(JournalEvent):
    """One pair of samples. `turn` is the step with the new snapshot. `core/measuring` explains the stages."""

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
    """A turn has been measured against the best step, for as many pairs as a decision needed.

    Its `worse` and `repeats` overrule those of the turn's `Judged` event.
    """

    type: Literal["measured"] = "measured"
    turn: int
    against: int
    outcome: TurnOutcome
    comparison: Comparison | None = None
    """It is None if the turn gave no figure."""
    second: Comparison | None = None
    """The comparison of the second figure, if the spec has one."""
    findings: tuple[Finding, ...] = ()
    worse: bool = False
    """True if the turn has proven no gain, and there is no other reason to keep it."""
    repeats: int | None = None
    """The number of an earlier step that had the same files."""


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
