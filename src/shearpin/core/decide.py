"""This module makes every decision of a run.

`decide` reads the state and returns the one thing to do next. The driver (`loop/driver.py`) does it, records
the result as an event, folds the event into the state and asks again. A typical run goes like this:

    JudgeTurn(0)           run the checks on the baseline
    CallExaminer           have a second agent write hidden tests, if the run holds an exam
    PrepareExam            drop those tests that are unusable
    StartTurn(1)           call the agent, and snapshot its files
    JudgeTurn(1)           run the boundaries and the checks on that snapshot
    KeepOrRevertTurn(1)    record the turn's result, which "settles" the turn
    StartTurn(2) ...       and so on, until
    EndRun                 the checks pass, a budget runs out, or a person is needed

No other module chooses, and this one does no I/O: time and spend arrive inside events. So a run that is
resumed from its journal goes on exactly as it would have, and the rules can be tested on millions of
histories without a process.

The order of the rules matters. A turn that was paid for is judged before any budget is checked, so success
on the last turn passes. Boundaries are checked before the checks, so a cheat never passes. The agent's own
words are ignored, except for a question, which can only end a run early. What the agent's program reports
about quotas and servers can delay a turn or hand it to another agent, but always within `max_time`.

An agent is identified here by its index in the spec's list of agents.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from shearpin.core.backoff import MAX_RETRIES, Backoff, compute_backoff
from shearpin.core.causes import Cause
from shearpin.core.durations import format_duration
from shearpin.core.events import Outcome, Result
from shearpin.core.spec import Budget, Spec
from shearpin.core.state import RunState, Step
from shearpin.core.text import format_count, format_number, one_line
from shearpin.core.usage import Usage
from shearpin.core.verdict import Verdict


@dataclass(frozen=True)
class JudgeTurn:
    """Get a verdict on a turn's snapshot. Turn 0 is the baseline."""

    turn: int


@dataclass(frozen=True)
class KeepOrRevertTurn:
    """Record whether a turn is kept, held, reverted or unchanged."""

    turn: int
    result: Result
    why: str = ""


@dataclass(frozen=True)
class StartTurn:
    """Call an agent for at most `timeout` seconds."""

    turn: int
    timeout: float
    agent: int = 0
    cost_left: float | None = None


@dataclass(frozen=True)
class CallExaminer:
    """Have an agent write the exam, in at most `timeout` seconds."""

    timeout: float
    agent: int
    cost_left: float | None = None


@dataclass(frozen=True)
class PrepareExam:
    """Try the examiner's tests on the baseline, and drop those that are unusable."""


@dataclass(frozen=True)
class GiveUpExam:
    """Go on without an exam."""

    problem: str


@dataclass(frozen=True)
class WaitUntil:
    """Wait for a quota or a server until the time `until`, but for at most `timeout` seconds."""

    until: float
    timeout: float
    why: str


@dataclass(frozen=True)
class RetireAgent:
    """Give no more turns to this agent, and fall back on the next one."""

    agent: int
    why: str


@dataclass(frozen=True)
class EndRun:
    """End the run. Programs read `cause`, and people read `reason`."""

    outcome: Outcome
    cause: Cause
    reason: str


ExamDecision = CallExaminer | PrepareExam | GiveUpExam
Decision = JudgeTurn | KeepOrRevertTurn | StartTurn | ExamDecision | WaitUntil | RetireAgent | EndRun

_NOTHING_TO_DO = "nothing was done: the checks pass already, so they cannot see the goal"


def decide(spec: Spec, state: RunState) -> Decision:
    """Return the next thing to do. The first rule that applies wins."""
    budget, last = spec.budget, state.steps[-1]

    # 1. Finish the latest turn. Settle it before obeying a stop, so that a stopped run still delivers every
    #   turn that was judged.
    if last.result is None and (settlement := _keep_or_revert_turn(budget, state, last)):
        return settlement
    if state.stop is not None:
        return EndRun("stopped", state.stop.cause, state.stop.reason)
    if state.is_verdict_stale:
        return JudgeTurn(state.head)
    if last.verdict is None:
        return JudgeTurn(last.number)

    # 2. Before the first turn, make sure that the checks work, and have the exam written.
    if last.number == 0 and (end := _end_if_check_is_unusable(last.verdict)):
        return end
    if last.number == 0 and _is_exam_due(spec, state, last.verdict):
        return _advance_exam(spec, state)

    # 3. End the run if the verdicts decide it.
    best = state.steps[state.best].verdict
    if best and best.passed:
        return _end_with_passing_checks(state, best)
    if state.is_judging_only:
        return EndRun("escalated", "consented", "that test was dropped, but the work does not pass yet")
    return _go_on_if_useful(spec, state)


