"""This module applies the events of `[measure]` to `MeasureState`.

A figure is the number that the benchmark gives, and a pair is one run of it each on an old and a new snapshot.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import assert_never

from shearpin.core import events as ev
from shearpin.core.measuring.comparison import rescale
from shearpin.core.measuring.records import Calibration, Pair, Stage


@dataclass(frozen=True)
class MeasureState:
    """Each number here is that of a step: the baseline, or a turn."""

    pairs: Mapping[tuple[Stage, int], tuple[Pair, ...]] = field(default_factory=dict)
    failures: tuple[ev.SampleFailed, ...] = ()
    calibration: Calibration | None = None
    turns: Mapping[int, ev.Measured] = field(default_factory=dict)
    target_tests: Mapping[int, ev.TargetTested] = field(default_factory=dict)
    confirmations: Mapping[int, ev.Confirmed] = field(default_factory=dict)

    def get_pairs(self, stage: Stage, step: int) -> tuple[Pair, ...]:
        return self.pairs.get((stage, step), ())

    def list_failures(self, stage: Stage, step: int) -> list[ev.SampleFailed]:
        return [failure for failure in self.failures if (failure.stage, failure.turn) == (stage, step)]

    def compute_level(self, step: int, *, of_second: bool = False) -> float | None:
        """Return a step's figure on the scale of the baseline's, by chaining the comparisons that led to it."""
        if self.calibration is None:
            return None
        chain = []
        while step in self.turns:
            measured = self.turns[step]
            chain.append(measured.second if of_second else measured.comparison)
            step = measured.against
        level = self.calibration.second if of_second else self.calibration.figure
        if step != 0:
            return None
        for comparison in reversed(chain):
            if level is None or comparison is None:
                return None
            level = rescale(comparison.new, comparison, level)
        return level

    def forget_failures(self) -> "MeasureState":
        """Forget the failed samples that a person may have mended. A turn that gave no figure stays to blame."""
        kept = (failure for failure in self.failures if (failure.stage, failure.side) == ("turn", "new"))
        return replace(self, failures=tuple(kept))


def fold_measure(state: MeasureState, event: ev.MeasureEvent) -> MeasureState:
    match event:
        case ev.PairMeasured():
            pairs = (*state.get_pairs(event.stage, event.turn), event.pair)
            return replace(state, pairs={**state.pairs, (event.stage, event.turn): pairs})
        case ev.SampleFailed():
            return replace(state, failures=(*state.failures, event))
        case ev.Calibrated():
            return replace(state, calibration=event.calibration)
        case ev.Measured():
            return replace(state, turns={**state.turns, event.turn: event})
        case ev.TargetTested():
            return replace(state, target_tests={**state.target_tests, event.turn: event})
        case ev.Confirmed():
            return replace(state, confirmations={**state.confirmations, event.turn: event})
        case _:
            assert_never(event)
