"""This module measures without a run, for `shearpin judge` and for each tick, or round, of a standing loop.

A figure is the number that the benchmark gives, and a pair is one run of it each on an old and a new
snapshot. The held-out workload is one that no agent sees.
"""

from shearpin.core.errors import MachineError
from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.measuring import comparison, descriptions
from shearpin.core.measuring.gain_rules import GainTest, explain_unrepeatable
from shearpin.core.measuring.records import Calibration, MeasureSummary, Pair
from shearpin.core.measuring.spec import Measure
from shearpin.core.measuring.units import format_figure
from shearpin.core.spec import Spec
from shearpin.core.text import one_line
from shearpin.judging.measuring.sampler import SampleError, Sampler


def calibrate(spec: Spec, sampler: Sampler, base: Snapshot, name: str) -> Calibration:
    """Measure a snapshot against itself. `name` is what an error calls that snapshot."""
    measure, pairs = spec.measure, list[Pair]()
    assert measure
    try:
        while len(pairs) < comparison.count_baseline_pairs(measure, pairs, spec.budget.max_time):
            pairs.append(sampler.take_pair(base, base, pairs, pairs[0].old if pairs else None))
    except SampleError as error:
        raise MachineError(f"at {name}, {_describe_failure(measure, error)}") from None
    if problem := explain_unrepeatable(measure, pairs):
        raise MachineError(f"at {name}, {problem}")
    return comparison.calibrate(measure, pairs, spec.budget.max_time)


def find_missed_target(measure: Measure, figures: tuple[float, float, float], unit: str) -> list[Finding]:
    """Return a finding unless the figure's whole interval meets the target.

    `figures` holds the estimate of the figure, and then the two ends of its interval.
    """
    if measure.target is None or comparison.meets_target(measure, *figures):
        return []
    figure, target = format_figure(figures[0], unit), format_figure(measure.target, unit)
    message = f"the figure is {figure}, which misses the target of {target}"
    if comparison.meets_target(measure, figures[0]):
        message = f"the figure is {figure}, which is within noise of the target of {target}"
    return [Finding(rule="target-missed", message=message)]


def judge_change(
    test: GainTest, sampler: Sampler, base: Snapshot, change: Snapshot
) -> tuple[list[Finding], MeasureSummary]:
    """A change must meet the target or, if there is none, prove a gain as a turn would."""
    measure, calibration = test.measure, test.calibration
    unmeasured = descriptions.summarise_comparison(calibration, comparison=None)
    if change.tree == base.tree and measure.target is None:
        return [Finding(rule="no-gain", message="nothing has changed, so there is no gain")], unmeasured
    if change.tree == base.tree:
        return find_missed_target(
            measure, (calibration.figure, *calibration.figure_range), calibration.unit
        ), unmeasured
    try:
        pairs = _take_pairs(test, sampler, base, change)
        findings = _find_problems(test, pairs)
        # Sampling stopped as soon as the pairs proved a gain, so they tend to overstate it. Take new pairs
        # for the gain that is reported.
        if not findings and (measure.target is None or measure.held_out):
            pairs = _take_final_pairs(test, sampler, base, change, is_held_out=bool(measure.held_out))
            findings = test.find_objections(pairs, is_complete=True)
            # As in a run, a change that reaches the target must gain on the held-out workload too.
            needs_gain = not comparison.meets_target(measure, calibration.figure)
            if needs_gain and not comparison.compare_figures(measure, pairs).is_better:
                findings.append(_report_no_gain(test, pairs))
    except SampleError as error:
        if error.side == "old":
            raise MachineError(f"on the base, {_describe_failure(measure, error)}") from None
        summary = unmeasured.model_copy(update={"best": None, "gain": None, "interval": None})
        return [Finding(rule="no-figure", message=_describe_failure(measure, error))], summary
    figures = comparison.compare_figures(measure, pairs)
    return [*findings, *test.list_warnings(figures)], descriptions.summarise_comparison(calibration, figures)


def _take_pairs(test: GainTest, sampler: Sampler, base: Snapshot, change: Snapshot) -> list[Pair]:
    if test.measure.target is not None:
        return _take_final_pairs(test, sampler, base, change, is_held_out=False)
    pairs: list[Pair] = []
    while test.is_gain(pairs) is None and not test.find_objections(pairs, is_complete=False):
        pairs.append(sampler.take_pair(base, change, pairs, test.calibration))
    return pairs


def _take_final_pairs(
    test: GainTest, sampler: Sampler, base: Snapshot, change: Snapshot, is_held_out: bool
) -> list[Pair]:
    pairs: list[Pair] = []
    while len(pairs) < test.calibration.final_pairs:
        pairs.append(sampler.take_pair(base, change, pairs, test.calibration, is_held_out))
    return pairs


def _find_problems(test: GainTest, pairs: list[Pair]) -> list[Finding]:
    if findings := test.find_objections(pairs, is_complete=True):
        return findings
    if test.measure.target is not None:
        figures = comparison.estimate_range([pair.new.figure for pair in pairs])
        return find_missed_target(test.measure, figures, test.calibration.unit)
    return [] if test.is_gain(pairs) else [_report_no_gain(test, pairs)]


def _report_no_gain(test: GainTest, pairs: list[Pair]) -> Finding:
    change = descriptions.describe_change(
        comparison.compare_figures(test.measure, pairs), test.calibration.unit
    )
    return Finding(rule="no-gain", message=f"the change proved no gain: {change}")


def _describe_failure(measure: Measure, error: SampleError) -> str:
    return f"the benchmark `{one_line(measure.run, 80)}` {error.problem}"
