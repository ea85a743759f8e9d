"""The words for a run's figures, the same in every view."""

import time

from shearpin.core.durations import show_duration
from shearpin.core.spec import Budget
from shearpin.core.state import State, Step
from shearpin.core.text import counted, figure
from shearpin.core.usage import Usage
from shearpin.core.verdict import CheckResult, Verdict

STYLES = {
    "passed": "green",
    "kept": "green",
    "accepted": "green",
    "running": "cyan",
    "error": "red",
    "reverted": "red",
    "unchanged": "dim",
}
_BARS = "▁▂▃▄▅▆▇█"


def style(word: str) -> str:
    return STYLES.get(word, "yellow")


def distance(verdict: Verdict | None) -> str:
    if verdict is None or not verdict.checks:
        return "not checked"
    return "broken build" if verdict.distance is None else f"distance {figure(verdict.distance)}"


def check_state(check: CheckResult) -> str:
    if check.passed:
        return "passes"
    if check.broken:
        return "cannot run" if check.unusable else "broken build"
    said = []
    for reading in (reading for reading in check.readings if reading.count):
        if reading.tool == "coverage" and reading.coverage is not None:
            said.append(f"{figure(reading.coverage)}% covered")
        else:
            said.append(counted(reading.count, "problem" if reading.ran is None else "failing test"))
    return ", ".join(said) or f"fails with status {check.status}"


def cost(usage: Usage) -> str:
    if usage.cost is None:
        return "cost unknown"
    return (
        f"{'~' if usage.estimated else ''}${usage.cost:,.{2 if usage.cost >= 0.01 or not usage.cost else 4}f}"
    )


def spend(usage: Usage) -> str:
    if usage.tokens is None and usage.cost is None:
        return "tokens and cost not reported"
    tokens = "tokens unknown" if usage.tokens is None else counted(usage.tokens, "token")
    return f"{tokens}, {cost(usage)}" + (" at API prices, on a subscription" if usage.subscription else "")


def limits(budget: Budget) -> str:
    money = f"${budget.max_cost:,.{2 if budget.max_cost >= 0.01 else 4}f}"
    said = [counted(budget.max_turns, "turn"), show_duration(budget.max_time)]
    said.append(money if budget.cost_is_explicit else f"{money} (where a cost is billed and known)")
    said += [counted(budget.max_tokens, "token")] if budget.max_tokens else []
    said += [f"{budget.reserve:.0%} of a quota in reserve"] if budget.reserve else []
    said += ["paid overage allowed"] if budget.allow_overage else []
    return ", ".join(said)


def moment(at: float) -> str:
    """By the reader's own clock."""
    return time.strftime("%a %H:%M %Z", time.localtime(at))


def pace(budget: Budget) -> str:
    turn, check = show_duration(budget.turn_timeout), show_duration(budget.check_timeout)
    return f"{turn} a turn, {check} a check, patience {budget.patience}, slack {budget.slack}"


def trend(state: State, most: int = 30) -> str:
    """The distance after each turn, as bars. A broken build or a refused turn is a cross."""
    steps = [step for step in state.steps if step.verdict][-most:]
    values = [None if not s.verdict or s.verdict.violations else s.verdict.distance for s in steps]
    top = max((value for value in values if value), default=1)
    return "".join("x" if value is None else _BARS[round(value / top * 7)] for value in values)


def aside(step: Step) -> str:
    """Why a turn went as it did."""
    endings = {"timed out": "it timed out", "over budget": "cut at the budget", "stopped": "cut by a stop"}
    endings |= {"lost": "cut when its supervisor died or froze", "set back": "cut short, so it uses no turn"}
    ending = endings.get(step.end.ending if step.end else "")
    earlier = f"turn {step.repeats}" if step.repeats else "the baseline"
    return "; ".join(filter(None, (step.why, ending, None if step.repeats is None else f"repeats {earlier}")))
