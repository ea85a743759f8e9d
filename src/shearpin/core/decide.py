"""Every transition of a run.

`decide` looks at the state and names the one thing to do next. The driver does it, records what came of
it as an event, folds that in and asks again. Nothing else chooses, and nothing here touches the world:
time and spend arrive inside events. So a run that is resumed from its journal goes on exactly as it would
have, and the rules can be tested on millions of histories without a process.

The order is the design. A turn that was paid for is judged before any budget is looked at, so success on
the last turn passes. A boundary is looked at before the checks, so a cheat never passes. Nothing that the
agent says is looked at, except a question, and that can only end a run short.
"""

from dataclasses import dataclass

from shearpin.core.durations import show_duration
from shearpin.core.events import Outcome, Result
from shearpin.core.spec import Budget, Spec
from shearpin.core.state import State, Step
from shearpin.core.text import counted, figure, one_line
from shearpin.core.usage import Usage


@dataclass(frozen=True)
class Judge:
    turn: int


@dataclass(frozen=True)
class Settle:
    turn: int
    result: Result
    why: str = ""


@dataclass(frozen=True)
class Prompt:
    turn: int
    timeout: float


@dataclass(frozen=True)
class End:
    outcome: Outcome
    reason: str


Decision = Judge | Settle | Prompt | End

NOTHING_TO_DO = "nothing was done: the checks pass already, so they cannot see the goal"


def decide(spec: Spec, state: State) -> Decision:
    budget, last = spec.budget, state.steps[-1]
    # Settling takes no time, so even a stopped run delivers all that was judged.
    if last.result is None and (settled := _settle(budget, state, last)):
        return settled
    if state.stop is not None:
        return End("stopped", state.stop)
    if last.verdict is None:
        return Judge(last.number)
    for check in last.verdict.checks if last.number == 0 else ():
        if check.unusable:
            return End("error", f"the check `{one_line(check.command)}` {check.unusable}")
    best = state.steps[state.best].verdict
    if best and best.passed:
        return End("passed", "all checks pass" if state.turns else NOTHING_TO_DO)
    if state.recent and last.end and last.end.fatal:
        return End("error", last.end.fatal)
    if state.question is not None:
        return End("escalated", f"the agent has a question: {one_line(state.question)}")
    if ended := _out_of_budget(budget, state) or _unenforceable(budget, state) or _stuck(budget, state):
        return ended
    return Prompt(last.number + 1, min(budget.turn_timeout, budget.max_time - state.elapsed))


def overspent(budget: Budget, usage: Usage) -> str | None:
    """Which limit on tokens or cost has been reached. It also cuts a turn while it runs."""
    if budget.max_tokens is not None and (usage.tokens or 0) >= budget.max_tokens:
        return f"max_tokens reached: {usage.tokens:,} of {budget.max_tokens:,}"
    if (budget.cost_is_explicit or not usage.subscription) and (usage.cost or 0) >= budget.max_cost:
        return f"max_cost reached: ${usage.cost:,.2f} of ${budget.max_cost:,.2f}"
    return None


def _settle(budget: Budget, state: State, step: Step) -> Settle | None:
    if step.end and not step.end.changes and not step.end.oversized:
        return Settle(step.number, "unchanged")
    if step.verdict is None:
        return None
    if step.verdict.violations:
        rules = dict.fromkeys(finding.rule for finding in step.verdict.violations)
        return Settle(step.number, "reverted", f"broke a boundary: {', '.join(rules)}")
    if step.verdict.passed or not step.worse:
        return Settle(step.number, "kept")
    return Settle(step.number, "held" if state.held < budget.slack else "reverted", _how_worse(state, step))


def _how_worse(state: State, step: Step) -> str:
    before, after = (s.verdict.distance if s.verdict else None for s in (state.steps[state.best], step))
    if after is None:
        return "broke the build" if before is not None else "broke more of the build"
    if before is not None and after > before:
        return f"raised the distance from {figure(before)} to {figure(after)}"
    return "made an earlier check, or an earlier part of one, fail more"


def _out_of_budget(budget: Budget, state: State) -> End | None:
    if len(state.turns) >= budget.max_turns:
        return End("exhausted", f"max_turns reached: {counted(len(state.turns), 'turn')}")
    if state.elapsed >= budget.max_time:
        return End("exhausted", f"max_time reached: {show_duration(budget.max_time)}")
    reason = overspent(budget, state.usage)
    return End("exhausted", reason) if reason else None


def _unenforceable(budget: Budget, state: State) -> End | None:
    if not state.recent:
        return None
    last = state.steps[-1]
    # A turn that was killed, or that did nothing, may have had nothing to report; the others speak for it.
    usage = last.usage if last.end and last.end.ending == "finished" and last.end.changes else state.usage
    if budget.max_tokens is not None and usage.tokens is None:
        return End("error", "max_tokens cannot be enforced, because the agent reports no token count")
    if budget.cost_is_explicit and usage.cost is None:
        return End("error", "max_cost cannot be enforced, because the agent reports no cost")
    return None


def _stuck(budget: Budget, state: State) -> End | None:
    if sum(step.repeats is not None for step in state.recent) >= 2:
        return End("escalated", "flapping: the agent keeps coming back to a state that it has already tried")
    if state.stalled >= budget.patience:
        return End("escalated", f"no progress in {counted(state.stalled, 'turn')}")
    return None
