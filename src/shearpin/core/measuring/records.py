"""This module defines what the journal stores of a measurement, and what scripts are shown.

A figure is the number that a benchmark gives. A second figure, such as memory, may not get worse meanwhile.
"""

from typing import Literal

from shearpin.core.record import Record, omitted_by_default

Stage = Literal["baseline", "held-out", "turn", "target", "final"]
"""What a pair is taken for. The package's `__init__.py` explains each stage."""
Side = Literal["old", "new"]
TurnOutcome = Literal["gain", "unproven", "refused"]
Trait = Literal["form", "result", "output"]
"""The fields of a sample that should be the same on both sides of a pair."""


class Sample(Record):
    """One run of the benchmark."""

    figure: float
    seconds: float
    """The wall time, taken from outside the command."""
    source: str = ""
    """What gave the figure, as in "wall time", "the pattern" or "hyperfine"."""
    unit: str = ""
    second: float | None = omitted_by_default(None)
    second_unit: str = omitted_by_default("")
    claimed_seconds: float | None = omitted_by_default(None)
    """The figure in seconds, if it is a time that the benchmark took with a clock of its own."""
    form: str = ""
    """A digest of how the figure was printed: its unit, and the names or the number of its lines."""
    result: str = omitted_by_default("")
    """A digest of the answer that the benchmark printed, such as a checksum."""
    output: str = omitted_by_default("")
    """A digest of all that the command printed, if the figure is its wall time."""


class Pair(Record):
    """One sample of the old snapshot and one of the new, on the same seed. `first` is the side that ran first."""

    seed: int
    first: Side
    old: Sample
    new: Sample
    seconds: float
    """The time that the pair took in all, with the resetting of the workspaces."""


class Comparison(Record):
    """The figures of two snapshots, from one set of pairs."""

    pairs: int
    old: float
    new: float
    new_range: tuple[float, float]
    """The confidence interval for `new`, treating `old` as exact."""
    gain: float | None
    """The improvement as a fraction of `old`. It is None if `old` cannot be told from zero."""
    interval: tuple[float, float] | None
    """The interval for `gain`."""
    is_better: bool
    is_worse: bool
    """`is_better` and `is_worse` are True only if the whole interval is on that side."""


class Calibration(Record):
    """The result of measuring the baseline against itself."""

    figure: float
    figure_range: tuple[float, float]
    source: str
    unit: str
    second: float | None
    second_unit: str = omitted_by_default("")
    noise: float
    """The standard deviation of one sample, in the figure's unit."""
    seconds: float
    """The time that one pair takes."""
    fixed_pairs: int | None
    """The number of pairs for each turn, or None if pairs are taken until they decide."""
    final_pairs: int
    steady_traits: tuple[Trait, ...]
    """The traits that were the same on both sides of every pair."""
    is_real_time: bool
    """True if the figure is a printed time that the wall time can confirm."""
    follows_seed: bool
    """True if the seed alone decides the figure, and another seed gives another figure."""


class MeasureSummary(Record):
    """The `measure` of a run's JSON. Until the final measurement, the best snapshot's numbers are None."""

    baseline: float | None
    best: float | None = None
    gain: float | None = None
    """A fraction of the baseline, positive when better. It is None if the baseline cannot be told from zero."""
    interval: tuple[float, float] | None = None
    """An interval for `gain` that covers the truth at least 95% of the time."""
    unit: str | None = None
    pairs: int | None = None
    noise: float | None = None
    """The standard deviation of one sample of the baseline, as a fraction of its figure."""
    held_out: bool = omitted_by_default(False)
    """True if the figures are those of the held-out workload."""


class TurnMeasurement(Record):
    """The `measure` of a turn in a run's JSON. It compares the turn with the best earlier snapshot."""

    outcome: TurnOutcome
    pairs: int
    figure: float | None = None
    gain: float | None = None
