"""This module finds the message with which a bot's latest flood began."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from shearpin.guard.events import GuardEvent
from shearpin.guard.windows import MINUTE

_PAUSE_FACTOR = 5
"""A pause this many times as long as is usual in the flood separates it from the ordinary messages before."""
_MIN_PAUSE_SECONDS = 3


def find_flood_start(log: Sequence[GuardEvent]) -> GuardEvent | None:
    """Return the first message of the latest flood, or None if there was no flood."""
    signs = [event for event in log if event.kind == "breaker" or event.cause in ("flood", "broadcast")]
    if not signs:
        return None
    # A flood lasts for as long as the guard has to step in at least once a minute.
    end = signs[-1].at
    actions = [event for event in log if event.kind in ("breaker", "withheld") and event.at <= end]
    first = signs[-1]
    for action in reversed(actions):
        if first.at - action.at > MINUTE:
            break
        first = action

    messages = [event for event in log if event.kind in ("sent", "withheld") and event.at <= first.at]
    if first.place and first.cause != "broadcast":
        messages = [event for event in messages if event.place == first.place]
    # The limits count a minute's messages, so those are the ones that show the flood's pace.
    last_minute = [event.at for event in messages if first.at - event.at <= MINUTE]
    pauses = [later - earlier for earlier, later in pairwise(last_minute)] or [0]
    longest_pause = min(max(_PAUSE_FACTOR * median(pauses), _MIN_PAUSE_SECONDS), MINUTE)
    for message in reversed(messages):
        if first.at - message.at > longest_pause:
            break
        first = message
    return first
