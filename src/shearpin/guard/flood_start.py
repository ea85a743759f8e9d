"""This module finds the message with which a bot's latest flood began."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from shearpin.guard.events import GuardEvent
from shearpin.guard.windows import MINUTE

_PAUSE_FACTOR = 5
"""A pause this many times the flood's median pause separates the flood from earlier, ordinary messages."""
_MIN_PAUSE_SECONDS = 3


def find_flood_start(log: Sequence[GuardEvent]) -> GuardEvent | None:
    """Return the first message of the latest flood, or None if there was no flood."""
    signs_of_flood = [
        event for event in log if event.kind == "breaker" or event.cause in ("flood", "broadcast")
    ]
    if not signs_of_flood:
        return None
    # A flood lasts for as long as the guard has to step in at least once a minute.
    actions = [event for event in log if event.kind in ("breaker", "withheld")]
    first_action = _trace_back(signs_of_flood[-1], actions, MINUTE)
    messages = [event for event in log if event.kind in ("sent", "withheld")]
    if first_action.place and first_action.cause != "broadcast":
        messages = [event for event in messages if event.place == first_action.place]
    return _trace_back(first_action, messages, _measure_longest_pause(messages, first_action.at))


def _measure_longest_pause(messages: Sequence[GuardEvent], until: float) -> float:
    """Return the longest pause between messages that can still be part of the flood.

    It is worked out from the pace of the messages in the minute before `until`, when the guard first
    acted.
    """
    times = [event.at for event in messages if 0 <= until - event.at <= MINUTE]
    pauses = [later - earlier for earlier, later in pairwise(times)] or [0]
    return min(max(_PAUSE_FACTOR * median(pauses), _MIN_PAUSE_SECONDS), MINUTE)


def _trace_back(last: GuardEvent, events: Sequence[GuardEvent], longest_pause: float) -> GuardEvent:
    """Return the earliest of the events that lead up to `last` without a longer pause."""
    first = last
    for event in reversed(events):
        if first.at - event.at > longest_pause:
            break
        if event.at <= first.at:
            first = event
    return first
