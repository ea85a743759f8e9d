"""The proxy sends these events to the watchdog, which writes them to the log as one JSON object a line."""

import json
from collections.abc import Callable
from typing import Literal, NamedTuple

from shearpin.core.lenient_json import JsonObject

Kind = Literal[
    "started",
    "traffic",  # A request arrived on a route.
    "sent",
    "failed",  # The service did not take the message that was sent at `clock`.
    "withheld",  # The guard refused to pass a chat message on.
    "edit withheld",
    "breaker",  # A channel's breaker opened.
    "heard",  # A person's message reset a channel's count, at `clock`.
    "replied",
    "cut",  # The guard ended a model's reply early.
    "refused",  # The guard refused a request without sending it upstream.
    "warning",
    "restart",
    "stop",
    "ended",
]


class GuardEvent(NamedTuple):
    kind: Kind
    at: float = 0.0
    """The time of the event, in seconds since the epoch."""
    route: str = ""
    channel: str = ""
    why: str = ""
    cause: str = ""
    """A one-word code for `why`, for programs to branch on."""
    text: str = ""
    tokens: int = 0
    clock: float = 0.0
    """The time of the event on the steady clock, `time.monotonic()`, which the limits use."""
    reply: int = 0
    """For `replied` and `cut`, the number of the model reply.

    For a message, the number of the reply that it is part of, if that reply is still streaming. Whether
    the message counts toward a flood then depends on how the reply ends.
    """
    excused: bool = False
    """True if the watchdog does not count this message toward a flood."""

    @property
    def place(self) -> str:
        """The route and the channel as one label, such as "discord 1234"."""
        return f"{self.route} {self.channel}".strip()

    def with_redaction(self, redact: Callable[[str], str]) -> "GuardEvent":
        text, why, channel = (part and redact(part) for part in (self.text, self.why, self.channel))
        return self._replace(text=text, why=why, channel=channel)

    def to_line(self) -> bytes:
        return json.dumps({key: value for key, value in self._asdict().items() if value}).encode() + b"\n"

    @classmethod
    def parse(cls, line: bytes) -> "GuardEvent | None":
        """Return the event on a line, or None if a kill left the line unfinished."""
        known = {key: value for key, value in JsonObject.parse(line).raw.items() if key in cls._fields}
        return cls(**known) if "kind" in known else None
