"""What the proxy is told when it starts."""

from shearpin.core.guard_spec import ChatLimits, ModelLimits
from shearpin.core.record import Record


class PostAttempt(Record):
    """A message that the bot tried to post."""

    route: str
    channel: str
    clock: float
    sent: bool


class ProxySetup(Record):
    token: str
    upstreams: dict[str, str]
    model: ModelLimits
    chat: ChatLimits
    before_crash: list[PostAttempt] = []
    released_at: float = 0
    obeyed: str = ""
    """The last message that stopped this guard. A service may deliver it again."""
