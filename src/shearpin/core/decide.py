"""Every transition of a run.

`decide` looks at the state and names the one thing to do next. The driver does it, records what came of
it as an event, folds that in and asks again. Nothing else chooses, and nothing here touches the world:
time and spend arrive inside events. So a run that is resumed from its journal goes on exactly as it would
have, and the rules can be tested on millions of histories without a process.

The order is the design. A turn that was paid for is judged before any budget is looked at, so success on
the last turn passes. A boundary is looked at before the checks, so a cheat never passes. Nothing that the
agent says is looked at, except a question, and that can only end a run short. What its
program reports of quotas and servers can delay a turn or hand it to another agent, always within `max_time`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from shearpin.core.backoff import RETRIES, Backoff, rest_after
from shearpin.core.causes import Cause
from shearpin.core.durations import show_duration
from shearpin.core.events import Outcome, Result
from shearpin.core.spec import Budget, Spec
from shearpin.core.state import RunState, Step
from shearpin.core.text import counted, figure, one_line
from shearpin.core.usage import Usage
from shearpin.core.verdict import Verdict


@dataclass(frozen=True)
class JudgeTurn:
    turn: int


@dataclass(frozen=True)
class SettleTurn:
    turn: int
    result: Result
    why: str = ""


@dataclass(frozen=True)
class StartTurn:
    turn: int
    timeout: float
    agent: int = 0
    cost_left: float | None = None


@dataclass(frozen=True)
class WaitUntil:
    until: float
    timeout: float
    why: str


@dataclass(frozen=True)
class RetireAgent:
    agent: int
    why: str


@dataclass(frozen=True)
class EndRun:
    outcome: Outcome
    cause: Cause
    reason: str


Decision = JudgeTurn | SettleTurn | StartTurn | WaitUntil | RetireAgent | EndRun

_NOTHING_TO_DO = "nothing was done: the checks pass already, so they cannot see the goal"


def decide(spec: Spec, state: RunState) -> Decision:
    budget, last = spec.budget, state.steps[-1]
    # Settling takes no time, so even a stopped run delivers all that was judged.
    if last.result is None and (settled := _settle(budget, state, last)):
        return settled
    if state.stop is not None:
        return EndRun("stopped", state.stop.cause, state.stop.reason)
    if state.stale or last.verdict is None:
        return JudgeTurn(state.head if state.stale else last.number)
    for check in last.verdict.checks if last.number == 0 else ():
        if check.unusable:
            return EndRun(
                "error", "check-unusable", f"the check `{one_line(check.command)}` {check.unusable}"
            )
    best = state.steps[state.best].verdict
    if best and best.passed:
        return _end_with_passing_checks(state, best)
    agents = [agent for agent in range(len(spec.agent)) if agent not in state.retired]
    if unusable := _give_up(agents, lambda agent: _unusable(state, agent)):
        return unusable
    if state.question is not None:
        return EndRun("escalated", "question", f"the agent has a question: {one_line(state.question)}")
    return (
        _out_of_budget(budget, state)
        or _give_up(
            agents, lambda agent: _unenforceable(budget, state, agent) or _stuck(budget, state, agent)
        )
        or _next_turn(budget, state, agents)
    )


def _end_with_passing_checks(state: RunState, best: Verdict) -> EndRun:
    if not state.turns:
        return EndRun("passed", "nothing-to-do", _NOTHING_TO_DO)
    for finding in best.findings:
        if finding.rule == "failure-changed":
            return EndRun("escalated", "failure-changed", finding.message)
    return EndRun("passed", "checks-pass", "all checks pass")


def bound_cost(budget: Budget, state: RunState) -> float | None:
    """The cost that counts against `max_cost`. The default binds only what is billed."""
    return state.usage.cost if budget.cost_is_explicit else state.billed


def overspent(budget: Budget, state: RunState) -> EndRun | None:
    """Find a limit on tokens or cost that has been reached. Such a limit also cuts a turn while it runs."""
    if budget.max_tokens is not None and (tokens := state.usage.tokens or 0) >= budget.max_tokens:
        return EndRun("exhausted", "max-tokens", f"max_tokens reached: {tokens:,} of {budget.max_tokens:,}")
    if (cost := bound_cost(budget, state) or 0) >= budget.max_cost:
        return EndRun("exhausted", "max-cost", f"max_cost reached: ${cost:,.2f} of ${budget.max_cost:,.2f}")
    return None


def next_rest(budget: Budget, state: RunState) -> Backoff | None:
    """The first rest to end, when every agent that is left is resting."""
    rests = [_rest(budget, state, n) for n in range(len(state.spec.agent)) if n not in state.retired]
    return min(filter(None, rests), key=lambda rest: rest.until) if all(rests) else None


def _settle(budget: Budget, state: RunState, step: Step) -> SettleTurn | None:
    if step.end and not step.end.changes and not step.end.oversized:
        return SettleTurn(step.number, "unchanged")
    if step.verdict is None:
        return None
    if step.verdict.violations:
        rules = dict.fromkeys(finding.rule for finding in step.verdict.violations)
        return SettleTurn(step.number, "reverted", f"broke a boundary: {', '.join(rules)}")
    if step.verdict.passed or not step.worse:
        return SettleTurn(step.number, "kept")
    return SettleTurn(
        step.number, "held" if state.held < budget.slack else "reverted", _how_worse(state, step)
    )


def _how_worse(state: RunState, step: Step) -> str:
    before, after = (s.verdict.distance if s.verdict else None for s in (state.steps[state.best], step))
    if cut := next(
        (check for check in (step.verdict.checks if step.verdict else ()) if check.unusable), None
    ):
        return f"broke the build: `{one_line(cut.command, 60)}` {one_line(cut.unusable or '', 160)}"
    if step.parent != state.best:
        # It began from a worse turn, and may well have improved on that.
        if after is None:
            return "left the build broken"
        if before is not None and after > before:
            return f"left the distance at {figure(after)}, where the best is {figure(before)}"
    if after is None:
        return "broke the build" if before is not None else "broke more of the build"
    if before is not None and after > before:
        return f"raised the distance from {figure(before)} to {figure(after)}"
    failed, fail = (_failing_tests(s.verdict) for s in (state.steps[state.best], step))
    if fail > failed:
        return f"raised the number of failing tests from {figure(failed)} to {figure(fail)}"
    return "made an earlier check, or an earlier part of one, fail more"


def _failing_tests(verdict: Verdict | None) -> float:
    return sum(r.count for check in (verdict.checks if verdict else ()) for r in check.readings if r.ran)


def _out_of_budget(budget: Budget, state: RunState) -> EndRun | None:
    if state.turns_used >= budget.max_turns:
        return EndRun("exhausted", "max-turns", f"max_turns reached: {counted(state.turns_used, 'turn')}")
    if state.elapsed >= budget.max_time:
        return EndRun("exhausted", "max-time", f"max_time reached: {show_duration(budget.max_time)}")
    return overspent(budget, state)


def _give_up(agents: list[int], fault: Callable[[int], EndRun | None]) -> RetireAgent | EndRun | None:
    """An agent's fault ends the run only when there is no other to fall back on."""
    for agent in agents:
        if end := fault(agent):
            return RetireAgent(agent, end.reason) if len(agents) > 1 else end
    return None