def _go_on_if_useful(spec: Spec, state: RunState) -> Decision:
    budget = spec.budget

    # 4. End the run, or change the agent, if another turn is impossible or pointless.
    if decision := _retire_or_end(spec, state, _end_if_agent_is_unusable):
        return decision
    if state.question is not None:
        return EndRun("escalated", "question", f"the agent has a question: {one_line(state.question)}")
    if end := _end_if_out_of_budget(budget, state):
        return end
    if decision := _retire_or_end(spec, state, _end_if_unmetered_or_stuck):
        return decision

    # 5. Go on.
    return _start_turn_or_wait(budget, state, _list_active_agents(spec, state))


# Getting the exam written


def _is_exam_due(spec: Spec, state: RunState, baseline: Verdict) -> bool:
    """Unless the spec asks for an exam, hold one only if the baseline fails and a visible check has readable tests."""
    if not state.start.may_hold_exam or state.exam.prepared:
        return False
    if spec.exam == "on":
        return True
    visible_results = [
        result for check, result in zip(spec.done, baseline.checks, strict=True) if not check.hidden
    ]
    return not baseline.passed and any(result.has_readable_tests for result in visible_results)


def _advance_exam(spec: Spec, state: RunState) -> Decision:
    """Call the examiner until it has had its chance, and then prepare the exam."""
    budget, exam = spec.budget, state.exam
    if exam.calls and exam.calls[-1].has_result:
        return PrepareExam()
    if end := _end_if_out_of_budget(budget, state):
        return end
    if spec.examiner:
        # The spec's own examiner has the index that follows those of the builder's agents.
        return _call_separate_examiner(budget, state, examiner=len(spec.agent))
    # The builder's agent is the examiner, so it waits, falls back and ends the run just as it would for a turn.
    if decision := _retire_or_end(spec, state, _end_if_examiner_is_unusable):
        return decision
    return _convert_to_examiner_call(
        budget, state, _start_turn_or_wait(budget, state, _list_active_agents(spec, state))
    )


def _call_separate_examiner(budget: Budget, state: RunState, examiner: int) -> Decision:
    """Wait only briefly for the spec's own `examiner`, because the builder can work without it."""
    if end := _end_if_examiner_is_unusable(budget, state, examiner):
        return GiveUpExam(f"the examiner cannot work: {end.reason}")
    backoff = _find_backoff(budget, state, examiner)
    if backoff and not backoff.is_brief:
        return GiveUpExam(f"the examiner cannot work now: {backoff.why}")
    return _convert_to_examiner_call(budget, state, _start_turn_or_wait(budget, state, [examiner]))


def _end_if_examiner_is_unusable(budget: Budget, state: RunState, agent: int) -> EndRun | None:
    if state.exam.fatal and state.exam.calls[-1].agent == agent:
        return EndRun("error", "agent-unusable", state.exam.fatal)
    return _end_if_agent_is_unusable(budget, state, agent)


def _convert_to_examiner_call(
    budget: Budget, state: RunState, decision: StartTurn | WaitUntil | EndRun
) -> Decision:
    if not isinstance(decision, StartTurn):
        return decision
    # Leave at least half of the remaining time to the builder.
    timeout = min(decision.timeout, (budget.max_time - state.elapsed) / 2)
    return CallExaminer(timeout, decision.agent, decision.cost_left)


# Settling a turn


def _keep_or_revert_turn(budget: Budget, state: RunState, step: Step) -> KeepOrRevertTurn | None:
    """Decide whether a turn is kept. Return None if the turn must be judged first."""
    # A file that was too large for the snapshot counts as a change too.
    if step.end and not step.end.changes and not step.end.oversized:
        return KeepOrRevertTurn(step.number, "unchanged")
    if step.verdict is None:
        return None
    if step.verdict.violations:
        rules = dict.fromkeys(finding.rule for finding in step.verdict.violations)
        return KeepOrRevertTurn(step.number, "reverted", f"broke a boundary: {', '.join(rules)}")
    if step.verdict.passed or not step.worse:
        return KeepOrRevertTurn(step.number, "kept")
    best = state.steps[state.best].verdict or Verdict()
    why = _explain_why_worse(best, step.verdict, started_from_best=step.parent == state.best)
    if state.held_count < budget.slack:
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


# Endings that come from a verdict


def _end_if_check_is_unusable(baseline: Verdict) -> EndRun | None:
    for check in baseline.checks:
        if check.unusable:
            reason = f"the check `{one_line(check.command)}` {check.unusable}"
            return EndRun("error", "check-unusable", reason)
    return None


