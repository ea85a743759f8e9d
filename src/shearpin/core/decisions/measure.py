"""This module decides which pair a run with `[measure]` takes next, and what a turn's pairs have proven.

A pair is one run of the benchmark each on an old and a new snapshot. Each pair is a decision and an event
of its own. So a stop, a spent budget or a crash loses no finished pair, and a resumed run goes on from the
pairs already recorded. `search.py` decides how such a run ends.
"""

from collections.abc import Sequence

from shearpin.core import events as ev
from shearpin.core.decisions.kinds import EndRun, RecordMeasurement, TakePair
from shearpin.core.findings import Finding
from shearpin.core.goal.status import is_request_open
from shearpin.core.measuring import comparison, descriptions
from shearpin.core.measuring.gain_rules import GainTest, explain_unrepeatable
from shearpin.core.measuring.records import Pair, Stage
from shearpin.core.measuring.spec import Measure
from shearpin.core.measuring.units import format_share
from shearpin.core.state import RunState, Step

MeasureStep = TakePair | RecordMeasurement | EndRun

_MAX_OLD_FAILURES = 2
"""The run ends if the benchmark fails this often on the old snapshot within one comparison.

A single failure is tolerated, because the benchmark has worked on that snapshot before.
"""


def advance_calibration(measure: Measure, state: RunState) -> MeasureStep:
    """Measure the baseline against itself, and see that the held-out workload works."""
    if state.measure.failures:
        return EndRun(
            "error", "check-unusable", descriptions.describe_failure(measure, state.measure.failures[0])
        )
    pairs, max_time = state.measure.get_pairs("baseline", 0), state.spec.budget.max_time
    if len(pairs) < comparison.count_baseline_pairs(measure, pairs, max_time):
        return TakePair("baseline", turn=0, against=0)
    if problem := explain_unrepeatable(measure, pairs):
        return EndRun("error", "check-unusable", problem)
    if measure.held_out and not state.measure.get_pairs("held-out", 0):
        return TakePair("held-out", turn=0, against=0)
    return RecordMeasurement(ev.Calibrated(calibration=comparison.calibrate(measure, pairs, max_time)))


def advance_turn_test(measure: Measure, state: RunState, step: Step) -> MeasureStep:
    """Measure a turn that has passed its checks against the best snapshot, until the pairs decide."""
    test, repeats = make_gain_test(measure, state, state.best), _find_same_tree(state, step)
    # If the best step fails its checks, it has never been measured and the benchmark may not even run on it.
    # Compare with the baseline instead, where the benchmark is known to run.
    against = state.best if test.is_old_correct else 0
    earlier = state.measure.turns.get(repeats or 0)
    if earlier and earlier.against == against and earlier.outcome != "gain" and not is_request_open(state):
        # Measuring the same files again would give luck a second chance.
        return RecordMeasurement(earlier.model_copy(update={"turn": step.number, "repeats": repeats}))
    measured = ev.Measured(turn=step.number, against=against, outcome="refused", repeats=repeats)
    for failure in state.measure.list_failures("turn", step.number):
        if failure.side == "new":
            finding = Finding(rule="no-figure", message=descriptions.describe_failure(measure, failure))
            return RecordMeasurement(measured.model_copy(update={"findings": (finding,)}))
    if end := _end_if_old_side_fails(measure, state, "turn", step.number):
        return end

    pairs = state.measure.get_pairs("turn", step.number)
    is_gain = test.is_gain(pairs)
    # A turn that answers a person's request for changes may be kept with no gain, so it must face every
    # objection too.
    may_be_kept = is_gain or (is_gain is not None and is_request_open(state))
    findings = test.find_objections(pairs, is_complete=may_be_kept and test.is_old_correct)
    if is_gain is None and not findings:
        return TakePair("turn", step.number, against)
    figures = comparison.compare_figures(measure, pairs)
    fields: dict[str, object] = {
        "comparison": figures,
        "second": comparison.compare_second_figures(measure, pairs),
    }
    if findings:
        fields["findings"] = tuple(findings)
    elif is_gain:
        fields |= {"outcome": "gain", "repeats": None, "findings": tuple(test.list_warnings(figures))}
    else:
        # A turn needs no gain if it makes failing checks pass, or makes a change that a person has asked for.
        is_wanted = not test.is_old_correct or (is_request_open(state) and not figures.is_worse)
        fields |= {"outcome": "unproven", "worse": not is_wanted}
    return RecordMeasurement(measured.model_copy(update=fields))


