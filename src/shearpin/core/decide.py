"""This module makes every decision of a run.

`decide` reads the state and returns the one thing to do next. The driver (`loop/driver.py`) does it, records
the result as an event, folds the event into the state and asks again. A typical run goes like this:

    JudgeTurn(0)           run the checks on the baseline
    CallExaminer           have a second agent write hidden tests, if the run uses an exam
    PrepareExam            drop those tests that are unusable
    StartTurn(1)           call the agent, and snapshot its files
    JudgeTurn(1)           run the boundaries and the checks on that snapshot
    KeepOrRevertTurn(1)    record the turn's result, which "settles" the turn
    StartTurn(2) ...       and so on, until
    EndRun                 the checks pass, a budget runs out, or a person is needed

With `parallel`, a turn has several attempts, and `core/attempts` explains how they become one turn's work.

The rules themselves are in `core/decisions/`. No other module makes decisions. The rules do no I/O,
because time and spend arrive inside events. So a run that is resumed from its journal goes on exactly as it
would have, and the rules can be tested on millions of histories without a process.

The order of the rules matters. A turn that was paid for is judged before any budget is checked, so success on the last
turn passes. Boundaries are checked before the checks, so a cheat never passes. The agent's own words never make a run
pass: a question can only end it early, and a task list can only earn more turns or call a person. What the agent's
program reports about quotas and servers can delay a turn or hand it to another agent, but always within `max_time`.
"""

from functools import partial

from shearpin.core.decisions.agents import (
    end_if_agent_is_unusable,
    end_if_unmetered_or_stuck,
    list_active_agents,
    retire_or_end,
)
from shearpin.core.decisions.attempts import advance_attempts
from shearpin.core.decisions.budget import end_if_out_of_budget
from shearpin.core.decisions.consent import end_after_consent, end_if_refused_twice
from shearpin.core.decisions.exam import advance_exam, is_exam_due, is_recheck_due
from shearpin.core.decisions.goal import (
    end_if_agent_has_finished,
    end_if_check_is_unusable,
    end_if_exam_shows_no_work,
    end_if_host_was_refused,
    end_with_goal_met,
)
from shearpin.core.decisions.keep_or_revert import keep_or_revert_turn
from shearpin.core.decisions.kinds import (
    Decision,
    EndAttempts,
    EndRun,
    JudgeTurn,
    RecheckExam,
    RecordForAttempts,
    RetryTurn,
)
from shearpin.core.decisions.next_turn import start_turn_or_wait
from shearpin.core.decisions.search import advance_search
from shearpin.core.goal.status import get_task_list, is_goal_met
from shearpin.core.spec import Spec
from shearpin.core.state import RunState
from shearpin.core.text import one_line
from shearpin.core.verdict import Verdict


def decide(spec: Spec, state: RunState) -> Decision:
    """Return the next thing to do. The first rule that applies wins."""
    budget, last = spec.budget, state.steps[-1]

    # 1. Finish the latest turn. Settle it before obeying a stop, so that a stopped run still delivers every
    #   turn that was judged.
    if last.result is None and (settlement := keep_or_revert_turn(budget, state, last)):
        return settlement
    for_attempts = advance_attempts(state, partial(advance_search, spec, go_on=_go_on_unless_only_judging))
    if isinstance(for_attempts, RecordForAttempts | EndAttempts):
        return for_attempts
    if state.stop is not None:
        return EndRun("stopped", state.stop.cause, state.stop.reason)
    if state.is_verdict_stale:
        return JudgeTurn(state.head)
    if last.verdict is None:
        return for_attempts or JudgeTurn(last.number)
    if state.turn_to_retry is not None:
        return RetryTurn(state.turn_to_retry)

    if is_recheck_due(state):
        return RecheckExam()

    # 2. Before the first turn, make sure that the checks work, and have the exam written.
    if last.number == 0 and (decision := _prepare_first_turn(spec, state, last.verdict)):
        return decision

    # 3. End the run if the verdicts decide it. With `[measure]`, the measurements decide instead.
    if spec.measure:
        return advance_search(spec, state, _go_on_unless_only_judging)
    if is_goal_met(state):
        return _finish_open_tasks_or_pass(spec, state)
    return _go_on_unless_only_judging(spec, state)


def _prepare_first_turn(spec: Spec, state: RunState, baseline: Verdict) -> Decision | None:
    if end := end_if_check_is_unusable(baseline) or end_if_host_was_refused(state, baseline):
        return end
    if is_exam_due(spec, state, baseline):
        return advance_exam(spec, state)
    return end_if_exam_shows_no_work(state)


def _go_on_unless_only_judging(spec: Spec, state: RunState) -> Decision:
    """Go on, unless `shearpin consent` continued this run. That command only judges, and calls no agent."""
    if state.is_judging_only:
        return end_if_agent_has_finished(state) or end_after_consent(state)
    return _go_on_if_useful(spec, state)


def _finish_open_tasks_or_pass(spec: Spec, state: RunState) -> Decision:
    """Give more turns to an agent that still lists open tasks. The run then passes, unless it needs a person."""
    if get_task_list(state).open_count and not state.is_judging_only:
        decision = _go_on_if_useful(spec, state)
        if not isinstance(decision, EndRun) or decision.cause in ("question", "needs-consent"):
            return decision
    return end_with_goal_met(state)


def _go_on_if_useful(spec: Spec, state: RunState) -> Decision:
    budget = spec.budget

    # 4. End the run, or change the agent, if another turn is impossible or pointless.
    if decision := retire_or_end(spec, state, end_if_agent_is_unusable):
        return decision
    if state.question is not None:
        return EndRun("escalated", "question", f"the agent has a question: {one_line(state.question)}")
    if (
        end := end_if_refused_twice(state)
        or end_if_agent_has_finished(state)
        or end_if_out_of_budget(budget, state)
    ):
        return end
    if decision := retire_or_end(spec, state, end_if_unmetered_or_stuck):
        return decision

    # 5. Go on.
    return start_turn_or_wait(budget, state, list_active_agents(spec, state))