def _unusable(state: RunState, agent: int) -> EndRun | None:
    report, last = state.reports.get(agent), state.steps[-1]
    # A server that has never answered may have the wrong address, which no wait would mend.
    if report and not report.answered and report.strikes > RETRIES:
        setback = report.setback
        if setback and setback.kind == "overload":
            reason = f"the server failed {report.strikes} times in a row: {setback.message}"
            return EndRun("error", "server-failing", reason)
    if not state.recent or last.agent != agent or not last.end:
        return None
    if last.end.fatal:
        return EndRun("error", "agent-unusable", last.end.fatal)
    if last.end.setback and last.end.setback.kind == "denied" and last.result == "unchanged":
        return EndRun(
            "error",
            "permission-denied",
            f"the agent was denied a permission, and changed nothing: {last.end.setback.message}",
        )
    return None


def unenforceable_limits(budget: Budget, state: RunState) -> list[str]:
    """The keys of the limits that the user set, and that the latest turn's agent gives no figure for."""
    last = state.steps[-1]
    if not state.recent or not last.end or last.free or last.end.setback:
        return []
    usage = last.usage
    if last.end.ending != "finished" or not last.end.changes:
        # A turn that was killed, or that did nothing, may have had nothing to report; the others speak for it.
        usage = sum((step.usage for step in state.turns if step.agent == last.agent), Usage())
    lacks_figure = {
        "max_tokens": budget.max_tokens is not None and usage.tokens is None,
        "max_cost": budget.cost_is_explicit and usage.cost is None,
    }
    return [key for key, lacks in lacks_figure.items() if lacks]


