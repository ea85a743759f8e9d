"""This package describes each chat service, as far as the guard needs to know it.

Its classes do no I/O. They build requests for the proxy to send, and read the responses.
"""

from shearpin.guard.services.base import ChatService
from shearpin.guard.services.discord import Discord
from shearpin.guard.services.slack import Slack
from shearpin.guard.services.telegram import Telegram

SERVICES: dict[str, type[ChatService]] = {"discord": Discord, "telegram": Telegram, "slack": Slack}
