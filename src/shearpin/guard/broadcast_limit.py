"""The limit across all channels, on messages to places where no person has written lately. Pure.

A bot that writes once to each of its contacts keeps to every channel's own limit.
"""

from shearpin.guard.windows import MINUTE, TimeWindow


class BroadcastLimit:
    """One serves all of a guard's chat services."""

    def __init__(self, per_minute: int) -> None:
        self.per_minute = per_minute
        self.sent = TimeWindow()
        self._open_until = float("-inf")

    def refuses(self, now: float, messages: int) -> bool:
        return now < self._open_until or self.sent.count(now) + messages > self.per_minute

    def open_breaker(self, now: float) -> None:
        """Refuse everything until the bot has tried nothing for a minute."""
        self._open_until = now + MINUTE
