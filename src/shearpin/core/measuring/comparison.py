"""This module turns pairs into figures: the noise of the baseline, and the gain of one snapshot over another.

A figure is the number that a benchmark gives. A sample is one run of the benchmark, and a pair is one
sample each of an old and a new snapshot, on the same seed. A second figure is one that may not get worse.
"""

import math
from collections.abc import Sequence
from statistics import fmean, median, stdev
from typing import get_args

from shearpin.core.measuring.records import Calibration, Comparison, Pair, Trait
from shearpin.core.measuring.significance import USUAL_PAIRS, estimate
from shearpin.core.measuring.spec import Better, Measure

SLOW_SECONDS = 30
"""A benchmark is slow if one sample takes longer than this."""
SLOW_PAIRS = 3
"""The pairs that each turn gets if the benchmark is slow."""
FINAL_PAIRS, SLOW_FINAL_PAIRS = 20, 5
"""The pairs of the final measurement, for a usual benchmark and for a slow one."""
_EXACT_BASELINE_PAIRS = 2
_MAX_EXPONENT = 200
"""Ratios are capped at e to this power, so that no absurd figure can overflow."""
_MIN_TIMED_SHARE = 0.1
"""A printed time is checked against the wall time only if it is at least this share of the wall time."""


def get_sign(better: Better) -> int:
    """Return the factor that makes an improvement of the figure positive."""
    return 1 if better == "higher" else -1


def meets_target(measure: Measure, *figures: float) -> bool:
    """Return True if there is a target, and all of these figures meet it."""
    target, sign = measure.target, get_sign(measure.better)
    return target is not None and all(sign * (figure - target) >= 0 for figure in figures)


def compare(olds: Sequence[float], news: Sequence[float], better: Better) -> Comparison:
    """Compare the old and the new figures, pair by pair.

    Ratios are used, because load on the machine slows both samples of a pair alike and so leaves their
    ratio unchanged. If the figures reach or cross zero, ratios mean nothing, and differences are used
    instead.
    """
    old, figures = estimate(olds), [*olds, *news]
    if min(figures) > 0 or max(figures) < 0:
        logs = estimate([math.log(after / before) for before, after in zip(olds, news, strict=True)])
        new, *ends = (old.centre * math.exp(min(log, _MAX_EXPONENT)) for log in logs)
    else:
        changes = estimate([after - before for before, after in zip(olds, news, strict=True)])
        new, *ends = (old.centre + change for change in changes)
    # `new` is the centre of the new figure, and `ends` are the two ends of its interval.
    start, new, ends = _round(old.centre), _round(new), sorted(map(_round, ends))
    improvement, *bounds = (get_sign(better) * (figure - start) for figure in (new, *ends))
    gain = interval = None
    # A gain is a fraction of the old figure, so it exists only if that figure can be told from zero.
    differs_from_zero = min(olds) > 0 or max(olds) < 0 or not old.low <= 0 <= old.high
    if start and differs_from_zero:
        gain = _round(improvement / abs(start))
        interval = _round(min(bounds) / abs(start)), _round(max(bounds) / abs(start))
    return Comparison(
        pairs=len(olds),
        old=start,
        new=new,
        new_range=(ends[0], ends[1]),
        gain=gain,
        interval=interval,
        is_better=min(bounds) > 0,
        is_worse=max(bounds) < 0,
    )


def compare_figures(measure: Measure, pairs: Sequence[Pair]) -> Comparison:
    return compare([pair.old.figure for pair in pairs], [pair.new.figure for pair in pairs], measure.better)


def compare_second_figures(measure: Measure, pairs: Sequence[Pair]) -> Comparison | None:
    if measure.second is None:
        return None
    olds, news = [pair.old.second or 0 for pair in pairs], [pair.new.second or 0 for pair in pairs]
    return compare(olds, news, measure.second_better)


def estimate_range(figures: Sequence[float]) -> tuple[float, float, float]:
    """Return the centre of one snapshot's figures, and the ends of its interval."""
    centre, low, high = map(_round, estimate(figures))
    return centre, low, high


