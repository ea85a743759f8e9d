"""This is the interface that the guard needs for a chat service, with the records that it passes around."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

from shearpin.core.digests import digest
from shearpin.core.lenient_json import JsonObject
from shearpin.guard.services.forms import FILES_PARAMETER

_TEXT_KEYS = {
    *("content", "text", "markdown_text", "caption", "initial_comment", "question"),
    *("title", "description", "name", "value", "fallback", "pretext"),
    *("markdown", "html", "message_text", "summary", "credit", "expression"),
}
"""These keys hold text that a reader sees, in a message or in its embeds, attachments and rich blocks."""
_IGNORED_KEYS = ("nonce", "token")
"""These values may be new in every request, so they must not make two messages look different."""
_MAX_DEPTH = 40


class BotRequest(NamedTuple):
    method: str
    path: str
    """The decoded path, with no empty segment."""
    fields: JsonObject
    authorization: str


class OutgoingMessage(NamedTuple):
    """A message that the bot wants to post or edit."""

    channel: str
    text: str
    to: str
    """A digest of everything but the text, such as whom the message answers and which files it carries."""
    message: str
    """The id of the message that this one edits or replies to, if any."""
    edit: bool = False
    messages: int = 1
    """The number of messages, since one request can post several."""
    solicited: bool = False
    """True if the request itself shows that a person asked for it, as the answer to a slash command does."""


class IncomingMessage(NamedTuple):
    """A message that a person wrote."""

    channel: str
    id: str
    author: str
    text: str
    """The text. It is empty if the words are not the person's own, or are plainly meant for someone else."""
    sent: float | None
    """The time of sending in seconds since the epoch, by the service's clock."""
    delivery: str = ""
    """The id of the delivery, if the service numbers its deliveries separately from its messages."""
    addressed: bool = True
    """True if the message is meant for the bot, and was not just written in a channel that the bot reads."""

    @property
    def fingerprint(self) -> str:
        """A digest that is the same for one message, whichever way the message reaches the guard."""
        parts = (self.channel, self.id, self.delivery, self.author, self.text)
        return digest(json.dumps(parts), length=24)


class ReadableChannel(NamedTuple):
    """A channel or thread that the guard can read with the bot's token."""

    id: str
    """The channel's id. It is empty for Telegram, where one queue holds the messages of every chat."""
    thread: str
    token: str


class GuardRequest(NamedTuple):
    """A request that the guard itself makes."""

    method: str
    path: str
    authorization: str = ""
    query: Mapping[str, str] | None = None
    body: Mapping[str, object] | None = None


