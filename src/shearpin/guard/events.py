"""What the proxy tells the watchdog, and the watchdog writes in the log: one JSON object a line."""

import json
from collections.abc import Callable
from typing import Literal, NamedTuple

from shearpin.core.lenient_json import JsonObject

Kind = Literal[
    "started",
    "traffic",  # A request came by a route.
    "sent",
    "failed",  # The service did not take the message that was sent at `clock`.
    "withheld",
    "edit withheld",
    "breaker",
    "heard",  # A person's message started a channel's count afresh, at `clock`.
    "replied",
    "cut",
    "refused",
    "warning",
    "restart",
    "stop",
    "ended",
]


class GuardEvent(NamedTuple):
    kind: Kind
    at: float = 0.0
    """Seconds since the epoch."""
    route: str = ""
    channel: str = ""
    why: str = ""
    cause: str = ""
    """One word for `why`, for programs."""
    text: str = ""
    tokens: int = 0
    clock: float = 0.0
    """The steady clock that the limits go by."""
    reply: int = 0
    """The model reply that ended, or the unfinished one whose ending decides whether a message counts."""
    excused: bool = False
    """The watchdog does not count this message."""

    @property
    def place(self) -> str:
        return f"{self.route} {self.channel}".strip()

    def redacted(self, redact: Callable[[str], str]) -> "GuardEvent":
        text, why, channel = (part and redact(part) for part in (self.text, self.why, self.channel))
        return self._replace(text=text, why=why, channel=channel)

    def line(self) -> bytes:
        return json.dumps({key: value for key, value in self._asdict().items() if value}).encode() + b"\n"

    @classmethod
    def parse(cls, line: bytes) -> "GuardEvent | None":
        """None for a line that a kill left unfinished."""
        known = {key: value for key, value in JsonObject.parse(line).raw.items() if key in cls._fields}
        return cls(**known) if "kind" in known else None