def rescale(figure: float, comparison: Comparison, level: float) -> float:
    """Return what a figure from a comparison would have been, had the old side measured `level`.

    The load on a machine drifts, so figures from different comparisons can be set side by side only in this way.
    """
    if comparison.gain is None or level * comparison.old <= 0:
        return _round(level + figure - comparison.old)
    return _round(level * figure / comparison.old)


def count_baseline_pairs(measure: Measure, pairs: Sequence[Pair], max_time: float) -> int:
    """Return how many pairs of the baseline against itself are needed in all. `pairs` are those taken so
    far.
    """
    if measure.exact:
        return _EXACT_BASELINE_PAIRS
    return min(_choose_fixed_pairs(measure, pairs, max_time) or USUAL_PAIRS, USUAL_PAIRS)


def calibrate(measure: Measure, pairs: Sequence[Pair], max_time: float) -> Calibration:
    """Sum up the pairs of the baseline with itself."""
    first = pairs[0].old
    # The two samples of a pair share a seed, so they count as one value.
    means = [(pair.old.figure + pair.new.figure) / 2 for pair in pairs]
    figure, low, high = estimate_range(means)
    # The difference of two samples has twice the variance of one.
    noise = math.sqrt(fmean((pair.old.figure - pair.new.figure) ** 2 for pair in pairs) / 2)
    follows_seed = noise == 0 and len(set(means)) > 1
    if follows_seed:
        # The figure varies only with the seed. Changed code seldom draws the same random numbers from a seed
        # as the old code did, so treat the spread between seeds as the noise.
        noise = stdev(means)
    fixed_pairs, final_pairs = _choose_fixed_pairs(measure, pairs, max_time), FINAL_PAIRS
    if measure.exact:
        final_pairs = 1
    elif fixed_pairs:
        final_pairs = max(fixed_pairs, SLOW_FINAL_PAIRS)
    second = None
    if measure.second:
        second = median(pair.old.second or 0 for pair in pairs)
    return Calibration(
        figure=figure,
        figure_range=(low, high),
        source=first.source,
        unit=first.unit,
        second=second,
        second_unit=first.second_unit,
        noise=noise,
        seconds=median(pair.seconds for pair in pairs),
        fixed_pairs=fixed_pairs,
        final_pairs=final_pairs,
        steady_traits=tuple(trait for trait in get_args(Trait) if is_steady(pairs, trait)),
        # No real clock gives the same figure on both sides of every pair.
        is_real_time=noise > 0 and not follows_seed and _is_real_time(pairs),
        follows_seed=follows_seed,
    )


def is_steady(pairs: Sequence[Pair], trait: Trait) -> bool:
    """Return True if a field of the samples, such as the printed answer, is the same on both sides of every pair."""
    return all(getattr(pair.old, trait) == getattr(pair.new, trait) for pair in pairs)


def _choose_fixed_pairs(measure: Measure, pairs: Sequence[Pair], max_time: float) -> int | None:
    if measure.exact:
        return 1
    if measure.pairs or not pairs:
        return measure.pairs
    # Take the quickest sample, because the first may have met cold caches.
    seconds = min(sample.seconds for pair in pairs for sample in (pair.old, pair.new))
    # The shortest run measures the baseline, one turn and the final gain.
    samples_for_one_turn = 2 * (USUAL_PAIRS + USUAL_PAIRS + FINAL_PAIRS)
    if seconds > SLOW_SECONDS or seconds * samples_for_one_turn > max_time:
        return SLOW_PAIRS
    return None


def _is_real_time(pairs: Sequence[Pair]) -> bool:
    """Return True if the figure is a printed time that can be checked against the wall time.

    It must never exceed the wall time, and must usually be a fair part of it.
    """
    samples = [sample for pair in pairs for sample in (pair.old, pair.new)]
    shares = [(sample.claimed_seconds or 0) / sample.seconds for sample in samples]
    return max(shares) <= 1 and median(shares) >= _MIN_TIMED_SHARE


def _round(number: float) -> float:
    """Remove the noise of floating-point arithmetic, and the sign of a negative zero."""
    return float(f"{number:.13g}") + 0.0
