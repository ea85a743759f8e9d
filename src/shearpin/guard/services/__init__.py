"""The chat services, as far as the guard needs to know them. No I/O: they describe requests, and read answers."""

from shearpin.guard.services.base import ChatService
from shearpin.guard.services.discord import Discord
from shearpin.guard.services.slack import Slack
from shearpin.guard.services.telegram import Telegram

SERVICES: dict[str, type[ChatService]] = {"discord": Discord, "telegram": Telegram, "slack": Slack}
