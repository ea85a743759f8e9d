"""This module describes what a run has measured, in the same words for every view, and sums it up for scripts.

A figure is the number that a benchmark gives. A pair is one run of it each on an old and a new snapshot. The
calibration is the result of measuring the baseline against itself. A held-out workload is one that the agent
never sees.
"""

import math

from shearpin.core import events as ev
from shearpin.core.durations import format_duration
from shearpin.core.measuring.records import Calibration, Comparison, MeasureSummary, TurnMeasurement
from shearpin.core.measuring.significance import (
    MAX_PAIRS,
    STUDENT_FACTORS,
    USUAL_PAIRS,
    estimate_detectable_gain,
)
from shearpin.core.measuring.spec import Measure
from shearpin.core.measuring.units import format_figure, format_share
from shearpin.core.state import RunState, Step
from shearpin.core.text import format_count, one_line


def summarise_measure(state: RunState) -> MeasureSummary | None:
    measure, calibration = state.spec.measure, state.measure.calibration
    if measure is None:
        return None
    if calibration is None:
        return MeasureSummary(baseline=None)
    confirmed = state.measure.confirmations.get(state.best)
    if confirmed:
        summary = summarise_comparison(calibration, confirmed.comparison)
        return summary.model_copy(update={"held_out": bool(measure.held_out)})
    summary = summarise_comparison(calibration, comparison=None)
    if state.best:
        return summary.model_copy(update={"best": None, "gain": None, "interval": None})
    return summary


def summarise_comparison(calibration: Calibration, comparison: Comparison | None) -> MeasureSummary:
    """Without a comparison, the baseline is the best snapshot too."""
    figure, unit, noise = calibration.figure, calibration.unit or None, _compute_relative_noise(calibration)
    if comparison is None:
        return MeasureSummary(baseline=figure, best=figure, gain=0, interval=(0, 0), unit=unit, noise=noise)
    return MeasureSummary(
        baseline=comparison.old,
        best=comparison.new,
        gain=comparison.gain,
        interval=comparison.interval,
        unit=unit,
        pairs=comparison.pairs,
        noise=noise,
    )


def summarise_turn_measurement(state: RunState, step: Step) -> TurnMeasurement | None:
    measured = state.get_measured(step)
    if measured is None:
        return None
    pairs, comparison = len(state.measure.get_pairs("turn", step.number)), measured.comparison
    if step.candidate:
        pairs = sum(isinstance(event, ev.PairMeasured) for event in step.candidate.measurements)
    if comparison is None:
        return TurnMeasurement(outcome=measured.outcome, pairs=pairs)
    return TurnMeasurement(outcome=measured.outcome, pairs=pairs, figure=comparison.new, gain=comparison.gain)


def describe_aim(measure: Measure, unit: str = "") -> str:
    """Describe the direction and the target, as in "lower is better; the target is 100 ms"."""
    if measure.target is None:
        return f"{measure.better} is better"
    return f"{measure.better} is better; the target is {format_figure(measure.target, unit or measure.unit or '')}"


def describe_calibration(measure: Measure, calibration: Calibration) -> list[str]:
    """Say how noisy the baseline is, what gain can be detected, and how long a verdict takes."""
    figure = (
        f"{format_figure(calibration.figure, calibration.unit)} at the baseline, from {calibration.source}"
    )
    if calibration.source in ("wall time", "peak memory"):
        figure = (
            f"{format_figure(calibration.figure, calibration.unit)} of {calibration.source} at the baseline"
        )
    fixed_pairs, seconds = calibration.fixed_pairs, calibration.seconds
    if measure.exact:
        return [
            f"{figure}; exact, with no noise",
            f"any gain of {format_share(measure.min_gain)} or more can be detected",
            f"a verdict takes one pair, about {format_duration(max(seconds, 0.1))}",
        ]
    relative_noise = _compute_relative_noise(calibration)
    if relative_noise is None:
        noise = format_figure(calibration.noise, calibration.unit)
        detectable = format_figure(estimate_detectable_gain(calibration.noise, fixed_pairs), calibration.unit)
    else:
        noise = format_share(relative_noise)
        detectable = format_share(compute_detectable_share(measure, calibration))
    if calibration.follows_seed:
        noise += ", all of it from the seed"
    usual, most = (
        format_duration(max(seconds * pairs, 0.1)) for pairs in (fixed_pairs or USUAL_PAIRS, MAX_PAIRS)
    )
    verdict = f"a verdict takes about {usual} ({USUAL_PAIRS} pairs), and at most {most}"
    if fixed_pairs:
        verdict = f"a verdict takes about {usual}: {describe_fixed_pairs(measure, fixed_pairs)}"
    return [
        f"{figure}; the noise of one sample is {noise}",
        f"a gain of about {detectable} or more can be detected",
        verdict,
    ]


