"""What the proxy is told when it starts."""

from shearpin.core.guard_spec import ChatLimits, ModelLimits
from shearpin.core.record import Record


class Setup(Record):
    token: str
    upstreams: dict[str, str]
    model: ModelLimits
    chat: ChatLimits
    lately: list[tuple[str, str, float, bool]] = []
    """From before a crash: the route, channel and time of each message, and whether it was sent."""
    released_at: float = 0
    obeyed: str = ""
    """The last message that stopped this guard. A service may deliver it again."""
