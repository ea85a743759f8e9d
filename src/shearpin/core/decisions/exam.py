"""This module decides whether a run has an exam, and when the examiner is called.

The exam is hidden tests that a second agent, the examiner, writes from the goal. The builder is the agent
that works on the goal, and a feature is a run whose only goal is to pass the exam.
"""

from shearpin.core.decisions.agents import end_if_agent_is_unusable, list_active_agents, retire_or_end
from shearpin.core.decisions.budget import end_if_out_of_budget
from shearpin.core.decisions.kinds import (
    CallExaminer,
    Decision,
    EndRun,
    GiveUpExam,
    PrepareExam,
    StartTurn,
    WaitUntil,
)
from shearpin.core.decisions.next_turn import find_backoff, start_turn_or_wait
from shearpin.core.goal.status import is_feature
from shearpin.core.spec import Budget, Spec
from shearpin.core.state import RunState
from shearpin.core.verdict import Verdict


def is_exam_due(spec: Spec, state: RunState, baseline: Verdict) -> bool:
    """Return whether the run should have an exam that is not yet prepared.

    With `exam = "on"` it should. Otherwise the baseline must fail, and the judge must be able to read the
    tests of at least one `done` check that is not `hidden`.
    """
    if not state.start.may_hold_exam or state.exam.prepared:
        return False
    if spec.exam == "on":
        return True
    visible_results = [
        result for check, result in zip(spec.done, baseline.checks, strict=True) if not check.hidden
    ]
    return not baseline.passed and any(result.has_readable_tests for result in visible_results)


def is_recheck_due(state: RunState) -> bool:
    exam = state.exam
    return bool(exam.dropped) and exam.rechecked is None and exam.is_in_force and is_feature(state)


def advance_exam(spec: Spec, state: RunState) -> Decision:
    """Call the examiner until it has had its chance, and then prepare the exam."""
    budget, exam = spec.budget, state.exam
    if exam.calls and exam.calls[-1].has_result:
        return PrepareExam()
    if end := end_if_out_of_budget(budget, state):
        return end
    if spec.examiner:
        # Agents are identified by their index in the spec's list. A separate `examiner` takes the next index
        # after that list.
        return _call_separate_examiner(budget, state, examiner=len(spec.agent))
    # The builder's agent is the examiner, so it waits, falls back and ends the run just as it would for a turn.
    if decision := retire_or_end(spec, state, _end_if_examiner_is_unusable):
        return decision
    return _convert_to_examiner_call(
        budget, state, start_turn_or_wait(budget, state, list_active_agents(spec, state))
    )


def _call_separate_examiner(budget: Budget, state: RunState, examiner: int) -> Decision:
    """Wait only briefly for the spec's own `examiner`, because the builder can work without it."""
    if end := _end_if_examiner_is_unusable(budget, state, examiner):
        return GiveUpExam(f"the examiner cannot work: {end.reason}")
    backoff = find_backoff(budget, state, examiner)
    if backoff and not backoff.is_brief:
        return GiveUpExam(f"the examiner cannot work now: {backoff.why}")
    return _convert_to_examiner_call(budget, state, start_turn_or_wait(budget, state, [examiner]))


def _end_if_examiner_is_unusable(budget: Budget, state: RunState, agent: int) -> EndRun | None:
    if state.exam.fatal and state.exam.calls[-1].agent == agent:
        return EndRun("error", "agent-unusable", state.exam.fatal)
    return end_if_agent_is_unusable(budget, state, agent)


def _convert_to_examiner_call(
    budget: Budget, state: RunState, decision: StartTurn | WaitUntil | EndRun
) -> Decision:
    if not isinstance(decision, StartTurn):
        return decision
    # Leave at least half of the remaining time to the builder.
    timeout = min(decision.timeout, (budget.max_time - state.elapsed) / 2)
    return CallExaminer(timeout, decision.agent, decision.cost_left)
