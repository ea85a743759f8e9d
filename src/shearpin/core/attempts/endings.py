"""This module sums up how a turn's several calls of agents (its attempts) ended: for each agent, and for the turn.

A setback is a spent quota, a failing server or a denied permission. `overage` means that paid credits are in use.
"""

from collections.abc import Sequence

from shearpin.core import events as ev
from shearpin.core.state import Step

_SETBACK_ORDER = {"denied": 1, "overload": 2, "quota": 3}


def combine_for_agent(ends: Sequence[ev.TurnEnded]) -> ev.TurnEnded:
    """Return the worst setback and the fullest quota that one agent met, since its attempts share one account."""

    def rank_setback(end: ev.TurnEnded) -> tuple[bool, int, float, float]:
        if end.setback is None:
            return end.ending == "set back", 0, 0, end.at
        return end.ending == "set back", _SETBACK_ORDER[end.setback.kind], end.setback.resets_at or 0, end.at

    def rank_quota(quota: ev.RecordedQuota) -> tuple[bool, float]:
        return quota.overage, quota.used or 0

    # Prefer the reports that are still current. A report is out of date if its quota has been reset since.
    latest = max(end.at for end in ends)
    quotas = [end.quota for end in ends if end.quota]
    current = [quota for quota in quotas if quota.resets_at is None or quota.resets_at > latest]
    quota = max(current or quotas, key=rank_quota, default=None)
    return max(ends, key=rank_setback).model_copy(update={"quota": quota})


def make_turn_end(turn: Step, work: ev.TurnEnded) -> ev.TurnEnded:
    """Return the `TurnEnded` event for a turn with several attempts.

    It is a copy of `work`, which is the end of the chosen candidate, with the questions of all the
    attempts.
    """
    ends = [attempt.end for attempt in turn.attempts if attempt.end]
    questions = dict.fromkeys(end.question for end in ends if end.question)
    fields: dict[str, object] = {"question": "\n\n".join(questions) or None}
    # A turn that ends as "set back" is not charged to `max_turns`. So the turn gets that ending only if every
    # one of its attempts was set back.
    if all(end.ending == "set back" for end in ends):
        worst = combine_for_agent(ends)
        fields |= {"ending": "set back", "setback": worst.setback, "quota": worst.quota}
    elif work.ending == "set back":
        fields |= {"ending": "finished", "setback": None}
    return work.model_copy(update=fields)
