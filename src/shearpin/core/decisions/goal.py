"""This module decides whether a run has reached its goal, or has got as far as a machine can tell.

The exam is hidden tests that a second agent writes from the goal. In a feature, only the exam fails at
first. In a refactor nothing does, so only a person can judge the goal.
"""

from shearpin.core.decisions.kinds import AdoptExam, EndRun
from shearpin.core.goal import status as goal_status
from shearpin.core.state import EarlierEnd, RunState
from shearpin.core.text import format_list, one_line
from shearpin.core.verdict import Verdict

_NOTHING_TO_DO = "nothing to do: the checks pass already, so they cannot see the goal"


def end_if_check_is_unusable(baseline: Verdict) -> EndRun | None:
    for check in baseline.checks:
        if check.unusable:
            reason = f"the check `{one_line(check.command)}` {check.unusable}"
            return EndRun("error", "check-unusable", reason)
    return None


def end_if_host_was_refused(state: RunState, baseline: Verdict) -> EndRun | None:
    """End the run before its first turn if a check fails only because the sandbox refused it a host.

    The goal may be to stop needing that host, so a person may resume the run without allowing it.
    """
    check = next((check for check in baseline.checks if check.refused_hosts), None)
    if check is None or state.goes_on_without_blocked_hosts:
        return None
    hosts = format_list(check.refused_hosts)
    reason = f"the check `{one_line(check.command)}` fails because the sandbox refused it {hosts}"
    return EndRun("error", "host-refused", reason)


def end_if_exam_shows_no_work(state: RunState) -> EndRun | None:
    """End a run whose only goal is its exam, unless that exam fails at the baseline.

    With no failing test, nothing could show that the work is done. A person may resume the run as a
    refactor.
    """
    rests_on_exam = state.start.origin.found_checks or goal_status.has_lost_its_exam(state)
    if not rests_on_exam or goal_status.has_exam_failed_at_baseline(state):
        return None
    if state.requests or EarlierEnd("exam-not-failing", turns=0) in state.earlier_ends:
        return None
    problem = "the exam passes already"
    if state.exam.prepared and state.exam.prepared.problem:
        problem = state.exam.prepared.problem
    return EndRun("escalated", "exam-not-failing", f"nothing was built, because {problem}")


def end_with_goal_met(state: RunState) -> AdoptExam | EndRun:
    """End a run whose goal is met. A feature first takes the exam's tests into its result."""
    best = state.steps[state.best].verdict
    assert best
    if not state.turns:
        return EndRun("passed", "nothing-to-do", _NOTHING_TO_DO)
    has_passed_exam = best.exam is not None and best.exam.passing > 0
    # A run on a fleet does not adopt its exam. Its record, from which another worker can take over, stores
    # only the snapshots of turns, and the snapshot with the exam's files is not one of them.
    may_adopt = goal_status.is_feature(state) and not state.exam.adopted and not state.start.origin.batch
    if has_passed_exam and may_adopt:
        return AdoptExam()
    if end := end_if_failure_changed(best) or _end_if_exam_breaks_check(state):
        return end
    if has_passed_exam or state.exam.adopted:
        return EndRun("passed", "checks-pass", "all checks pass, and so does the exam")
    if state.exam.prepared:
        return EndRun("passed", "checks-pass", "all checks pass, but no exam confirms it")
    return EndRun("passed", "checks-pass", "all checks pass")


def _end_if_exam_breaks_check(state: RunState) -> EndRun | None:
    adopted = state.adoption_of_best
    if adopted is None or adopted.broken_check is None:
        return None
    reason = (
        f"the exam passes, but `{one_line(adopted.broken_check, 80)}` fails with the exam's files in place"
    )
    return EndRun("escalated", "exam-breaks-check", reason)


def end_if_failure_changed(best: Verdict) -> EndRun | None:
    """Call a person if a `keep` check that names no failures now fails in another way, which may be worse."""
    for finding in best.findings:
        if finding.rule == "failure-changed":
            return EndRun("escalated", "failure-changed", finding.message)
    return None


def end_if_agent_has_finished(state: RunState) -> EndRun | None:
    """End a refactor when the agent has no task left, or changes nothing. Only a person can say that it is done."""
    turns, best = goal_status.list_turns_since_request(state), state.steps[state.best].verdict
    if goal_status.has_checkable_goal(state) or not turns or best is None or not best.passed:
        return None
    last = turns[-1]
    if last.end is None or EarlierEnd("agent-finished", last.number) in state.earlier_ends:
        return None
    tasks = last.end.tasks
    if last.result == "kept" and tasks and not tasks.open_count:
        sign = "the agent has finished its tasks"
    elif last.result == "unchanged" and last.end.failure_status:
        sign = f"the agent failed with exit status {last.end.failure_status}, and changed nothing"
    elif last.result == "unchanged" and last.end.ending == "finished":
        sign = "the agent's last turn changed nothing"
    else:
        return None
    return EndRun("escalated", "agent-finished", f"{sign}; the checks hold, but none proves the goal")
