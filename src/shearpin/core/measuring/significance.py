"""This module holds the statistics: Wilcoxon's signed-rank test, its interval, and a sequential form of it.

The test assumes only that the two sides of a pair are interchangeable when nothing has changed, which their random
order ensures. So its rate of false gains holds for noise of any shape. `benchmarks/measure.py` measures the rates.

A pair is one run of the benchmark each on an old and a new snapshot. Its margin is the new snapshot's gain
over the old snapshot, minus the spec's `min_gain`.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, combinations_with_replacement
from statistics import fmean, median, stdev
from typing import NamedTuple

TAIL = 0.02
"""The chance that the true value lies beyond one end of an interval.

With two ends, an interval covers 96%. Only 95% is promised, and the spare 1% allows for skewed noise.
"""
STUDENT_FACTORS = {2: 15.895, 3: 4.849, 4: 3.482, 5: 2.999}
"""The quantile of Student's t for `TAIL`, by the number of values.

It is used for five values or fewer, where a rank test can never give a p-value as small as `TAIL`.
"""
USUAL_PAIRS, MAX_PAIRS = 8, 30
_NORMAL_QUANTILE_FOR_TAIL, _NORMAL_QUANTILE_FOR_95 = 2.06, 1.645

# A test that looks after every pair has many chances to be wrong, so each look needs a small p-value. The early
# looks get most of the risk, which settles a clear gain in 7 or 8 pairs.
_EARLY_LEVEL, _LATE_LEVEL = 0.012, 0.004
_STRICT_LEVEL = 0.002
_GIVE_UP_FACTOR = 4
"""The test gives up when the p-value exceeds this number divided by the number of pairs."""


class Estimate(NamedTuple):
    """A centre, and an interval that covers the truth at least 95% of the time."""

    centre: float
    low: float
    high: float


def estimate(values: Sequence[float]) -> Estimate:
    """Estimate the centre of the values. From six values on, an outlier barely moves the estimate."""
    count = len(values)
    if count == 1:
        return Estimate(values[0], values[0], values[0])
    if count in STUDENT_FACTORS:
        mean, half_width = fmean(values), STUDENT_FACTORS[count] * stdev(values) / math.sqrt(count)
        return Estimate(mean, mean - half_width, mean + half_width)
    # This is the estimate of Hodges and Lehmann: the median of the means of every two values.
    means = sorted((first + second) / 2 for first, second in combinations_with_replacement(values, 2))
    left_out = sum(chance <= TAIL for chance in _list_rank_chances(count)) - 1
    return Estimate(median(means), means[left_out], means[-1 - left_out])


def compute_p_value(margins: Sequence[float]) -> float:
    """Return the chance of margins at least this positive, if each one's sign were the toss of a coin."""
    # A margin of zero is a loss, and a loss ranks above a win of the same size, so no tie helps a turn.
    ranked = sorted(margins, key=lambda margin: (abs(margin), margin <= 0))
    lost_ranks = sum(rank for rank, margin in enumerate(ranked, 1) if margin <= 0)
    return _list_rank_chances(len(margins))[lost_ranks]


def decide_sequentially(margins: Sequence[float], *, is_strict: bool = False) -> bool | None:
    """Return True if the margins prove a gain, False to give up, and None if another pair is needed.

    `is_strict` demands a smaller p-value. It is for a spec whose `min_gain` is below the default, where luck
    alone gives a positive margin more often.
    """
    count = len(margins)
    if count == 0:
        return None
    if is_strict:
        level = _STRICT_LEVEL
    elif count <= USUAL_PAIRS:
        level = _EARLY_LEVEL
    else:
        level = _LATE_LEVEL
    p_value = compute_p_value(margins)
    if p_value <= level:
        return True
    if count >= MAX_PAIRS or p_value > _GIVE_UP_FACTOR / count:
        return False
    return None


def estimate_detectable_gain(noise: float, fixed_pairs: int | None) -> float:
    """Return about how far beyond `min_gain` a gain must be to be proven 19 times in 20.

    `noise` is the standard deviation of one sample, as a fraction of the figure.
    """
    if fixed_pairs is None:
        # The factor comes from the simulation in `benchmarks/measure.py`.
        return 1.4 * noise
    # The gain must exceed half the interval's width, plus an allowance for chance variation in both the
    # centre and that width. For more pairs than `STUDENT_FACTORS` lists, Student's quantile is about the
    # normal quantile plus 4 divided by the number of pairs.
    factor = STUDENT_FACTORS.get(fixed_pairs, _NORMAL_QUANTILE_FOR_TAIL + 4 / fixed_pairs)
    standard_errors = factor + _NORMAL_QUANTILE_FOR_95 * math.sqrt(1 + factor**2 / (2 * (fixed_pairs - 1)))
    return standard_errors * noise * math.sqrt(2 / fixed_pairs)


@cache
def _list_rank_chances(count: int) -> list[float]:
    """Return, for each total, the chance that a random subset of the ranks 1 to `count` adds up to at most that."""
    ways = [1]
    for rank in range(1, count + 1):
        padding = [0] * rank
        ways = [
            without + with_rank for without, with_rank in zip(ways + padding, padding + ways, strict=True)
        ]
    return [total / 2**count for total in accumulate(ways)]