def _end_with_passing_checks(state: RunState, best: Verdict) -> EndRun:
    if not state.turns:
        return EndRun("passed", "nothing-to-do", _NOTHING_TO_DO)
    for finding in best.findings:
        if finding.rule == "failure-changed":
            # A `keep` check that names no failures now fails in another way. A person must say if that is worse.
            return EndRun("escalated", "failure-changed", finding.message)
    if best.exam and best.exam.passing:
        return EndRun("passed", "checks-pass", "all checks pass, and so does the exam")
    if state.exam.prepared:
        return EndRun("passed", "checks-pass", "all checks pass, but no exam confirms it")
    return EndRun("passed", "checks-pass", "all checks pass")


# Endings that come from the budget


def _end_if_out_of_budget(budget: Budget, state: RunState) -> EndRun | None:
    if state.turns_used >= budget.max_turns:
        return EndRun(
            "exhausted", "max-turns", f"max_turns reached: {format_count(state.turns_used, 'turn')}"
        )
    if state.elapsed >= budget.max_time:
        return EndRun("exhausted", "max-time", f"max_time reached: {format_duration(budget.max_time)}")
    return find_overspend(budget, state)


def find_overspend(budget: Budget, state: RunState) -> EndRun | None:
    """Return the ending if the limit on tokens or cost is reached. `loop/turn_monitor.py` ends a running
    turn for it too.
    """
    tokens = state.usage.tokens or 0
    if budget.max_tokens is not None and tokens >= budget.max_tokens:
        return EndRun("exhausted", "max-tokens", f"max_tokens reached: {tokens:,} of {budget.max_tokens:,}")
    cost = get_cost_against_limit(budget, state) or 0
    if cost >= budget.max_cost:
        return EndRun("exhausted", "max-cost", f"max_cost reached: ${cost:,.2f} of ${budget.max_cost:,.2f}")
    return None


def get_cost_against_limit(budget: Budget, state: RunState) -> float | None:
    """Return the cost that counts against `max_cost`. The default limit counts only what is billed."""
    if budget.cost_is_explicit:
        return state.usage.cost
    return state.billed_cost


# Endings that come from one agent


def _list_active_agents(spec: Spec, state: RunState) -> list[int]:
    return [agent for agent in range(len(spec.agent)) if agent not in state.retired]


def _retire_or_end(
    spec: Spec, state: RunState, rule: Callable[[Budget, RunState, int], EndRun | None]
) -> RetireAgent | EndRun | None:
    """Apply a rule to each agent. An agent's problem ends the run only if there is no other to fall back on."""
    agents = _list_active_agents(spec, state)
    for agent in agents:
        end = rule(spec.budget, state, agent)
        if end and len(agents) > 1:
            return RetireAgent(agent, end.reason)
        if end:
            return end
    return None


def _end_if_agent_is_unusable(_: Budget, state: RunState, agent: int) -> EndRun | None:
    status = state.agent_statuses.get(agent)
    # Give up on a server that has never answered, because its address may be wrong, and no wait would fix that.
    if status and not status.has_answered and status.setbacks_in_a_row > MAX_RETRIES:
        setback = status.setback
        if setback and setback.kind == "overload":
            reason = f"the server failed {status.setbacks_in_a_row} times in a row: {setback.message}"
            return EndRun("error", "server-failing", reason)

    # The other rules apply only if this agent took the latest turn, and the run has not been resumed since.
    last = state.steps[-1]
    if not state.recent_turns or last.agent != agent or not last.end:
        return None
    if last.end.fatal:
        return EndRun("error", "agent-unusable", last.end.fatal)
    if last.end.setback and last.end.setback.kind == "denied" and last.result == "unchanged":
        reason = f"the agent was denied a permission, and changed nothing: {last.end.setback.message}"
        return EndRun("error", "permission-denied", reason)
    return None


def _end_if_unmetered_or_stuck(budget: Budget, state: RunState, agent: int) -> EndRun | None:
    return _end_if_limit_is_unenforceable(budget, state, agent) or _end_if_stuck(budget, state, agent)


def _end_if_limit_is_unenforceable(budget: Budget, state: RunState, agent: int) -> EndRun | None:
    keys = find_unenforceable_limits(budget, state)
    if not keys or state.steps[-1].agent != agent:
        return None
    figure_names = {"max_cost": "cost", "max_tokens": "token count"}
    missing = " or ".join(figure_names[key] for key in keys)
    reason = (
        f"{' and '.join(keys)} cannot be enforced, because the agent reports no {missing}; "
        f"resume with {format_no_limit_flags(keys)} to go on regardless"
    )
    return EndRun("error", "limit-unenforceable", reason)


