"""This module writes the prompt's section for one of several attempts: its share of the failures, or its approach.

An attempt is one of several calls of an agent in one turn.
"""

from pathlib import Path
from typing import NamedTuple

from shearpin.agents.protocol import Turn
from shearpin.core.events import AttemptAssignment
from shearpin.core.text import format_count, format_list, one_line

_SHARE = """\
# Your share

You are attempt {number} of {count} in this turn. Each works on its own copy at the same time, and the work of those \
that lower the distance is merged. Your share is {failures} in: {places}. It is listed under the checks below, and in \
full in {file}.

Any other failure is another attempt's, even in the same file. Work only on your share, and change as little else as \
you can, because of two attempts that conflict only one is kept. \
Apply a patch of reverted work only if it is about your share. Put no other attempt's failures on your task list. {rest}"""
_REST_FOR_FIRST = "Whatever else the goal asks, such as documents, is yours."
_REST_FOR_OTHERS = "Whatever else the goal asks is for attempt 1."
_APPROACH = """\
# Your approach

You are attempt {number} of {count} in this turn. Each does the same work on its own copy, in another way, and the best \
is kept, with its notes. Your way: {approach}"""


class AttemptBrief(NamedTuple):
    """What one attempt is told about its part in the turn."""

    number: int
    total: int
    """The number of attempts in the turn."""
    assignment: AttemptAssignment
    tokens_left: int | None


def locate_failures_file(turn: Turn) -> Path:
    return turn.exchange / "failures.json"


def render_attempt(brief: AttemptBrief | None, turn: Turn) -> str:
    if brief is None:
        return ""
    return "\n\n".join(filter(None, (_render_assignment(brief, turn), _render_budget(brief, turn))))


def _render_assignment(brief: AttemptBrief, turn: Turn) -> str:
    number, count, assignment = brief.number, brief.total, brief.assignment
    if assignment.approach:
        return _APPROACH.format(number=number, count=count, approach=assignment.approach)
    return _SHARE.format(
        number=number,
        count=count,
        failures=format_count(assignment.failures, "failure"),
        places=one_line(format_list(assignment.places, 8), 400),
        file=locate_failures_file(turn),
        rest=_REST_FOR_FIRST if number == 1 else _REST_FOR_OTHERS,
    )


def _render_budget(brief: AttemptBrief, turn: Turn) -> str:
    limits = []
    if turn.cost_left is not None:
        limits.append(f"${turn.cost_left:,.2f}")
    if brief.tokens_left is not None:
        limits.append(f"{brief.tokens_left:,} tokens")
    if not limits:
        return ""
    return f"Your part of the budget is {' and '.join(limits)}. You may be stopped once you have spent it."
