"""This module steers a run with `[measure]`, which searches for gains, and decides how it ends.

Passing checks do not end such a run. It goes on until its target is met, or until anything else would end a run.
It then takes the final measurement, for which it has kept time in reserve. A measurement is made of pairs, each
of which is one run of the benchmark on an old snapshot and one on a new.
"""

from collections.abc import Callable
from dataclasses import replace

from shearpin.core.causes import Cause
from shearpin.core.decisions.goal import end_if_failure_changed
from shearpin.core.decisions.kinds import Decision, EndRun, KeepOrRevertTurn, StartTurn, TakePair, WaitUntil
from shearpin.core.decisions.measure import (
    advance_calibration,
    advance_confirmation,
    advance_target_test,
    advance_turn_test,
)
from shearpin.core.durations import format_duration
from shearpin.core.goal.status import is_goal_met
from shearpin.core.measuring import descriptions
from shearpin.core.measuring.comparison import meets_target
from shearpin.core.measuring.records import Calibration
from shearpin.core.measuring.significance import USUAL_PAIRS
from shearpin.core.measuring.spec import Measure
from shearpin.core.measuring.units import format_figure
from shearpin.core.spec import Spec
from shearpin.core.state import RunState

_RESERVE_FACTOR = 1.25
"""The final measurement gets this much more time than it should need."""
_OVERTIME_SHARE, _MIN_OVERTIME_SECONDS = 0.1, 20
"""The final measurement may overrun `max_time` by this share of it, or by these seconds if they are more.

Without that measurement, the run could prove no gain.
"""


def advance_search(spec: Spec, state: RunState, go_on: Callable[[Spec, RunState], Decision]) -> Decision:
    """Decide the next step of a search, and fit any pair into the time that is left.

    `go_on` makes the decision of an ordinary run whose goal is not met yet.
    """
    decision = _choose_step(spec, state, go_on)
    if not isinstance(decision, TakePair):
        return decision
    time_left = spec.budget.max_time - state.elapsed
    if decision.stage in ("target", "final"):
        time_left += max(spec.budget.max_time * _OVERTIME_SHARE, _MIN_OVERTIME_SECONDS)
    if time_left <= 0:
        return _end_for_time(state)
    return replace(decision, timeout=min(decision.timeout, time_left))


def _choose_step(spec: Spec, state: RunState, go_on: Callable[[Spec, RunState], Decision]) -> Decision:
    measure, calibration, last = spec.measure, state.measure.calibration, state.steps[-1]
    assert measure
    if calibration is None:
        return advance_calibration(measure, state)

    time_left = spec.budget.max_time - state.elapsed - _compute_reserve(measure, state, calibration)
    if last.result is None:
        step = advance_turn_test(measure, state, last)
        if not isinstance(step, TakePair):
            return step
        return replace(step, timeout=time_left) if time_left > 0 else _end_during_turn_test(measure, state)
    if decision := _end_if_target_is_met(measure, state, calibration):
        return decision

    decision = go_on(spec, state)
    if isinstance(decision, StartTurn | WaitUntil):
        decision = _fit_into(decision, state, time_left, calibration)
    if isinstance(decision, EndRun):
        return _conclude(measure, state, decision)
    return decision


def _compute_reserve(measure: Measure, state: RunState, calibration: Calibration) -> float:
    """Return the seconds that the final measurement needs."""
    seconds = [pair.seconds for pair in state.measure.get_pairs("held-out", 0)]
    if not seconds or measure.target is not None:
        seconds.append(calibration.seconds)
    return min(sum(seconds) * calibration.final_pairs * _RESERVE_FACTOR, state.spec.budget.max_time / 2)


def _fit_into(
    decision: StartTurn | WaitUntil, state: RunState, time_left: float, calibration: Calibration
) -> StartTurn | WaitUntil | EndRun:
    """Shorten a turn or a wait, so that time is left to measure. No turn starts that could not be measured."""
    verdict_seconds = calibration.seconds * (calibration.fixed_pairs or USUAL_PAIRS)
    if time_left <= 0 or (state.recent_turns and time_left <= verdict_seconds):
        return _end_for_time(state)
    return replace(decision, timeout=min(decision.timeout, max(time_left - verdict_seconds, time_left / 2)))