def find_unenforceable_limits(budget: Budget, state: RunState) -> list[str]:
    """Return the keys of the limits that the user set, but for which the latest turn's agent gave no figure."""
    last = state.steps[-1]
    if not state.recent_turns or not last.end:
        return []
    if last.is_free or last.end.setback:
        # Ignore a turn that met a setback, because the agent may have had nothing to report.
        return []
    usage = last.usage
    if last.end.ending != "finished" or not last.end.changes:
        # A turn that was killed, or that did nothing, may have had nothing to report. So look at all of
        # this agent's turns.
        usage = sum((step.usage for step in state.turns if step.agent == last.agent), Usage())
    keys = []
    if budget.max_tokens is not None and usage.tokens is None:
        keys.append("max_tokens")
    if budget.cost_is_explicit and usage.cost is None:
        keys.append("max_cost")
    return keys


def format_no_limit_flags(keys: list[str]) -> str:
    """Return the flags that remove these limits, such as `--max-cost none`."""
    return " ".join(f"--{key.replace('_', '-')} none" for key in keys)


def _end_if_stuck(budget: Budget, state: RunState, agent: int) -> EndRun | None:
    turns = [step for step in state.recent_turns if step.agent == agent and not step.is_free]
    repeated_turns = [step for step in turns if step.repeats is not None]
    if len(repeated_turns) >= 2:
        reason = "flapping: the agent keeps coming back to a state that it has already tried"
        return EndRun("escalated", "flapping", reason)
    stalled_turns = state.count_stalled_turns(agent)
    if stalled_turns < budget.patience:
        return None
    reason = f"no progress in {format_count(stalled_turns, 'turn')}"
    exam = state.best_exam_result
    if exam and exam.shown:  # `shown` is one of the exam's failing tests.
        return EndRun(
            "escalated",
            "exam-failing",
            f"the checks pass, but {reason} on the exam's {one_line(exam.shown.id)}",
        )
    return EndRun("escalated", "no-progress", reason)


# Starting the next turn


def _start_turn_or_wait(budget: Budget, state: RunState, agents: list[int]) -> StartTurn | WaitUntil | EndRun:
    """Give the turn to the first agent that can work. If none can, wait for the first one to recover."""
    time_left = budget.max_time - state.elapsed
    for agent in agents:
        backoff = _find_backoff(budget, state, agent)
        if backoff is None:
            timeout = min(budget.turn_timeout, time_left)
            return StartTurn(len(state.steps), timeout, agent, _compute_cost_left(budget, state, agent))
        if backoff.is_brief:
            # A server's failure is often short, so wait for it before falling back on another agent.
            return WaitUntil(backoff.until, time_left, backoff.why)

    backoff = find_next_backoff(budget, state)
    assert backoff
    if backoff.until - state.now < time_left:
        return WaitUntil(backoff.until, time_left, backoff.why)
    advice = "It gives no reset; resume later"
    if backoff.is_reset_time:
        # The time is shown in minutes, so round it up.
        reset = datetime.fromtimestamp(backoff.until + 59, UTC)
        advice = f"It resets past max_time; resume after {reset:%Y-%m-%d %H:%M} UTC"
    return EndRun("exhausted", "quota", f"{backoff.why.rstrip('.')}. {advice}")


def find_next_backoff(budget: Budget, state: RunState) -> Backoff | None:
    """Return the backoff that ends first, or None if some agent can work now."""
    backoffs = []
    for agent in _list_active_agents(state.spec, state):
        backoff = _find_backoff(budget, state, agent)
        if backoff is None:
            return None
        backoffs.append(backoff)
    return min(backoffs, key=lambda backoff: backoff.until)


def _find_backoff(budget: Budget, state: RunState, agent: int) -> Backoff | None:
    """Return the wait that keeps this agent from working now, if there is one."""
    if agent not in state.agent_statuses:
        return None
    backoff = compute_backoff(budget, state.agent_statuses[agent])
    if backoff and backoff.until > state.now:
        return backoff
    return None


def _compute_cost_left(budget: Budget, state: RunState, agent: int) -> float | None:
    """Return how much the agent may still spend, or None to give the agent no limit.

    The default `max_cost` does not apply to a subscription, so pass it only if the agent's latest priced
    turn was billed.
    """
    usages = [call.usage for call in state.exam.calls if call.agent == agent]
    usages += [step.usage for step in state.turns if step.agent == agent]
    priced_usages = [usage for usage in usages if usage.cost is not None]
    is_billed = bool(priced_usages) and not priced_usages[-1].subscription
    if budget.cost_is_explicit or is_billed:
        # Rounding removes the noise of floating-point subtraction.
        return round(budget.max_cost - (get_cost_against_limit(budget, state) or 0), 9)
    return None
