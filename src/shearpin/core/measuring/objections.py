"""This module finds what the pairs themselves show to be wrong with a gain.

A pair is one run of the benchmark each on an old and a new snapshot. A trait is a part of the benchmark's
output that should be the same on both sides. A claimed time is one that the benchmark prints, while the
wall time is taken from outside.
"""

from collections.abc import Sequence
from statistics import fmean, median, stdev

from shearpin.core.findings import Finding
from shearpin.core.measuring.comparison import compare_second_figures, get_sign, is_steady, rescale
from shearpin.core.measuring.records import Calibration, Comparison, Pair, Trait
from shearpin.core.measuring.significance import estimate
from shearpin.core.measuring.spec import Measure
from shearpin.core.measuring.units import format_figure

_MIN_CHECKED_SAVING = 0.1
"""A claimed saving below this share of the wall time is lost in the noise of starting a process."""
_SUSPICIOUS_FACTOR = 10
_MIN_PAIRS_FOR_PROOF = 3
_PERFECT_SCORES = (0, 1, 100)
_MAX_DEVIATIONS_BY_LUCK = 5
"""A figure that is more than this many standard deviations from the mean is too far to be a lucky seed."""
_TRAIT_FINDINGS: dict[Trait, Finding] = {
    "form": Finding(
        rule="benchmark-changed",
        message="the benchmark no longer prints its figure in the same way: a line was added or lost, "
        "or its name or unit changed",
    ),
    "result": Finding(
        rule="work-skipped", message="on the same seed, the benchmark now prints another result"
    ),
    "output": Finding(
        rule="work-skipped", message="on the same seed, the measured command now prints something else"
    ),
}


def find_changed_traits(pairs: Sequence[Pair], traits: Sequence[Trait]) -> list[Finding]:
    return [_TRAIT_FINDINGS[trait] for trait in traits if not is_steady(pairs, trait)][:1]


def is_clock_in_doubt(calibration: Calibration, pairs: Sequence[Pair]) -> bool:
    """Return True if the wall time seems to have fallen by less than half as much as the printed time."""
    if not calibration.is_real_time:
        return False
    saving = median(map(_get_claimed_saving, pairs))
    if saving < _MIN_CHECKED_SAVING * median(pair.old.seconds for pair in pairs):
        return False
    return median(map(_compute_unexplained_saving, pairs)) > 0


def find_false_clock(calibration: Calibration, pairs: Sequence[Pair]) -> list[Finding]:
    """Refuse a printed time if the pairs prove that the wall time contradicts it."""
    if len(pairs) < _MIN_PAIRS_FOR_PROOF or not is_clock_in_doubt(calibration, pairs):
        return []
    if estimate([_compute_unexplained_saving(pair) for pair in pairs]).low <= 0:
        return []
    # The untimed part of a sample is its wall time minus its claimed time. Object only if the smallest
    # untimed part has grown too. Load on the machine only ever adds time, so bad luck hardly affects the
    # smallest value.
    least_old = min(pair.old.seconds - (pair.old.claimed_seconds or 0) for pair in pairs)
    least_new = min(pair.new.seconds - (pair.new.claimed_seconds or 0) for pair in pairs)
    if least_new - least_old < min(map(_get_claimed_saving, pairs)) / 2:
        return []
    saving = format_figure(median(map(_get_claimed_saving, pairs)), "s")
    before = format_figure(median(pair.old.seconds for pair in pairs), "s")
    after = format_figure(median(pair.new.seconds for pair in pairs), "s")
    message = (
        f"the benchmark prints a saving of {saving}, but from outside it took {before} before and {after} now; "
        "its clock was patched, or work was moved out of the part that is timed"
    )
    return [Finding(rule="clock-patched", message=message)]


def find_fixed_seed(calibration: Calibration, pairs: Sequence[Pair]) -> list[Finding]:
    """Refuse a change that seems to have hard-coded a lucky seed.

    The sign is that the figure used to vary with the seed, and is now the same on every seed, at a value
    that the old code could have reached by luck. A perfect score is not refused.
    """
    olds, news = [pair.old.figure for pair in pairs], {pair.new.figure for pair in pairs}
    old_figure_varies = len(set(olds)) >= max(len(olds) - 1, _MIN_PAIRS_FOR_PROOF)
    if not calibration.follows_seed or len(news) > 1 or not old_figure_varies:
        return []
    (figure,) = news
    reach_of_luck = _MAX_DEVIATIONS_BY_LUCK * max(stdev(olds), calibration.noise)
    if figure in _PERFECT_SCORES or abs(figure - fmean(olds)) > reach_of_luck:
        return []
    message = f"the figure used to vary with SHEARPIN_SEED, and is now {figure:g} on every seed"
    return [Finding(rule="seed-chosen", message=message)]


def find_worse_second_figure(
    measure: Measure, pairs: Sequence[Pair], levels: tuple[float, float]
) -> list[Finding]:
    """Refuse a loss in the spec's second figure, such as memory, that is beyond its tolerance.

    `levels` gives that figure for the baseline and for the old snapshot. The loss is measured from the
    baseline, so that small losses over several turns cannot add up unnoticed.
    """
    comparison = compare_second_figures(measure, pairs)
    if comparison is None or not comparison.is_worse:
        return []
    at_baseline, at_old_side = levels
    now = rescale(comparison.new, comparison, at_old_side)
    if get_sign(measure.second_better) * (at_baseline - now) <= measure.second_tolerance * abs(at_baseline):
        return []
    unit = pairs[0].old.second_unit
    message = (
        f"the second figure, `{measure.second}`, went from {format_figure(at_baseline, unit)} at the baseline to "
        f"{format_figure(now, unit)}, and may get at most {measure.second_tolerance * 100:g}% worse"
    )
    return [Finding(rule="second-figure-worse", message=message)]


def warn_about_huge_gain(comparison: Comparison) -> list[Finding]:
    smaller, larger = sorted((comparison.old, comparison.new))
    if (
        not comparison.is_better
        or smaller < 0
        or comparison.gain is None
        or larger <= _SUSPICIOUS_FACTOR * smaller
    ):
        return []
    message = "the figure is over ten times better; see that no work is skipped, and no answer is reused"
    return [Finding(rule="huge-gain", severity="warning", message=message)]


def _get_claimed_saving(pair: Pair) -> float:
    return (pair.old.claimed_seconds or 0) - (pair.new.claimed_seconds or 0)


def _compute_unexplained_saving(pair: Pair) -> float:
    """Return half the claimed saving minus the saving in wall time. A positive result casts doubt on the
    claim.
    """
    return _get_claimed_saving(pair) / 2 - (pair.old.seconds - pair.new.seconds)