def explain_unproven(state: RunState, measured: ev.Measured) -> str:
    """Say why a turn that passed its checks is not kept. The words follow "it", as in "it showed no gain"."""
    measure, figures = state.spec.measure, measured.comparison
    assert measure and figures
    result = descriptions.describe_turn_test(measured, descriptions.get_unit(state))
    if figures.is_worse:
        return f"made the figure worse: {result}"
    if figures.is_better and figures.gain is not None and figures.gain <= measure.min_gain:
        return f"gained less than min_gain, {format_share(measure.min_gain)}: {result}"
    return f"proved no gain: {result}"


def advance_target_test(measure: Measure, state: RunState) -> MeasureStep:
    """Test the best snapshot against the target, on new pairs.

    The final measurement reuses those pairs, unless `held_out` names a different benchmark for it.
    """
    stage: Stage = "target" if measure.held_out else "final"
    if step := _take_final_pair(measure, state, stage):
        return step
    pairs = state.measure.get_pairs(stage, state.best)
    figure, *ends = comparison.estimate_range([pair.new.figure for pair in pairs])
    is_met = comparison.meets_target(measure, *ends, comparison.compare_figures(measure, pairs).new)
    return RecordMeasurement(ev.TargetTested(turn=state.best, figure=figure, is_met=is_met))


def advance_confirmation(measure: Measure, state: RunState) -> MeasureStep:
    """Measure the baseline against the best snapshot, on a fixed number of new pairs."""
    if step := _take_final_pair(measure, state, "final"):
        return step
    pairs, test = state.measure.get_pairs("final", state.best), make_gain_test(measure, state, old=0)
    figures = comparison.compare_figures(measure, pairs)
    findings = [
        *test.find_objections(pairs, is_complete=True),
        *_find_unrepeatable_figure(measure, state, pairs),
    ]
    is_gain = figures.is_better and not findings
    return RecordMeasurement(
        ev.Confirmed(
            turn=state.best,
            comparison=figures,
            is_gain=is_gain,
            findings=(*findings, *test.list_warnings(figures)),
        )
    )


def make_gain_test(measure: Measure, state: RunState, old: int) -> GainTest:
    calibration, verdict = state.measure.calibration, state.steps[old].verdict
    assert calibration and verdict
    return GainTest(
        measure,
        calibration,
        has_checks=bool(state.spec.done or state.spec.keep),
        is_old_correct=verdict.passed,
        old_second_figure=state.measure.compute_level(old, of_second_figure=True),
    )


def _take_final_pair(measure: Measure, state: RunState, stage: Stage) -> TakePair | EndRun | None:
    assert state.measure.calibration
    for failure in state.measure.list_failures(stage, state.best):
        if failure.side == "new":
            reason = f"in the final measurement of the best turn, {descriptions.describe_failure(measure, failure)}"
            return EndRun("escalated", "gain-unconfirmed", reason)
    if len(state.measure.get_pairs(stage, state.best)) >= state.measure.calibration.final_pairs:
        return None
    return _end_if_old_side_fails(measure, state, stage, state.best) or TakePair(stage, state.best, against=0)


def _end_if_old_side_fails(measure: Measure, state: RunState, stage: Stage, turn: int) -> EndRun | None:
    failures = state.measure.list_failures(stage, turn)
    if len(failures) < _MAX_OLD_FAILURES:
        return None
    reason = f"on files that it has measured before, {descriptions.describe_failure(measure, failures[-1])}"
    return EndRun("error", "check-unusable", reason)


def _find_same_tree(state: RunState, step: Step) -> int | None:
    """Return the number of the latest earlier step that has the same files, if there is one.

    Files are compared rather than verdicts, because all passing verdicts look alike.
    """
    tree = state.snapshot(step.number).tree
    for earlier in reversed(state.steps[: step.number]):
        if earlier.result != "unchanged" and state.snapshot(earlier.number).tree == tree:
            return earlier.number
    return None


def _find_unrepeatable_figure(measure: Measure, state: RunState, pairs: Sequence[Pair]) -> list[Finding]:
    """Return a finding if an `exact` figure, which was taken only once for its turn, has now come out differently."""
    first_pairs = state.measure.get_pairs("turn", state.best)
    if (
        not measure.exact
        or measure.held_out
        or not first_pairs
        or first_pairs[0].new.figure == pairs[0].new.figure
    ):
        return []
    message = f"the figure is not exact: the best turn gave {first_pairs[0].new.figure:g}, and then {pairs[0].new.figure:g}"
    return [Finding(rule="figure-varies", message=message)]
