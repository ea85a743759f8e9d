"""What the guard needs of a model API: to cap a request, to read a reply, and to end one validly."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

from shearpin.core.digests import digest
from shearpin.core.lenient_json import JsonObject
from shearpin.guard.detect.tool_cycles import ToolCall

Json = dict[str, Any]
Event = Json | str
"""A string is sent as it is."""


class ReplyContent(NamedTuple):
    """What an event, or a whole reply, holds."""

    text: str = ""
    thought: str = ""
    arguments: str = ""
    hold: bool = False
    """It is part of something that would do harm if it were cut short, such as a tool call."""
    ends: bool = False
    limited: bool = False
    """It ends the reply at the request's token limit."""


class UserMessage(NamedTuple):
    """A person's message in a conversation."""

    content: object


class CallItem(NamedTuple):
    id: str
    name: str
    arguments: object


class ResultItem(NamedTuple):
    id: str
    result: object


class Conversation(NamedTuple):
    name: str
    calls: list[ToolCall]
    """Its tool calls since a person last spoke."""
    unanswered: tuple[CallItem, ...] = ()
    """The calls in its latest reply."""


class ModelApi(ABC):
    """One request and its reply."""

    path: ClassVar[re.Pattern[str]]
    idle: ClassVar[bytes] = b": held\n\n"
    """Keeps a client waiting while events are held back."""
    server_keeps_history: ClassVar[bool] = False

    def __init__(self, request: JsonObject, path: str, size: int) -> None:
        self.request = request
        self.streams = request.flag("stream")
        self.choices = 1
        self.question = ""
        """The last thing that a person said, once `conversation` has been read."""
        self.continues = ""
        """The id of the reply that this request continues, where the server keeps the history."""
        self.stored_reply: tuple[str, tuple[CallItem, ...]] | None = None
        """The reply's id and its tool calls, if a later request can continue it."""
        self._size = size

    @abstractmethod
    def thinking(self, unnamed: int) -> int | None:
        """The request's thinking budget: `unnamed` if it asks for thinking and gives no number.

        It is 0 if the request turns thinking off, and None if it leaves that to the model.
        """

    @abstractmethod
    def cap(self, tokens: int) -> bool:
        """Set or lower the request's limit. False if its own was low enough."""

    @abstractmethod
    def history(self) -> Iterator[UserMessage | CallItem | ResultItem]: ...

    @abstractmethod
    def read(self, event: JsonObject) -> ReplyContent | None:
        """None for an event that only keeps the connection alive."""

    @abstractmethod
    def sent(self, event: JsonObject, reading: ReplyContent) -> None:
        """The client has this event. Not called for those that were held."""

    @abstractmethod
    def ending(self, text: str, tokens: int) -> list[Event]:
        """Events that add the text to what the client has, and end the stream as a finished reply."""

    @abstractmethod
    def amended(self, event: JsonObject, text: str) -> list[Event]:
        """In place of a `limited` event: the text, and a normal ending. Some SDKs raise at any other."""

    @abstractmethod
    def read_whole(self, reply: JsonObject) -> ReplyContent: ...

    @abstractmethod
    def whole(self, reply: JsonObject, text: str, tokens: int) -> Json:
        """A finished reply that holds only the text. `reply` is empty if the upstream gave none."""

    def error(self, message: str) -> Json:
        return {"error": {"message": message, "type": "invalid_request_error", "code": "shearpin_guard"}}

    def input_tokens(self, output_tokens: int) -> int:
        """An estimate, for a reply that is cut before its usage comes. With no output, no model may have read it."""
        return self._size // 4 if output_tokens else 0

    def forget_history(self) -> None:
        """A reply may stream for minutes, and needs only the request's settings."""
        self.request = JsonObject({key: self.request.raw.get(key) for key in ("model", "stream_options")})
        self.question = ""

    def conversation(self, earlier: Conversation | None = None) -> Conversation:
        """`earlier` is the part that the server has kept, if the request only continues it."""
        name, calls, pending = "", list[ToolCall](), dict[str, list[CallItem]]()
        if earlier:
            name, calls = earlier.name, list(earlier.calls)
        last_asked: object = ""
        for entry in (*(earlier.unanswered if earlier else ()), *self.history()):
            if isinstance(entry, UserMessage):
                name = name or digest(_canonical(entry.content))
                last_asked = entry.content
                calls.clear()
            elif isinstance(entry, CallItem):
                pending.setdefault(entry.id, []).append(entry)
            elif pending.get(entry.id):
                call = pending[entry.id].pop(0)
                calls.append(ToolCall(call.name, _canonical(call.arguments), _canonical(entry.result)))
        self.question = _canonical(last_asked)
        return Conversation(name, calls)


def joined(readings: Iterable[ReplyContent]) -> ReplyContent:
    """The content of several parts, as one."""
    text = thought = arguments = ""
    for reading in readings:
        text += reading.text
        thought += reading.thought
        arguments += reading.arguments
    return ReplyContent(text, thought, arguments)


def lower(table: JsonObject, key: str, tokens: int) -> bool:
    """Set or lower a limit, and say whether it changed. Some servers take 0 or -1 for no limit."""
    if 0 < (table.count(key) or 0) <= tokens:
        return False
    table.raw[key] = tokens
    return True


def _canonical(value: object) -> str:
    """The same text for the same content: clients move their cache marks from one request to the next."""
    if isinstance(value, str) and value.startswith("{"):
        value = JsonObject.parse(value).raw or value
    if isinstance(value, list):
        value = [
            (item.get("text", item) if isinstance(item, dict) else item)
            for item in map(_without_cache_mark, value)
        ]
        value = value[0] if len(value) == 1 else value
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)


def _without_cache_mark(item: object) -> object:
    return {k: v for k, v in item.items() if k != "cache_control"} if isinstance(item, dict) else item