def compute_detectable_share(measure: Measure, calibration: Calibration) -> float:
    """Return the smallest gain, as a fraction, that the pairs would prove about 19 times in 20.

    The baseline's figure must be clearly different from zero.
    """
    margin = estimate_detectable_gain(calibration.noise / abs(calibration.figure), calibration.fixed_pairs)
    if (measure.better == "lower") == (calibration.figure > 0):
        # The noise shrinks with the figure, so the gain that is needed stays below 100%.
        return 1 - (1 - measure.min_gain) * math.exp(-margin)
    return measure.min_gain + margin


def describe_fixed_pairs(measure: Measure, pairs: int) -> str:
    """Say what a fixed number of pairs proves."""
    text = f"each turn gets {pairs} pairs"
    if not measure.pairs:
        text = f"the benchmark is slow, so {text}"
    if pairs <= max(STUDENT_FACTORS):
        text += ". So few pairs can prove only a large gain, and only if the noise is bell-shaped"
        text += "; a small gain may be reverted"
    return text


def describe_change(comparison: Comparison, unit: str) -> str:
    """Describe a comparison without its interval, as in "412 ms → 206 ms, 50% better"."""
    text = f"{format_figure(comparison.old, unit)} → {format_figure(comparison.new, unit)}"
    if not comparison.gain:
        return text
    return f"{text}, {format_share(abs(comparison.gain))} {'better' if comparison.gain > 0 else 'worse'}"


def describe_comparison(comparison: Comparison, unit: str) -> str:
    """Describe a final measurement, with its interval."""
    change = describe_change(comparison, unit)
    if comparison.pairs == 1:
        return f"{change} (exact)"
    if comparison.interval:
        low, high = map(format_share, comparison.interval)
    else:
        low, high = (format_figure(end, unit) for end in comparison.new_range)
    return f"{change} (95% interval {low} to {high}, from {comparison.pairs} new pairs)"


def describe_ends(summary: MeasureSummary) -> str:
    """Describe the baseline's figure and the best one for a table, as in "412 ms → ?"."""
    figures = (summary.baseline, summary.best)
    return " → ".join(
        "?" if figure is None else format_figure(figure, summary.unit or "") for figure in figures
    )


def describe_summary(summary: MeasureSummary) -> str:
    """Describe a summary in a few words, as in "412 ms → 206 ms, a gain of 50% (48% to 52%)"."""
    if summary.baseline is None or summary.best is None:
        return ""
    text = format_figure(summary.baseline, summary.unit or "")
    if summary.pairs:
        text += f" → {format_figure(summary.best, summary.unit or '')}"
    if summary.pairs and summary.gain is not None:
        text += f", a gain of {format_share(summary.gain)}"
    if summary.interval and summary.interval[0] < summary.interval[1]:
        text += f" (95% interval {format_share(summary.interval[0])} to {format_share(summary.interval[1])})"
    return text


def describe_final_gain(state: RunState) -> str | None:
    """Describe the final measurement of the best snapshot, if there has been one."""
    confirmed = state.measure.confirmations.get(state.best)
    if confirmed is None:
        return None
    text = describe_comparison(confirmed.comparison, get_unit(state))
    if state.spec.measure and state.spec.measure.held_out:
        text += ", on the held-out workload"
    return text


def describe_figure(state: RunState) -> list[str]:
    """Describe the run's result: the confirmed gain, or why there is none, and what a few pairs prove."""
    measure, calibration = state.spec.measure, state.measure.calibration
    if measure is None or calibration is None:
        return []
    baseline = f"{format_figure(calibration.figure, calibration.unit)} at the baseline"
    confirmed, gain = state.measure.confirmations.get(state.best), describe_final_gain(state)
    if confirmed and gain:
        lines = [gain if confirmed.is_gain else f"no confirmed gain: {gain}"]
        lines += [finding.message for finding in confirmed.findings if finding.severity == "error"]
    elif state.best:
        lines = [f"{baseline}; the kept turns await the final measurement"]
    else:
        lines = [f"{baseline}; no gain"]
    if calibration.fixed_pairs and not measure.exact:
        lines.append(describe_fixed_pairs(measure, calibration.fixed_pairs))
    return lines


def describe_turn_test(measured: ev.Measured, unit: str) -> str:
    """Describe what a turn measured, as in "412 ms → 410 ms, 0.5% better in 7 pairs"."""
    if measured.comparison is None:
        return ""
    text = describe_change(measured.comparison, unit)
    if measured.comparison.pairs > 1:
        text += f" in {format_count(measured.comparison.pairs, 'pair')}"
    return text


def describe_failure(measure: Measure, failure: ev.SampleFailed) -> str:
    command = measure.run
    if measure.held_out and failure.stage in ("held-out", "final"):
        command = measure.held_out
    return f"the benchmark `{one_line(command, 80)}` {failure.problem}"


def get_unit(state: RunState) -> str:
    return state.measure.calibration.unit if state.measure.calibration else ""


def _compute_relative_noise(calibration: Calibration) -> float | None:
    low, high = calibration.figure_range
    if low <= 0 <= high:
        return None
    return round(calibration.noise / abs(calibration.figure), 6)
