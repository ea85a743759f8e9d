"""The statistics, against scipy and in the benchmark's simulation."""

import importlib.util
import random
from pathlib import Path

import pytest
import scipy

from shearpin.core.measuring import significance
from shearpin.core.measuring.comparison import compare
from shearpin.core.measuring.spec import Measure

_source = importlib.util.spec_from_file_location(
    "simulation", Path(__file__).parents[2] / "benchmarks/measure.py"
)
simulation = importlib.util.module_from_spec(_source)
_source.loader.exec_module(simulation)


def draw_values(count):
    draw = random.Random(count)
    return [draw.gauss(0.5, 1) for _ in range(count)]


def exact_p(values, alternative):
    # scipy loads `stats` on its first use. That takes a second, which most workers need not spend.
    return scipy.stats.wilcoxon(values, alternative=alternative, method="exact").pvalue


@pytest.mark.parametrize("count", [2, 7, 8, 15, 30])
def test_the_p_value_is_scipys(count):
    values = draw_values(count)
    assert significance.compute_p_value(values) == pytest.approx(exact_p(values, "greater"))


@pytest.mark.parametrize("count", [6, 8, 20, 41])
def test_the_interval_ends_where_scipys_test_starts_to_reject(count):
    values = draw_values(count)
    _, low, high = significance.estimate(values)
    for end, outward, alternative in ((low, -1e-9, "greater"), (high, 1e-9, "less")):
        outside, inside = ([value - end - step for value in values] for step in (outward, -outward))
        assert exact_p(outside, alternative) <= significance.TAIL < exact_p(inside, alternative)


@pytest.mark.parametrize("count", significance.STUDENT_FACTORS)
def test_a_few_values_get_students_interval(count):
    values = draw_values(count)
    expected = scipy.stats.ttest_1samp(values, 0).confidence_interval(1 - 2 * significance.TAIL)
    assert significance.estimate(values)[1:] == pytest.approx(tuple(expected), abs=0.002)


def test_no_tie_helps_a_turn():
    assert significance.compute_p_value([0] * 7) == 1
    assert significance.compute_p_value([1, -1]) == significance.compute_p_value([1, -2])


@pytest.mark.parametrize(
    ("old", "new", "better", "gain"),
    [
        (400, 100, "lower", 0.75),
        (100, 150, "higher", 0.5),
        (100, 150, "lower", -0.5),
        (-10, -5, "higher", 0.5),
        (-10, -15, "lower", 0.5),
        (-10, 5, "higher", 1.5),
        (8, 0, "lower", 1),
        (0, 5, "higher", None),
        (1e-100, 1e100, "lower", -7.225973768126e86),
    ],
)
def test_a_gain_is_a_fraction_of_the_baseline_and_positive_when_better(old, new, better, gain):
    figures = compare([old] * 6, [new] * 6, better)
    assert (figures.gain, figures.interval) == (gain, gain and (gain, gain))
    assert figures.is_better == (gain is None or gain > 0) != figures.is_worse


@pytest.mark.parametrize("noise", [simulation.Noise(0.05), simulation.Noise(0.03, slowed=0.1)], ids=str)
def test_the_targets_hold_in_simulation(noise):
    source = noise.make_source(seed=7)
    assert simulation.try_turns(source, 0, trials=800)[0] <= 0.02
    kept, pairs = simulation.try_turns(source, 0.1, trials=300)
    assert kept >= 0.95 and pairs <= 8
    assert simulation.try_intervals(source, 0.1, trials=1000) >= 0.95


@pytest.mark.parametrize(
    ("jitter", "keys", "most"),
    [(0.5, {}, 0.05), (0.05, {"min_gain": "0%"}, 0.02), (0.05, {"pairs": 3}, 0.02)],
)
def test_false_keeps_stay_rare_with_more_noise_no_margin_or_few_pairs(jitter, keys, most):
    source = simulation.Noise(jitter).make_source(seed=7)
    assert simulation.try_turns(source, 0, 800, Measure(run="x", **keys))[0] < most
