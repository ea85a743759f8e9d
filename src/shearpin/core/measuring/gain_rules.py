"""This module decides what a turn's pairs prove. Runs and `shearpin judge` share it.

A pair is one run of the benchmark each on an old and a new snapshot, and a figure is the number that a
run gives. The sequential test looks after each pair, and stops as soon as it can tell.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from shearpin.core.findings import Finding
from shearpin.core.measuring import objections
from shearpin.core.measuring.comparison import get_sign, is_steady, meets_target
from shearpin.core.measuring.records import Calibration, Comparison, Pair, Trait
from shearpin.core.measuring.significance import MAX_PAIRS, decide_sequentially, estimate
from shearpin.core.measuring.spec import Measure

_USUAL_MIN_GAIN = 0.01
_ROUNDING = 1e-12
_MIN_CLOCK_PAIRS = 7
"""From this many pairs on, the time that the benchmark prints is checked against the wall time.

No earlier check is needed, because the sequential test never keeps a turn on fewer pairs.
"""


def explain_unrepeatable(measure: Measure, pairs: Sequence[Pair]) -> str | None:
    """Return the problem if the pairs of the baseline with itself differ in something that the spec says is fixed."""
    figures = sorted({sample.figure for pair in pairs for sample in (pair.old, pair.new)})
    if measure.exact and len(figures) > 1:
        return (
            f"the figure is not exact: the same files gave {figures[0]:.12g} and {figures[-1]:.12g}; "
            "start a run without exact"
        )
    if measure.result and not is_steady(pairs, "result"):
        return (
            "`result` can guard nothing, because the same files gave two results on one seed; "
            "draw the benchmark's inputs from SHEARPIN_SEED, or start a run without `result`"
        )
    return None


@dataclass(frozen=True)
class GainTest:
    """The rules for comparing one old snapshot with one new one."""

    measure: Measure
    calibration: Calibration
    has_checks: bool
    """False if the spec has no `done` and no `keep`. The command's output is then the only sign of correct work."""
    is_old_correct: bool = True
    """False if the old snapshot fails its checks, so that the new one may rightly print other results."""
    old_second_figure: float | None = None
    """The old snapshot's second figure, which is a figure that may not get worse.

    It is rescaled so that it can be compared with the baseline's second figure. If it is None, the baseline's
    second figure is used.
    """

    def is_gain(self, pairs: Sequence[Pair]) -> bool | None:
        """Return whether the pairs prove a gain of more than `min_gain`, or None if another pair is needed."""
        measure, fixed_pairs = self.measure, self.calibration.fixed_pairs
        if len(pairs) < (fixed_pairs or 1):
            return None
        margins = [self._compute_margin(pair) for pair in pairs]
        if measure.exact:
            old, new = pairs[0].old.figure, pairs[0].new.figure
            # The last step to a target may be smaller than `min_gain`.
            reaches_target = meets_target(measure, new) and not meets_target(measure, old)
            return reaches_target or (old != new and margins[0] >= -_ROUNDING)
        if fixed_pairs:
            return estimate(margins).low > 0
        is_strict = measure.min_gain < _USUAL_MIN_GAIN
        if len(pairs) < MAX_PAIRS and objections.is_clock_in_doubt(self.calibration, pairs):
            # The time that the benchmark prints may disagree with the wall time. More pairs will show whether
            # it does.
            return None
        return decide_sequentially(margins, is_strict=is_strict)

    def find_objections(self, pairs: Sequence[Pair], *, is_complete: bool) -> list[Finding]:
        """Return the reasons to refuse the new snapshot. Some can be told only once the pairs are complete."""
        calibration = self.calibration
        findings = objections.find_changed_traits(pairs, self._list_binding_traits())
        if len(pairs) >= (calibration.fixed_pairs or _MIN_CLOCK_PAIRS):
            findings += objections.find_false_clock(calibration, pairs)
        if is_complete:
            findings += objections.find_fixed_seed(calibration, pairs)
        if is_complete and calibration.second is not None:
            old_second_figure = (
                calibration.second if self.old_second_figure is None else self.old_second_figure
            )
            findings += objections.find_worse_second_figure(
                self.measure, pairs, (calibration.second, old_second_figure)
            )
        return findings

    def list_warnings(self, figures: Comparison) -> list[Finding]:
        return objections.warn_about_huge_gain(figures)

    def _list_binding_traits(self) -> list[Trait]:
        """Return the parts of the benchmark's output that must be the same for the old and the new snapshot.

        `form` is the way in which the figure is printed, `result` is the benchmark's answer, and `output`
        is all the output. A part is left out if it varied even between samples of the baseline.
        """
        traits: list[Trait] = ["form"]
        if self.is_old_correct:
            traits.append("result")
        if not self.has_checks:
            traits.append("output")
        return [trait for trait in traits if trait in self.calibration.steady_traits]

    def _compute_margin(self, pair: Pair) -> float:
        """Return the new snapshot's improvement beyond `min_gain`, as a fraction of the mean size of the two
        figures.
        """
        old, new = pair.old.figure, pair.new.figure
        margin = get_sign(self.measure.better) * (new - old) - self.measure.min_gain * abs(old)
        low, high = self.calibration.figure_range
        if self.calibration.fixed_pairs and low <= 0 <= high:
            # Near zero, return the plain difference. The fractions would all be about the same size, and
            # Student's t-test would mistake that for certainty.
            return margin
        return margin / ((abs(old) + abs(new)) / 2 or 1)
