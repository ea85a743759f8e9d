"""This module counts the bot's attempted messages for the watchdog, which does not rely on the proxy's
count.

A part of a model reply that is still streaming is not counted at once. It counts only if that reply is
later cut for being too long or degenerate. The module does no I/O.
"""

from shearpin.guard.events import GuardEvent
from shearpin.guard.windows import RecentDict, TimeWindow

_MAX_CHANNELS = 10_000
_MAX_REPLIES = 1000


class FloodWatch:
    def __init__(self, kill_above: int) -> None:
        self._limit = kill_above
        self._attempts: RecentDict[str, TimeWindow] = RecentDict(_MAX_CHANNELS)
        self._undecided: RecentDict[int, list[tuple[str, float]]] = RecentDict(_MAX_REPLIES)
        """For each reply that is still streaming, the channel and the time of each message that was part of it."""

    def observe(self, event: GuardEvent) -> str | None:
        """Count an event. Return the route and channel that is being flooded, if the event shows a flood.

        An event's `place` is its route and channel, and its `clock` is its time on the steady clock. A message
        is `excused` if the proxy has found it to be no sign of a flood, as when a person is waiting for it.
        """
        match event.kind:
            case "sent" | "withheld" if not event.excused and event.reply:
                self._undecided[event.reply] = [
                    *self._undecided.get(event.reply, ()),
                    (event.place, event.clock),
                ]
            case "sent" | "withheld" if not event.excused:
                return self._count([(event.place, event.clock)], event.clock)
            case "replied" | "cut" if event.reply in self._undecided:
                parts = self._undecided.pop(event.reply)
                if event.cause in ("cap", "degenerate"):
                    return self._count(parts, event.clock)
            case "heard":
                # A person wrote in the channel, so the earlier messages no longer count.
                self._get_window(event.place).forget(event.clock)
            case "failed" if event.excused:
                # The service did not take the message that was sent at that time, so take it out of the count.
                self._get_window(event.place).remove(event.clock)
        return None

    def _count(self, attempts: list[tuple[str, float]], now: float) -> str | None:
        for channel, attempted_at in attempts:
            self._get_window(channel).add(attempted_at)
        return next(
            (channel for channel, _ in attempts if self._get_window(channel).count(now) > self._limit), None
        )

    def _get_window(self, channel: str) -> TimeWindow:
        return self._attempts.get_or_create(channel, TimeWindow)
