"""This module describes a run's figures, so that every view uses the same words."""

import time

from shearpin.core import run_descriptions
from shearpin.core.attempts.descriptions import describe_assignment
from shearpin.core.durations import format_duration
from shearpin.core.events import Delivered, Reviewed
from shearpin.core.goal.status import has_checkable_goal
from shearpin.core.run_descriptions import describe_check, describe_cost, describe_distance, describe_spend
from shearpin.core.spec import Budget
from shearpin.core.state import RunState, Step
from shearpin.core.text import format_count
from shearpin.views.status_table import choose_colour

# These names are re-exported, so that a view or a template finds all of its wording in one module.
__all__ = [
    "choose_colour",
    "describe_assignment",
    "describe_check",
    "describe_cost",
    "describe_distance",
    "describe_spend",
]

_BARS = "▁▂▃▄▅▆▇█"


def explain_turn(step: Step) -> str:
    """Say why a turn was kept or reverted. A turn that was kept though it was worse needs a reason too."""
    reasons = [run_descriptions.explain_result(step)]
    if was_held(step):
        reasons.insert(0, "worse, within slack, and made up for later")
    return "; ".join(filter(None, reasons))


def describe_own_distance(step: Step) -> str:
    """Describe a step's distance. An attempt that changed nothing was not judged, and so shows none."""
    if step.attempt and step.result == "unchanged":
        return ""
    return describe_distance(step.verdict)


def describe_attempt(state: RunState, attempt: Step) -> str:
    """Describe an attempt's task. If the run has several agents, also name the attempt's agent."""
    if len(state.spec.agent) > 1:
        return f"{state.get_agent_name(attempt.agent)}: {describe_assignment(attempt)}"
    return describe_assignment(attempt)


def tally_attempts(step: Step) -> str:
    """Say how many of a turn's attempts its work comes from, as in "3 of 4 attempts"."""
    if not step.attempts:
        return ""
    if step.chosen and step.result != "unchanged":
        return f"{len(step.chosen)} of {len(step.attempts)} attempts"
    return f"{len(step.attempts)} attempts"


def was_held(step: Step) -> bool:
    """Return True if the turn was worse than the best, and was kept because a later turn made up for it."""
    return step.result == "kept" and step.worse


def describe_limits(budget: Budget) -> str:
    decimals = 2 if budget.max_cost >= 0.01 else 4
    money = f"${budget.max_cost:,.{decimals}f}"
    if not budget.cost_is_explicit:
        money += " (where a cost is billed and known)"
    limits = [format_count(budget.max_turns, "turn"), format_duration(budget.max_time), money]
    if budget.max_tokens:
        limits.append(format_count(budget.max_tokens, "token"))
    if budget.reserve:
        limits.append(f"{budget.reserve:.0%} of a quota in reserve")
    if budget.allow_overage:
        limits.append("paid overage allowed")
    return ", ".join(limits)


def describe_branch(delivery: Delivered) -> str:
    return f"{delivery.branch} at {delivery.commit[:7]}"


def describe_review(review: Reviewed) -> str:
    return f"{review.review} by {review.by}, at {review.commit[:7]}"


def format_local_time(at: float) -> str:
    """Format a time in the reader's own time zone."""
    return time.strftime("%a %H:%M %Z", time.localtime(at))


def describe_turn_limits(budget: Budget) -> str:
    turn, check = format_duration(budget.turn_timeout), format_duration(budget.check_timeout)
    return f"{turn} a turn, {check} a check, patience {budget.patience}, slack {budget.slack}"


def draw_trend(state: RunState, max_steps: int = 30) -> str:
    """Draw the distance after each turn as a bar. A broken build or a broken boundary is drawn as `x`."""
    verdicts = [step.verdict for step in state.steps if step.verdict][-max_steps:]
    distances = [None if verdict.violations else verdict.distance for verdict in verdicts]
    if not has_checkable_goal(state):
        # A refactor has no distance, and a feature has none until its exam has run.
        return ""
    highest = max(filter(None, distances), default=1)
    drawing = ""
    for value in distances:
        if value is None:
            drawing += "x"
        else:
            drawing += _BARS[round(value / highest * (len(_BARS) - 1))]
    return drawing
