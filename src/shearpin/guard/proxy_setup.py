"""These are the settings that the proxy receives when it starts."""

from shearpin.core.guard_spec import ChatLimits, ModelLimits
from shearpin.core.record import Record


class PostAttempt(Record):
    """A message that the bot tried to post."""

    route: str
    channel: str
    clock: float
    """The time of the attempt, on the steady clock that the limits use."""
    sent: bool
    """False if the guard refused the message."""


class ProxySetup(Record):
    token: str
    """The secret that a caller must present to control the guard."""
    upstreams: dict[str, str]
    """The address of the real server behind each route, by the route's name, such as `openai`."""
    model: ModelLimits
    chat: ChatLimits
    before_crash: list[PostAttempt] = []
    """The messages of the last minute, if the command has just crashed. They still count toward the limits."""
    released_at: float = 0
    """The time at which `shearpin release` last let this guard start again. Earlier stop words are ignored.
    """
    obeyed: str = ""
    """The fingerprint of the last message that stopped this guard, which a service may deliver again."""
