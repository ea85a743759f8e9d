"""The words for a run's figures, the same in every view."""

import time

from shearpin.core import run_descriptions
from shearpin.core.durations import show_duration
from shearpin.core.events import Delivered, Reviewed
from shearpin.core.run_descriptions import check_state, cost, distance, spend
from shearpin.core.spec import Budget
from shearpin.core.state import RunState, Step
from shearpin.core.text import counted
from shearpin.views.status_table import style

# Imported, so that a view or a template finds all of its words in one place.
__all__ = ["check_state", "cost", "distance", "spend", "style"]

_BARS = "▁▂▃▄▅▆▇█"


def aside(step: Step) -> str:
    """Why a turn went as it did. A green `kept` beside a broken build needs its reason too."""
    slack = "worse, within slack, and made up for later" if was_held(step) else ""
    return "; ".join(filter(None, (slack, run_descriptions.aside(step))))


def was_held(step: Step) -> bool:
    return step.result == "kept" and step.worse


def limits(budget: Budget) -> str:
    money = f"${budget.max_cost:,.{2 if budget.max_cost >= 0.01 else 4}f}"
    said = [counted(budget.max_turns, "turn"), show_duration(budget.max_time)]
    said.append(money if budget.cost_is_explicit else f"{money} (where a cost is billed and known)")
    said += [counted(budget.max_tokens, "token")] if budget.max_tokens else []
    said += [f"{budget.reserve:.0%} of a quota in reserve"] if budget.reserve else []
    said += ["paid overage allowed"] if budget.allow_overage else []
    return ", ".join(said)


def branch(delivery: Delivered) -> str:
    return f"{delivery.branch} at {delivery.commit[:7]}"


def decision(review: Reviewed) -> str:
    return f"{review.review} by {review.by}, at {review.commit[:7]}"


def moment(at: float) -> str:
    """By the reader's own clock."""
    return time.strftime("%a %H:%M %Z", time.localtime(at))


def pace(budget: Budget) -> str:
    turn, check = show_duration(budget.turn_timeout), show_duration(budget.check_timeout)
    return f"{turn} a turn, {check} a check, patience {budget.patience}, slack {budget.slack}"


def trend(state: RunState, most: int = 30) -> str:
    """The distance after each turn, as bars. A broken build or a refused turn is a cross."""
    steps = [step for step in state.steps if step.verdict][-most:]
    values = [None if not s.verdict or s.verdict.violations else s.verdict.distance for s in steps]
    top = max((value for value in values if value), default=1)
    return "".join("x" if value is None else _BARS[round(value / top * 7)] for value in values)