def lifting_flags(keys: list[str]) -> str:
    return " ".join(f"--{key.replace('_', '-')} none" for key in keys)


def _unenforceable(budget: Budget, state: RunState, agent: int) -> EndRun | None:
    keys = unenforceable_limits(budget, state)
    if not keys or state.steps[-1].agent != agent:
        return None
    figures = " or ".join("cost" if key == "max_cost" else "token count" for key in keys)
    return EndRun(
        "error",
        "limit-unenforceable",
        f"{' and '.join(keys)} cannot be enforced, because the agent reports no {figures}; "
        f"resume with {lifting_flags(keys)} to go on regardless",
    )


def _stuck(budget: Budget, state: RunState, agent: int) -> EndRun | None:
    if sum(step.repeats is not None and step.agent == agent and not step.free for step in state.recent) >= 2:
        return EndRun(
            "escalated",
            "flapping",
            "flapping: the agent keeps coming back to a state that it has already tried",
        )
    if (stalled := state.stalled(agent)) >= budget.patience:
        return EndRun("escalated", "no-progress", f"no progress in {counted(stalled, 'turn')}")
    return None


def _next_turn(budget: Budget, state: RunState, agents: list[int]) -> StartTurn | WaitUntil | EndRun:
    """For the first agent that has quota. A failing server is first waited for, since that is often brief."""
    left, rest = budget.max_time - state.elapsed, next_rest(budget, state)
    for agent in agents:
        if not (own := _rest(budget, state, agent)):
            timeout = min(budget.turn_timeout, left)
            return StartTurn(len(state.steps), timeout, agent, _cost_left(budget, state, agent))
        if own.brief:
            return WaitUntil(own.until, left, own.why)
    assert rest
    if rest.until - state.now < left:
        return WaitUntil(rest.until, left, rest.why)
    when = f"{datetime.fromtimestamp(rest.until + 59, UTC):%Y-%m-%d %H:%M} UTC"
    reset = (
        f"It resets past max_time; resume after {when}" if rest.stated else "It gives no reset; resume later"
    )
    return EndRun("exhausted", "quota", f"{rest.why.rstrip('.')}. {reset}")


def _rest(budget: Budget, state: RunState, agent: int) -> Backoff | None:
    rest = rest_after(budget, state.reports[agent]) if agent in state.reports else None
    return rest if rest and rest.until > state.now else None


def _cost_left(budget: Budget, state: RunState, agent: int) -> float | None:
    """The default limit is passed on only to an agent that has shown that it is billed."""
    known = [step.usage for step in state.turns if step.agent == agent and step.usage.cost is not None]
    if budget.cost_is_explicit or (known and not known[-1].subscription):
        return round(budget.max_cost - (bound_cost(budget, state) or 0), 9)
    return None
