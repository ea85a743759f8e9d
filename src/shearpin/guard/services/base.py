"""What the guard needs of a chat service."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

from shearpin.core.digests import digest
from shearpin.core.lenient_json import JsonObject
from shearpin.guard.services.forms import FILES

_WORDS = {
    *("content", "text", "markdown_text", "caption", "initial_comment", "question"),
    *("title", "description", "name", "value", "fallback", "pretext"),
    *("markdown", "html", "message_text", "summary", "credit", "expression"),
}
"""The keys of what a reader sees: in a message, and in its embeds, attachments and rich blocks."""
_FRESH_EACH_TIME = ("nonce", "token")
_DEEPEST = 40


class BotRequest(NamedTuple):
    method: str
    path: str
    """Decoded, with no empty segment."""
    fields: JsonObject
    authorization: str


class OutgoingMessage(NamedTuple):
    channel: str
    text: str
    to: str
    """A digest of all that is not its text, such as whom it answers and the files that it carries."""
    message: str
    """The id of the message that it edits or replies to, if any."""
    edit: bool = False
    messages: int = 1
    solicited: bool = False
    """Its form shows that a person asked for it."""


class IncomingMessage(NamedTuple):
    """What a person said."""

    channel: str
    id: str
    author: str
    text: str
    """Empty if the words are not theirs, or are plainly meant for someone else."""
    sent: float | None
    """Seconds since the epoch, by the service's clock."""
    delivery: str = ""
    """Where the service numbers its deliveries apart from its messages."""
    addressed: bool = True
    """It is meant for the bot, and is not just said in a channel that the bot reads."""

    @property
    def name(self) -> str:
        """The same for one message, by whichever way it comes."""
        parts = (self.channel, self.id, self.delivery, self.author, self.text)
        return digest(json.dumps(parts), 24)


class ReadableChannel(NamedTuple):
    """Somewhere that the guard can read with the bot's token."""

    channel: str
    thread: str
    token: str


class GuardRequest(NamedTuple):
    """A request of the guard's own."""

    method: str
    path: str
    authorization: str = ""
    query: Mapping[str, str] | None = None
    body: Mapping[str, object] | None = None


class ChatService(ABC):
    pace: ClassVar[float]
    """Seconds between the guard's own looks at it."""
    channel_id: ClassVar[re.Pattern[str]] = re.compile(r"-?[0-9]+")
    """A channel's own id, as against a name for it."""
    socket_has_all: ClassVar[bool] = True
    """An open socket carries every message that the bot could read."""

    def __init__(self) -> None:
        self.me = ""
        """The bot's id, once that is known."""
        self.names: set[str] = set()

    @abstractmethod
    def post(self, request: BotRequest) -> OutgoingMessage | None:
        """None for a request that neither posts nor edits."""

    @abstractmethod
    def refusal(self, request: BotRequest, why: str) -> tuple[int, Mapping[str, object]]:
        """An answer that no client library sends again after."""

    @abstractmethod
    def notice(self, request: BotRequest, post: OutgoingMessage, text: str) -> GuardRequest:
        """Posts the text where the request would have posted."""

    @abstractmethod
    def channel_of(self, answer: JsonObject) -> str:
        """The id of the channel that an accepted post went to."""

    @abstractmethod
    def place(self, request: BotRequest) -> ReadableChannel | None: ...

    @abstractmethod
    def look(self, place: ReadableChannel, after: str, since: float) -> GuardRequest:
        """Asks what was said in a place, and takes nothing away from the bot. `after` is from `history`."""

    @abstractmethod
    def history(self, place: ReadableChannel, answer: object) -> tuple[list[IncomingMessage], str]:
        """People's messages in the answer to `look`, the oldest first, and where to look from next."""

    def poster(self, request: BotRequest, answer: JsonObject) -> JsonObject:
        """The bot's own account, for `meet`, if the answer to a post shows it."""
        return JsonObject()

    def token(self, request: BotRequest) -> str:
        """With which the guard can read any of the bot's channels, if the request shows one."""
        return ""

    def locate(self, request: BotRequest) -> GuardRequest | None:
        """Asks for the channel of a post that does not name it. `channel_of` reads the answer."""
        return None

    def direct(self, owner: str, token: str) -> GuardRequest | None:
        """Asks for the `id` of the bot's private channel with an owner."""
        return None

    def brings_messages(self, request: BotRequest) -> bool:
        """The bot is asking for what `history` reads."""
        return False

    def asks_who(self, request: BotRequest) -> bool:
        """The bot is asking for its own account, which `meet` reads."""
        return False

    def meet(self, answer: JsonObject) -> None:
        """Learn the bot's id and names, to tell its messages from people's, and a stop that is meant for it."""
        account = answer["result"] or answer
        self.me = account.first("user_id") or account.id("id") or self.me
        self.names |= set(filter(None, map(account.text, ("username", "global_name", "first_name", "user"))))

    def names_socket(self, request: BotRequest) -> bool:
        """The `url` in its answer is a WebSocket's."""
        return False

    def in_socket(self, event: JsonObject) -> IncomingMessage | None:
        return None

    def origin(self, upstream: str, path: str, *, socket: bool = False) -> str:
        """The real services keep some of their paths on other hosts."""
        return upstream


def posting(
    channel: str, fields: JsonObject, message: str = "", *, edit: bool = False, messages: int = 1
) -> OutgoingMessage:
    rest: list[str] = []
    text = "\n".join(_words(fields.raw, rest, 0))
    files = "".join(f"\n[file {name}]" for name in fields.raw.get(FILES, ()))
    return OutgoingMessage(
        channel, text + files, digest(json.dumps(sorted(rest)), 16), message, edit, messages
    )


def _words(value: Any, rest: list[str], depth: int, key: str = "") -> Iterator[str]:
    """All that a reader would see, in embeds and blocks too. The other values go to `rest`."""
    if isinstance(value, str) and key not in _WORDS and value[:1] in ("[", "{"):
        # In a form, a list or a table comes as JSON.
        value = JsonObject.parse(f'{{"it": {value}}}').raw.get("it", value)
    if isinstance(value, dict | list) and depth < _DEEPEST:
        for name, inner in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from _words(inner, rest, depth + 1, name)
    elif key in _WORDS and isinstance(value, str):
        yield from filter(None, [value])
    elif key not in _FRESH_EACH_TIME and value is not None:
        rest.append(f"{key}={value}")


def number(text: str) -> str:
    """`007` and `7` are one id."""
    return str(int(text)) if re.fullmatch(r"[+-]?[0-9]{1,28}", text) else text