def _end_for_time(state: RunState) -> EndRun:
    reason = f"max_time reached: {format_duration(state.spec.budget.max_time)}"
    if state.elapsed < state.spec.budget.max_time:
        reason += ", with too little left to measure a turn"
    return EndRun("exhausted", "max-time", reason)


def _end_during_turn_test(measure: Measure, state: RunState) -> Decision:
    """Leave the turn open for `resume` to finish, unless the run passes without it."""
    decision = _conclude(measure, state, _end_for_time(state))
    if isinstance(decision, EndRun) and decision.outcome == "passed":
        return KeepOrRevertTurn(state.steps[-1].number, "reverted", "was not proven before the time ran out")
    return decision


def _pass(state: RunState, cause: Cause, reason: str) -> EndRun:
    best = state.steps[state.best].verdict
    assert best
    return end_if_failure_changed(best) or EndRun("passed", cause, reason)


def _end_if_target_is_met(measure: Measure, state: RunState, calibration: Calibration) -> Decision | None:
    """End the run if the target is met, or first ask for the pairs that test it.

    A turn may have been kept because its pairs were lucky. So if those pairs meet the target, the target is
    tested again on new pairs.
    """
    if measure.target is None or not is_goal_met(state):
        return None
    target = format_figure(measure.target, calibration.unit)
    if state.best == 0:
        if not meets_target(measure, *calibration.figure_range):
            return None
        figure = format_figure(calibration.figure, calibration.unit)
        return EndRun(
            "passed", "nothing-to-do", f"nothing to do: at {figure}, the target of {target} is met already"
        )
    tested, measured = state.measure.target_tests.get(state.best), state.measure.turns.get(state.best)
    if tested:
        return _end_with_target(measure, state) if tested.is_met else None
    if measured and measured.comparison and meets_target(measure, measured.comparison.new):
        return advance_target_test(measure, state)
    return None


def _end_with_target(measure: Measure, state: RunState) -> Decision:
    assert measure.target is not None
    confirmed = state.measure.confirmations.get(state.best)
    if confirmed is None:
        return advance_confirmation(measure, state)
    met = f"the target of {format_figure(measure.target, descriptions.get_unit(state))} is met"
    if errors := [finding.message for finding in confirmed.findings if finding.severity == "error"]:
        return EndRun("escalated", "gain-unconfirmed", f"{met}, but {errors[0]}")
    gain = descriptions.describe_final_gain(state)
    if measure.held_out and not confirmed.is_gain:
        return EndRun("escalated", "gain-unconfirmed", f"{met}, but the gain is not confirmed: {gain}")
    return _pass(state, "target-met", f"{met}: {gain}")


def _conclude(measure: Measure, state: RunState, end: EndRun) -> Decision:
    """Take the final measurement before the run ends as `end` says.

    If that measurement meets the target, or confirms a gain in a run with no target, the run may pass
    instead.
    """
    if state.best == 0 or not is_goal_met(state):
        return end
    if measure.target is not None and state.best not in state.measure.target_tests:
        return advance_target_test(measure, state)
    confirmed = state.measure.confirmations.get(state.best)
    if confirmed is None:
        return advance_confirmation(measure, state)
    gain = descriptions.describe_final_gain(state)
    if measure.target is not None:
        if state.measure.target_tests[state.best].is_met:
            return _end_with_target(measure, state)
        target = format_figure(measure.target, descriptions.get_unit(state))
        return replace(end, reason=f"{end.reason}; the target of {target} is not met")
    if end.outcome == "error":
        return end
    if confirmed.is_gain and end.cause == "consented":
        # Leave out `end.reason`. It says that the goal is not met, which the confirmed gain has disproved.
        return _pass(state, "gain-confirmed", f"{gain}; your consent is recorded")
    if confirmed.is_gain:
        return _pass(state, "gain-confirmed", f"{gain}; the search is over ({end.reason})")
    return replace(end, reason=f"{end.reason}; the final measurement confirms no gain")