class ChatService(ABC):
    poll_interval: ClassVar[float]
    """The seconds between the guard's own polls of the service."""
    channel_id_pattern: ClassVar[re.Pattern[str]] = re.compile(r"-?[0-9]+")
    """This matches a channel's real id, and not a name for the channel."""
    socket_carries_everything: ClassVar[bool] = True
    """True if an open socket carries every message that the bot could read."""

    def __init__(self) -> None:
        self.bot_id = ""
        """The bot's id, once that is known."""
        self.bot_names: set[str] = set()

    @abstractmethod
    def read_post(self, request: BotRequest) -> OutgoingMessage | None:
        """Return the message that a request posts or edits, or None if it does neither."""

    @abstractmethod
    def make_refusal(self, request: BotRequest, why: str) -> tuple[int, Mapping[str, object]]:
        """Return the status and body of a refusal that no client library will retry."""

    @abstractmethod
    def make_notice_request(self, request: BotRequest, post: OutgoingMessage, text: str) -> GuardRequest:
        """Return a request that posts `text` where the bot's request would have posted."""

    @abstractmethod
    def read_channel_id(self, response: JsonObject) -> str:
        """Return the id of the channel that an accepted post went to."""

    @abstractmethod
    def find_readable_channel(self, request: BotRequest) -> ReadableChannel | None:
        """Return the channel that the guard can read with this request's token, if there is one."""

    @abstractmethod
    def make_history_request(self, channel: ReadableChannel, after: str, since: float) -> GuardRequest:
        """Return a request for a channel's new messages, which must leave them there for the bot to fetch.

        `after` is the position that `read_history` returned last time. If it is empty, the request may
        start at the time `since`, in seconds since the epoch.
        """

    @abstractmethod
    def read_history(self, channel: ReadableChannel, response: object) -> tuple[list[IncomingMessage], str]:
        """Return people's messages in a history response, oldest first, and the position to read from next."""

    def read_bot_account(self, request: BotRequest, response: JsonObject) -> JsonObject:
        """Return the bot's own account for `learn_account`, if the response to a post shows it."""
        return JsonObject()

    def find_token(self, request: BotRequest) -> str:
        """Return a token with which the guard can read any of the bot's channels, if the request has one."""
        return ""

    def make_channel_request(self, request: BotRequest) -> GuardRequest | None:
        """Return a request that finds the channel of a post that names none. `read_channel_id` reads the response."""
        return None

    def make_private_channel_request(self, owner: str, token: str) -> GuardRequest | None:
        """Return a request whose response has the `id` of the bot's private channel with an owner."""
        return None

    def brings_messages(self, request: BotRequest) -> bool:
        """Return whether the bot is fetching messages, so that `read_history` can read the response."""
        return False

    def asks_for_account(self, request: BotRequest) -> bool:
        """Return whether the bot is fetching its own account, so that `learn_account` can read the response."""
        return False

    def learn_account(self, response: JsonObject) -> None:
        """Learn the bot's id and names, to tell its messages from people's and to recognise a stop meant for it."""
        # Telegram wraps the account in `result`. The other keys cover the names that the three services use.
        account = response["result"] or response
        self.bot_id = account.first_text("user_id") or account.id("id") or self.bot_id
        self.bot_names |= set(
            filter(None, map(account.text, ("username", "global_name", "first_name", "user")))
        )

    def asks_for_socket_url(self, request: BotRequest) -> bool:
        """Return whether the `url` in the response to this request is that of a WebSocket."""
        return False

    def read_socket_event(self, event: JsonObject) -> IncomingMessage | None:
        """Return the person's message that a WebSocket event carries, if there is one."""
        return None

    def choose_origin(self, upstream: str, path: str, *, socket: bool = False) -> str:
        """Return the origin to send a request to. The real services serve some of their paths from other hosts."""
        return upstream


def make_outgoing_message(
    channel: str, fields: JsonObject, message: str = "", *, edit: bool = False, messages: int = 1
) -> OutgoingMessage:
    other_values: list[str] = []
    text = "\n".join(_extract_text(fields.raw, other_values, depth=0))
    # If the request is a form with files, the field `FILES_PARAMETER` lists each file's name and digest.
    files = "".join(f"\n[file {name}]" for name in fields.raw.get(FILES_PARAMETER, ()))
    return OutgoingMessage(
        channel=channel,
        text=text + files,
        to=digest(json.dumps(sorted(other_values)), length=16),
        message=message,
        edit=edit,
        messages=messages,
    )


def _extract_text(value: Any, other_values: list[str], depth: int, key: str = "") -> Iterator[str]:
    """Yield all the text that a reader would see, in embeds and blocks too. Append the rest to `other_values`."""
    if isinstance(value, str) and key not in _TEXT_KEYS and value[:1] in ("[", "{"):
        # In a form, a list or an object arrives as a string of JSON. Wrap it in an object to parse it,
        # because `JsonObject` reads only objects.
        value = JsonObject.parse(f'{{"it": {value}}}').raw.get("it", value)
    if isinstance(value, dict) and depth < _MAX_DEPTH:
        for name, inner in value.items():
            yield from _extract_text(inner, other_values, depth + 1, name)
    elif isinstance(value, list) and depth < _MAX_DEPTH:
        for inner in value:
            yield from _extract_text(inner, other_values, depth + 1, key)
    elif key in _TEXT_KEYS and isinstance(value, str):
        if value:
            yield value
    elif key not in _IGNORED_KEYS and value is not None:
        other_values.append(f"{key}={value}")


def normalise_id(text: str) -> str:
    """Return a numeric id in one spelling, since `007` and `7` are the same id."""
    if re.fullmatch(r"[+-]?[0-9]{1,28}", text):
        return str(int(text))
    return text
