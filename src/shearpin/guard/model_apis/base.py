"""This is the interface that the guard needs for a model API.

Through it the guard caps a request, which means setting its token limit, reads the reply, and ends a
reply early in a form that clients accept.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

from shearpin.core.digests import digest
from shearpin.core.lenient_json import JsonObject
from shearpin.guard.detect.tool_cycles import ToolCall

_BYTES_PER_TOKEN = 4

Json = dict[str, Any]
StreamEvent = Json | str
"""An event for the client. A string is sent as it is, without being encoded as JSON."""


class ReplyContent(NamedTuple):
    """The content of one event, or of a whole reply."""

    text: str = ""
    thought: str = ""
    arguments: str = ""
    must_be_held: bool = False
    """True if the event must be held back, as part of something that is harmful if cut short, such as a tool call."""
    ends_reply: bool = False
    """True if the event ends the reply."""
    hit_token_limit: bool = False
    """True if the reply ended because it reached the request's token limit."""


class UserMessage(NamedTuple):
    """A person's message in a conversation."""

    content: object


class CallItem(NamedTuple):
    """A tool call in a conversation."""

    id: str
    name: str
    arguments: object


class ResultItem(NamedTuple):
    """The result of the tool call with the same id."""

    id: str
    result: object


class Conversation(NamedTuple):
    name: str
    """A digest of the conversation's first message, which identifies the conversation."""
    calls: list[ToolCall]
    """The tool calls since a person last wrote."""
    unanswered: tuple[CallItem, ...] = ()
    """The calls in the latest reply, which have no results yet."""


class ModelApi(ABC):
    """Reads and edits one request and its reply. Each API has a subclass, and each request gets a new instance."""

    path_pattern: ClassVar[re.Pattern[str]]
    keep_alive: ClassVar[bytes] = b": held\n\n"
    """These bytes keep a client waiting while events are held back."""
    server_keeps_history: ClassVar[bool] = False

    def __init__(self, request: JsonObject, path: str, size: int) -> None:
        """Take the parsed request, the path that it was sent to, and its size in bytes."""
        self.request = request
        self.streams = request.flag("stream")
        self.choices = 1
        """The number of alternative replies that the request asks for."""
        self.question = ""
        """The last thing that a person wrote. `read_conversation` sets it."""
        self.continues = ""
        """The id of the reply that this request continues, where the server keeps the history."""
        self.stored_reply: tuple[str, tuple[CallItem, ...]] | None = None
        """The reply's id and its tool calls, if a later request can continue it."""
        self._request_size = size

    @abstractmethod
    def read_thinking_budget(self, default_budget: int) -> int | None:
        """Return the request's thinking budget, or `default_budget` if it asks for thinking without a number.

        Return 0 if the request turns thinking off, and None if it leaves that to the model.
        """

    @abstractmethod
    def cap(self, tokens: int) -> bool:
        """Set or lower the request's token limit. Return False if the limit was already low enough."""

    @abstractmethod
    def read_history(self) -> Iterator[UserMessage | CallItem | ResultItem]:
        """Yield the messages, tool calls and results that the request contains, oldest first."""

    @abstractmethod
    def read_event(self, event: JsonObject) -> ReplyContent | None:
        """Return the content of a streamed event, or None if the event only keeps the connection alive."""

    @abstractmethod
    def note_sent(self, event: JsonObject, content: ReplyContent) -> None:
        """Record that the client has received this event. This is not called for events that were held back."""

    @abstractmethod
    def make_ending(self, text: str, tokens: int) -> list[StreamEvent]:
        """Return events that add `text` to what the client has, and end the stream as a finished reply.

        `tokens` is the number of output tokens to report as the reply's usage.
        """

    @abstractmethod
    def replace_limit_event(self, event: JsonObject, text: str) -> list[StreamEvent]:
        """Return events to send in place of one that hit the token limit: `text`, and then a normal ending.

        Some SDKs raise an error at any other kind of ending.
        """

    @abstractmethod
    def read_unstreamed_reply(self, reply: JsonObject) -> ReplyContent:
        """Return the content of a reply that was not streamed."""

    @abstractmethod
    def make_reply(self, reply: JsonObject, text: str, tokens: int) -> Json:
        """Return a finished reply that holds only `text`. `reply` is the upstream's, or empty if it gave none."""

    def make_error(self, message: str) -> Json:
        return {"error": {"message": message, "type": "invalid_request_error", "code": "shearpin_guard"}}

    def estimate_input_tokens(self, output_tokens: int) -> int:
        """Estimate the request's tokens, for a reply that is cut before its usage arrives."""
        if not output_tokens:
            # The request may never have reached a model.
            return 0
        return self._request_size // _BYTES_PER_TOKEN

    def forget_history(self) -> None:
        """Free the request's messages. A reply may stream for minutes, and needs only the request's settings."""
        self.request = JsonObject({key: self.request.raw.get(key) for key in ("model", "stream_options")})
        self.question = ""

    def read_conversation(self, earlier: Conversation | None = None) -> Conversation:
        """Return the conversation. If the request only continues one, `earlier` is the part that the server kept."""
        earlier = earlier or Conversation(name="", calls=[])
        name, calls = earlier.name, list(earlier.calls)
        pending: dict[str, list[CallItem]] = {}
        last_asked: object = ""
        for entry in (*earlier.unanswered, *self.read_history()):
            if isinstance(entry, UserMessage):
                name = name or digest(_to_canonical_text(entry.content))
                last_asked = entry.content
                calls.clear()
            elif isinstance(entry, CallItem):
                pending.setdefault(entry.id, []).append(entry)
            elif pending.get(entry.id):
                # The entry is a result. Pair it with the oldest unanswered call that has its id.
                call = pending[entry.id].pop(0)
                calls.append(
                    ToolCall(call.name, _to_canonical_text(call.arguments), _to_canonical_text(entry.result))
                )
        self.question = _to_canonical_text(last_asked)
        return Conversation(name, calls)


def join_contents(contents: Iterable[ReplyContent]) -> ReplyContent:
    """Return the text, thinking and arguments of several parts as one."""
    text = thought = arguments = ""
    for content in contents:
        text += content.text
        thought += content.thought
        arguments += content.arguments
    return ReplyContent(text, thought, arguments)


def lower_limit(table: JsonObject, key: str, tokens: int) -> bool:
    """Set or lower a limit, and return whether it changed. Some servers take 0 or -1 to mean no limit."""
    if 0 < (table.count(key) or 0) <= tokens:
        return False
    table.raw[key] = tokens
    return True


def _to_canonical_text(value: object) -> str:
    """Return a text that is the same for the same content, however a client has wrapped it."""
    if isinstance(value, str) and value.startswith("{"):
        value = JsonObject.parse(value).raw or value
    if isinstance(value, list):
        value = [_unwrap_block(block) for block in value]
        if len(value) == 1:
            value = value[0]
    if isinstance(value, str):
        return value
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _unwrap_block(block: object) -> object:
    """Return a block's text, if it has any.

    Otherwise return the block without `cache_control`, a key that clients move from block to block
    between requests.
    """
    if not isinstance(block, dict):
        return block
    if "text" in block:
        return block["text"]
    return {key: value for key, value in block.items() if key != "cache_control"}
