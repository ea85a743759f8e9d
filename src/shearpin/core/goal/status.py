"""This module says what a run's goal rests on, and how far the run has got with it.

The exam is hidden tests that a second agent writes from the goal. A run is of one of three kinds, according
to its checks at the baseline:

    a repair      A `done` check fails. The goal is met when the checks pass.
    a feature     The checks pass, and the exam fails. The goal is met when the exam passes.
    a refactor    There are only `keep` checks. No machine can say that the goal is met, so a person must.

A run with `[measure]` is none of these, but a search. Passing checks are only the condition for measuring its figure.
"""

from shearpin.core.goal.tasks import TaskList
from shearpin.core.state import RunState, Step


def is_feature(state: RunState) -> bool:
    """Return True if passing the exam is the run's goal, because the checks pass without any work."""
    spec, baseline = state.spec, state.steps[0].verdict
    if spec.exam != "on" or spec.measure or not state.start.may_hold_exam or baseline is None:
        return False
    # A person who names only `keep` checks has asked for a refactor, which an exam can guard but not prove.
    is_refactor = not spec.done and not state.start.origin.found_checks
    return not is_refactor and all(check.passed for check in baseline.checks)


def has_exam_failed_at_baseline(state: RunState) -> bool:
    """Return True if the exam fails without any work, leaving out the tests that a person has dropped since."""
    if state.exam.rechecked:
        return state.exam.rechecked.failing > 0
    baseline = state.steps[0].verdict
    return baseline is not None and baseline.failing_exam_count > 0


def has_lost_its_exam(state: RunState) -> bool:
    """Return True for a feature that has no exam left to prove its goal.

    Either no usable exam was written, or a person has dropped every test that failed at the baseline.
    """
    prepared = state.exam.prepared
    if prepared is None or not is_feature(state) or has_exam_failed_at_baseline(state):
        return False
    return prepared.problem is not None or bool(state.exam.dropped)


def has_checkable_goal(state: RunState) -> bool:
    """Return True if a passing verdict shows that the goal is met, and not just that nothing is broken."""
    if has_lost_its_exam(state):
        return False
    if state.spec.done or state.spec.measure:
        return True
    result = state.best_exam_result
    # The judge may have left out every test of the exam, which then proves nothing.
    has_exam_tests = result is not None and result.passing + result.failing > 0
    return is_feature(state) and has_exam_failed_at_baseline(state) and has_exam_tests


def is_request_open(state: RunState) -> bool:
    """Return True if a person has asked for changes, and the result is still what they were shown."""
    return bool(state.requests) and state.snapshot(state.best).tree == state.requests[-1].snapshot.tree


def is_goal_met(state: RunState) -> bool:
    best = state.steps[state.best].verdict
    return best is not None and best.passed and has_checkable_goal(state) and not is_request_open(state)


def get_task_list(state: RunState) -> TaskList:
    """Return the agent's latest task list.

    A reverted turn's list is skipped, because the work that it marks as done is gone.
    """
    if state.spec.is_planning:
        # A planner's list may hold the tasks of the build, which are meant to stay open.
        return TaskList()
    for step in reversed(state.turns):
        if step.end is None or step.result not in ("kept", "unchanged"):
            continue
        # A turn that was interrupted by a crash may have lost its notes together with its workspace.
        if step.end.tasks or step.end.ending != "lost":
            return step.end.tasks or TaskList()
    return TaskList()


def list_turns_since_request(state: RunState) -> tuple[Step, ...]:
    """Return the turns since the latest request for changes, or all turns if there has been none."""
    return state.steps[state.turns_before_request + 1 :]
