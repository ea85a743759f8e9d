"""The guard's settings: `guard.toml`, and the `[guard]` table of a spec."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from shearpin.core.spec_fields import Duration, Positive, SettingsTable, Switch, Text, Texts

_ROUTES = ("anthropic", "openai", "gemini", "discord", "telegram", "slack")
_ADDRESS = re.compile(r"https?://(\[[0-9a-fA-F:.]+\]|[\w.-]+)(:(?P<port>[0-9]{1,5}))?([/?][!-~]*)?")
_LAST_PORT = 65535


def is_address(text: str) -> bool:
    """Whether it is an http or https URL with a host, a possible port and no password."""
    found = _ADDRESS.fullmatch(text.strip())
    return found is not None and int(found["port"] or 0) <= _LAST_PORT


def _address(text: str) -> str:
    if not is_address(text):
        # Not quoted, since it may hold a password.
        raise ValueError(
            "must be an http or https address with no password and a port up to 65535, as in http://127.0.0.1:8080"
        )
    return text.strip()


def _upstream(text: str) -> str:
    if re.search("[?#]", text):
        raise ValueError("must be an origin such as https://discord.com, with no query")
    return _address(text).rstrip("/")


def _route(name: str) -> str:
    if name not in _ROUTES:
        raise ValueError(f"there is no such route; they are {', '.join(_ROUTES)}")
    return name


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,59}", text):
        raise ValueError("must be at most 60 letters, digits, dots and dashes")
    return text


def _owners(value: object) -> object:
    """An id is often typed as a number."""
    values = value if isinstance(value, list | tuple) else [value]
    return [str(each) if type(each) is int else each for each in values]


def _owner(text: str) -> str:
    if not re.fullmatch(r"((discord|telegram|slack):)?[\w-]+", text.strip()):
        raise ValueError(f'{text!r} is not a user id; write one such as "1234", or "slack:U024BE7LH"')
    return text.strip()


Address = Annotated[str, AfterValidator(_address)]
Count = Annotated[int, Field(strict=True, ge=0)]


class ModelLimits(SettingsTable):
    max_output_tokens: Positive = 4000
    thinking_tokens: Count = 16_000
    """Allowed on top, when a request names no budget for thinking and does not turn it off."""
    max_cuts: Positive = 3
    """In one conversation in ten minutes. Its requests are then refused."""
    detect: Switch = True
    """Cut degenerate text before the cap."""
    max_repeats: Annotated[int, Field(strict=True, ge=2)] = 5
    """Rounds of the same tool calls with the same results."""
    max_polls: Annotated[int, Field(strict=True, ge=2)] = 100
    """The same, for calls that wait for something, or whose results differ only in ids and times."""


class ChatLimits(SettingsTable):
    per_minute: Positive = 5
    total_per_minute: Positive | None = None
    """In all channels together, where no person has written lately. By default, ten times `per_minute`."""
    edits_per_minute: Positive = 60
    kill_above: Positive = 10
    drop_duplicates: Switch = True
    stop_words: Texts = ("stop",)
    owners: Annotated[tuple[Annotated[str, AfterValidator(_owner)], ...], BeforeValidator(_owners)] = ()

    @property
    def total(self) -> int:
        return self.total_per_minute or 10 * self.per_minute


class WatchSettings(SettingsTable):
    ping: Address | None = None
    timeout: Duration = 30.0
    startup: Duration = 180.0
    max_restarts: Count = 3
    """In 24 hours."""


class GuardSpec(SettingsTable):
    name: Annotated[str, AfterValidator(_name)] | None = None
    host: Text = "127.0.0.1"
    port: Annotated[int, Field(strict=True, ge=0, le=_LAST_PORT)] = 0
    upstream: dict[Annotated[str, AfterValidator(_route)], Annotated[str, AfterValidator(_upstream)]] = {}
    model: ModelLimits = Field(default_factory=ModelLimits)
    chat: ChatLimits = Field(default_factory=ChatLimits)
    watch: WatchSettings = Field(default_factory=WatchSettings)


class CodeLimits(ModelLimits):
    max_output_tokens: Positive = 32_000


class RunGuard(SettingsTable):
    """The `[guard]` table of a spec."""

    model: CodeLimits = Field(default_factory=CodeLimits)
