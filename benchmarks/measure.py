"""The error rates of `[measure]`: in a seeded simulation and, with `real`, on a benchmark that times real work.

The simulation draws figures, and hands them to the same rules that a run uses.
"""

import os
import random
import statistics
import subprocess
import sys
from dataclasses import dataclass

from shearpin.core.measuring import comparison
from shearpin.core.measuring.descriptions import compute_detectable_share
from shearpin.core.measuring.gain_rules import GainTest
from shearpin.core.measuring.records import Pair, Sample
from shearpin.core.measuring.spec import Measure

MEASURE = Measure(run="simulated")
MAX_TIME = 7200
WORK = """
import os, random, sys, time
draw = random.Random(os.environ["SHEARPIN_SEED"])
words = [f"{draw.random():.8f}" for _ in range(400)]
began = time.{clock}()
for _ in range(int(sys.argv[1])):
    sorted(words, key=lambda word: word[::-1])
print(time.{clock}() - began)
"""
"""Sorts words as often as its argument says, so that a tenth fewer rounds are a true gain of 10%."""
ROUNDS = 200


@dataclass(frozen=True)
class Noise:
    jitter: float
    slowed: float = 0
    """The share of samples that are slowed by up to 30%."""

    def __str__(self):
        return f"{self.jitter:.0%}" + (f", and {self.slowed:.0%} slowed" if self.slowed else "")

    def make_source(self, seed):
        draw = random.Random(seed)

        def take_figures(gain):
            factors = [draw.lognormvariate(0, self.jitter) for _ in range(2)]
            old, new = (f * (1 + 0.3 * draw.random()) if draw.random() < self.slowed else f for f in factors)
            return 100 * old, 100 * (1 - gain) * new

        return take_figures


def make_real_source(clock):
    def take_figures(gain):
        seed, sides = str(random.randrange(2**31)), [("old", ROUNDS), ("new", round(ROUNDS * (1 - gain)))]
        random.shuffle(sides)
        command = [sys.executable, "-IS", "-c", WORK.replace("{clock}", clock)]
        figures = {
            side: float(subprocess.check_output([*command, str(rounds)], env={"SHEARPIN_SEED": seed}))
            for side, rounds in sides
        }
        return figures["old"], figures["new"]

    return take_figures


def take_pair(source, gain):
    old, new = (Sample(figure=figure, seconds=1) for figure in source(gain))
    return Pair(seed=0, first="old", old=old, new=new, seconds=2)


def calibrate(source, measure=MEASURE, pairs=8):
    return comparison.calibrate(measure, [take_pair(source, 0) for _ in range(pairs)], MAX_TIME)


def try_turns(source, gain, trials, measure=MEASURE):
    """Return the share of turns with this true gain that are kept, and the median number of pairs."""
    test, kept, lengths = GainTest(measure, calibrate(source, measure), has_checks=True), 0, []
    for _ in range(trials):
        pairs = []
        while (is_gain := test.is_gain(pairs)) is None:
            pairs.append(take_pair(source, gain))
        kept += is_gain
        lengths.append(len(pairs))
    return kept / trials, statistics.median(lengths)


def try_intervals(source, gain, trials, pairs=comparison.FINAL_PAIRS):
    """Return the share of final intervals that cover the true gain."""
    covered = 0
    for _ in range(trials):
        low, high = comparison.compare(
            *zip(*(source(gain) for _ in range(pairs)), strict=True), "lower"
        ).interval
        covered += low <= gain <= high
    return covered / trials


def simulate(trials=10_000):
    """Print a row for each kind of noise, and return whether every target is met."""
    print("noise | no gain kept | 10% kept | median pairs | coverage | detectable gain | that kept")
    is_met = True
    for noise in (
        Noise(0.01),
        Noise(0.03),
        Noise(0.05),
        Noise(0.03, 0.1),
        Noise(0.05, 0.1),
        Noise(0.2),
        Noise(0.5),
    ):
        source = noise.make_source(seed=1)
        (false, _), (found, pairs) = try_turns(source, 0, trials), try_turns(source, 0.1, trials)
        coverage = try_intervals(source, 0.1, trials)
        detectable = compute_detectable_share(MEASURE, calibrate(source, pairs=200))
        promised, _ = try_turns(source, detectable, trials // 5)
        print(
            f"{noise} | {false:.1%} | {found:.1%} | {pairs:g} | {coverage:.1%} | {detectable:.1%} | {promised:.1%}"
        )
        is_met &= false < 0.05 and coverage >= 0.95
        is_met &= noise.jitter > 0.05 or (false <= 0.02 and found >= 0.95 and pairs <= 8)
    slow = Measure(run="simulated", pairs=comparison.SLOW_PAIRS)
    for noise in (Noise(0.01), Noise(0.05)):
        source = noise.make_source(seed=1)
        (false, _), (found, _) = try_turns(source, 0, trials, slow), try_turns(source, 0.1, trials, slow)
        coverage = try_intervals(source, 0.1, trials, comparison.SLOW_FINAL_PAIRS)
        print(f"{noise}, slow | {false:.1%} | {found:.1%} | 3 | {coverage:.1%}")
        is_met &= false <= 0.02 and coverage >= 0.95
    return is_met


def measure_real_work(clock="perf_counter", trials="100"):
    source, count = make_real_source(clock), int(trials)
    baseline = calibrate(source, pairs=50)
    (false, _), (found, pairs) = try_turns(source, 0, count), try_turns(source, 0.1, count)
    coverage = try_intervals(source, 0.1, count // 2)
    print(f"{clock}: noise {baseline.noise / baseline.figure:.1%}, load {os.getloadavg()[1]:.1f}")
    print(
        f"no gain kept {false:.1%} | 10% kept {found:.1%} | median pairs {pairs:g} | coverage {coverage:.1%}"
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["real"]:
        measure_real_work(*sys.argv[2:])
    else:
        sys.exit(not simulate())
