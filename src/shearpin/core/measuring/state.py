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
    """What a run has measured so far. Each `int` in a key is a step's number: 0 for the baseline, or a
    turn's.
    """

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

    def compute_level(self, step: int, *, of_second_figure: bool = False) -> float | None:
        """Return a step's figure, rescaled so that it can be compared with the baseline's figure.

        The changes measured from the baseline to this step are applied, in order, to the baseline's
        figure. With `of_second_figure`, do this for the spec's second figure.
        """
        if self.calibration is None:
            return None
        chain = []
        while step in self.turns:
            measured = self.turns[step]
            chain.append(measured.second if of_second_figure else measured.comparison)
            step = measured.against
        level = self.calibration.second if of_second_figure else self.calibration.figure
        if step != 0:
            return None
        for comparison in reversed(chain):
            if level is None or comparison is None:
                return None
            level = rescale(comparison.new, comparison, level)
        return level

    def forget_failures(self) -> "MeasureState":
        """Forget the failed samples, because a person may have fixed their cause before resuming the run.

        A failure on a turn's own snapshot is kept, because that turn is to blame for it.
        """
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
