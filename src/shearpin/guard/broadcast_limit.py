"""This module limits messages to channels where no person has written lately, counted across all channels.

The limit is needed because a bot that writes once to each of its contacts stays within every channel's
own limit. The module does no I/O.
"""

from shearpin.guard.windows import MINUTE, TimeWindow


class BroadcastLimit:
    """The count and the breaker for unsolicited messages. All of a guard's chat services share one instance."""

    def __init__(self, per_minute: int) -> None:
        self.per_minute = per_minute
        self.sent = TimeWindow()
        self._open_until = float("-inf")

    def would_refuse(self, now: float, messages: int) -> bool:
        return now < self._open_until or self.sent.count(now) + messages > self.per_minute

    def open_breaker(self, now: float) -> None:
        """Refuse every unsolicited message for a minute from now. Each refused attempt starts the minute again."""
        self._open_until = now + MINUTE
