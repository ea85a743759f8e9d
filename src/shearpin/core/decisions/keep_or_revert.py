"""This module decides whether a judged turn is kept, held or reverted.

The decision only says which snapshot the next turn starts from. A reverted turn's files are discarded
when `loop/driver.py` resets the agent's workspace to that snapshot.

A held turn is worse than the best, but later turns build on it for as long as the budget's `slack`
allows. The distance is how much is still wrong, such as the number of failing tests.
"""

from shearpin.core.decisions.kinds import KeepOrRevertTurn
from shearpin.core.decisions.measure import explain_unproven
from shearpin.core.measuring.descriptions import describe_turn_test, get_unit
from shearpin.core.spec import Budget
from shearpin.core.state import RunState, Step
from shearpin.core.text import format_number, one_line
from shearpin.core.verdict import NO_VERDICT, Verdict


def keep_or_revert_turn(budget: Budget, state: RunState, step: Step) -> KeepOrRevertTurn | None:
    """Decide whether a turn is kept. Return None if the turn must be judged or measured first."""
    # A file that was too large for the snapshot counts as a change too.
    if step.end and not step.end.changes and not step.end.oversized:
        return KeepOrRevertTurn(step.number, "unchanged")
    if step.verdict is None:
        return None
    if step.verdict.violations:
        rules = dict.fromkeys(finding.rule for finding in step.verdict.violations)
        return KeepOrRevertTurn(step.number, "reverted", f"broke a boundary: {', '.join(rules)}")
    measured = state.measure.turns.get(step.number)
    if state.spec.measure and step.verdict.passed and measured is None:
        return None
    if measured and measured.worse:
        why = explain_unproven(state, measured)
    elif measured:
        return KeepOrRevertTurn(step.number, "kept", describe_turn_test(measured, get_unit(state)))
    elif step.verdict.passed or not step.worse:
        return KeepOrRevertTurn(step.number, "kept")
    else:
        best = state.steps[state.best].verdict or NO_VERDICT
        why = _explain_why_worse(best, step.verdict, started_from_best=step.parent == state.best)
    # `step.reference` is set if the turn uses a person's consent, which changes the tests that later turns
    # may not weaken. Never hold such a turn. The run's reference changes only when a turn becomes the best,
    # and a held turn does not.
    if state.held_count < budget.slack and step.reference is None:
        return KeepOrRevertTurn(step.number, "held", why)
    return KeepOrRevertTurn(step.number, "reverted", why)


def _explain_why_worse(best: Verdict, verdict: Verdict, *, started_from_best: bool) -> str:
    for check in verdict.checks:
        if check.unusable:
            return f"broke the build: `{one_line(check.command, 60)}` {one_line(check.unusable, 160)}"

    # A distance of None means a broken build. If the turn started from a held turn and not from the best, say
    # that it "left" the problem, because the held turn may have caused the problem.
    before, after = best.distance, verdict.distance
    # A verdict has an exam result only if its checks pass.
    if best.exam and verdict.exam:
        return "made the exam fail more"
    if best.exam and after is not None:
        return "made a check fail that had passed"
    if after is None:
        if not started_from_best:
            return "left the build broken"
        if before is None:
            return "broke more of the build"
        return "broke the build"
    if before is not None and after > before:
        if not started_from_best:
            return f"left the distance at {format_number(after)}, where the best is {format_number(before)}"
        return f"raised the distance from {format_number(before)} to {format_number(after)}"

    failing_before, failing_after = _count_failing_tests(best), _count_failing_tests(verdict)
    if failing_after > failing_before:
        return f"raised the number of failing tests from {format_number(failing_before)} to {format_number(failing_after)}"
    return "made an earlier check, or an earlier part of one, fail more"


def _count_failing_tests(verdict: Verdict) -> float:
    total: float = 0
    for check in verdict.checks:
        # `ran` is a number of tests, so this leaves out tools that run none, such as linters.
        total += sum(reading.count for reading in check.readings if reading.ran)
    return total
