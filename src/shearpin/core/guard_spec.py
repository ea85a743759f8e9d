"""This module defines the guard's settings, which come from `guard.toml` or from the `[guard]` table of a spec."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from shearpin.core.spec_fields import Duration, Positive, SettingsTable, Switch, Text, Texts

_ROUTES = ("anthropic", "openai", "gemini", "discord", "telegram", "slack")
_ADDRESS = re.compile(r"https?://(\[[0-9a-fA-F:.]+\]|[\w.-]+)(:(?P<port>[0-9]{1,5}))?([/?][!-~]*)?")
"""A scheme, an IPv6 address in brackets or a host name, and an optional port and path: `http://[::1]:8080/v1`."""
_MAX_PORT = 65535


def is_address(text: str) -> bool:
    """Return True for an http or https URL that has a host, a valid port or none, and no password."""
    match = _ADDRESS.fullmatch(text.strip())
    return match is not None and int(match["port"] or 0) <= _MAX_PORT


def _validate_address(text: str) -> str:
    if not is_address(text):
        # The message does not quote the text, because the text may hold a password.
        raise ValueError(
            "must be an http or https address with no password and a port up to 65535, as in http://127.0.0.1:8080"
        )
    return text.strip()


def _validate_upstream(text: str) -> str:
    if re.search("[?#]", text):
        raise ValueError("must be an origin such as https://discord.com, with no query")
    return _validate_address(text).rstrip("/")


def _validate_route(name: str) -> str:
    if name not in _ROUTES:
        raise ValueError(f"there is no such route; they are {', '.join(_ROUTES)}")
    return name


def _validate_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,59}", text):
        raise ValueError("must be at most 60 letters, digits, dots and dashes")
    return text


def _coerce_owners(value: object) -> object:
    """Accept one id or a list of ids, as text or as numbers. People often type an id as a number."""
    if not isinstance(value, list | tuple):
        value = [value]
    owners = []
    for owner in value:
        if type(owner) is int:
            owner = str(owner)
        owners.append(owner)
    return owners


def _validate_owner(text: str) -> str:
    if not re.fullmatch(r"((discord|telegram|slack):)?[\w-]+", text.strip()):
        raise ValueError(f'{text!r} is not a user id; write one such as "1234", or "slack:U024BE7LH"')
    return text.strip()


Address = Annotated[str, AfterValidator(_validate_address)]
Count = Annotated[int, Field(strict=True, ge=0)]


class ModelLimits(SettingsTable):
    max_output_tokens: Positive = 4000
    thinking_tokens: Count = 16_000
    """Extra tokens that are allowed when a request sets no budget for thinking and does not turn thinking off."""
    max_cuts: Positive = 3
    """After this many cuts (replies ended early) in ten minutes, a conversation's requests are refused."""
    detect: Switch = True
    """If true, the guard ends a reply that has degenerated, as into repetition, before `max_output_tokens`.
    """
    max_repeats: Annotated[int, Field(strict=True, ge=2)] = 5
    """The limit on rounds of the same tool calls with the same results."""
    max_polls: Annotated[int, Field(strict=True, ge=2)] = 100
    """Like `max_repeats`, for calls that wait for something or whose results differ only in ids and times."""


class ChatLimits(SettingsTable):
    per_minute: Positive = 5
    """The limit on messages in one channel."""
    total_per_minute: Positive | None = None
    """The limit for all channels together in which no person has written lately. The default is ten times `per_minute`."""
    edits_per_minute: Positive = 60
    kill_above: Positive = 10
    """The watchdog kills the bot if it attempts more messages than this in a minute in one channel."""
    drop_duplicates: Switch = True
    stop_words: Texts = ("stop",)
    owners: Annotated[
        tuple[Annotated[str, AfterValidator(_validate_owner)], ...], BeforeValidator(_coerce_owners)
    ] = ()
    """The user ids of the people whose messages interrupt a reply, and who can kill the bot with a stop word."""

    @property
    def total(self) -> int:
        """The value of `total_per_minute`, or its default."""
        return self.total_per_minute or 10 * self.per_minute


class WatchSettings(SettingsTable):
    ping: Address | None = None
    """The bot's health URL. The bot is restarted if this gives no answer for the length of `timeout`."""
    timeout: Duration = 30.0
    startup: Duration = 180.0
    """How long the first answer may take after the bot starts, if that is longer than `timeout`."""
    max_restarts: Count = 3
    """The limit on restarts in 24 hours."""


class GuardSpec(SettingsTable):
    name: Annotated[str, AfterValidator(_validate_name)] | None = None
    host: Text = "127.0.0.1"
    port: Annotated[int, Field(strict=True, ge=0, le=_MAX_PORT)] = 0
    upstream: dict[
        Annotated[str, AfterValidator(_validate_route)], Annotated[str, AfterValidator(_validate_upstream)]
    ] = {}
    model: ModelLimits = Field(default_factory=ModelLimits)
    chat: ChatLimits = Field(default_factory=ChatLimits)
    watch: WatchSettings = Field(default_factory=WatchSettings)


class CodeLimits(ModelLimits):
    # These limits are for a coding agent, which writes whole files and so needs longer replies than a bot.
    max_output_tokens: Positive = 32_000


class RunGuard(SettingsTable):
    """The `[guard]` table of a spec."""

    model: CodeLimits = Field(default_factory=CodeLimits)
