"""This module reads and edits the requests and replies of Anthropic's Messages API."""

import json
import re
import secrets
from collections.abc import Iterator

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.model_apis.base import (
    CallItem,
    Json,
    ModelApi,
    ReplyContent,
    ResultItem,
    StreamEvent,
    UserMessage,
    join_contents,
    lower_limit,
)

_NORMAL_ENDING = {"stop_reason": "end_turn", "stop_sequence": None}


class AnthropicMessages(ModelApi):
    path_pattern = re.compile(r"(^|/v1)/messages$")
    keep_alive = b'event: ping\ndata: {"type": "ping"}\n\n'

    def __init__(self, request: JsonObject, path: str, size: int) -> None:
        super().__init__(request, path, size)
        # These four describe what the client has received.
        self._started = self._block_is_open = self._ended = False
        self._block_index = 0
        # These two describe what the upstream has sent, including the events that the guard holds back.
        self._in_text_block = True
        self._has_tool_call = False

    def read_thinking_budget(self, default_budget: int) -> int | None:
        thinking = self.request["thinking"]
        if not thinking.text("type"):
            return None
        if thinking.text("type") == "disabled":
            return 0
        return thinking.count("budget_tokens") or default_budget

    def cap(self, tokens: int) -> bool:
        return lower_limit(self.request, "max_tokens", tokens)

    def read_history(self) -> Iterator[UserMessage | CallItem | ResultItem]:
        for message in self.request.objects("messages"):
            blocks = message.objects("content")
            # Do not count a message with a tool's result as a person's, even if it has text too. Agents add
            # their own reminders to such messages.
            if message.text("role") == "user" and all(b.text("type") != "tool_result" for b in blocks):
                yield UserMessage(message.raw.get("content"))
            for block in blocks:
                if block.text("type") == "tool_use":
                    yield CallItem(block.text("id"), block.text("name"), block.raw.get("input"))
                elif block.text("type") == "tool_result":
                    yield ResultItem(block.text("tool_use_id"), block.raw.get("content"))

    def read_event(self, event: JsonObject) -> ReplyContent | None:
        match event.text("type"):
            case "content_block_delta":
                delta = event["delta"]
                hold = self._has_tool_call or not self._in_text_block
                return ReplyContent(
                    delta.text("text"), delta.text("thinking"), delta.text("partial_json"), hold
                )
            case "content_block_start":
                # Hold back thinking and tool calls. Thinking that lacks its signature, or a call that lacks
                # its result, makes every later request fail.
                block = event["content_block"]
                self._in_text_block = block.text("type") == "text"
                self._has_tool_call |= block.text("type") == "tool_use"
                return _read_block(block)._replace(
                    must_be_held=self._has_tool_call or not self._in_text_block
                )
            case "content_block_stop":
                return ReplyContent(must_be_held=self._has_tool_call)
            case "message_delta":
                return ReplyContent(
                    ends_reply=True, hit_token_limit=event["delta"].text("stop_reason") == "max_tokens"
                )
            case "ping" | "":
                return None
        return ReplyContent()

    def note_sent(self, event: JsonObject, content: ReplyContent) -> None:
        self._started = True
        self._ended |= content.ends_reply
        index = event.count("index")
        if index is not None:
            self._block_is_open = event.text("type") != "content_block_stop"
            # Any text that the guard adds goes into the open block. If none is open, it goes into the next
            # block.
            self._block_index = index if self._block_is_open else index + 1

    def make_ending(self, text: str, tokens: int) -> list[StreamEvent]:
        events: list[StreamEvent] = []
        if not self._started:
            message: Json = self.make_reply(JsonObject(), text="", tokens=0) | {
                "content": [],
                "stop_reason": None,
            }
            events.append({"type": "message_start", "message": message})
        if not self._ended:
            # Make up the event that `replace_limit_event` turns into a normal ending. Include `usage`, or the
            # client's SDK crashes.
            events += self.replace_limit_event(
                JsonObject({"type": "message_delta", "usage": {"output_tokens": tokens}}), text
            )
        return [*events, {"type": "message_stop"}]

    def replace_limit_event(self, event: JsonObject, text: str) -> list[StreamEvent]:
        self._ended = True
        index = self._block_index
        events: list[StreamEvent] = []
        if not self._block_is_open:
            block = {"type": "text", "text": ""}
            events.append({"type": "content_block_start", "index": index, "content_block": block})
        return [
            *events,
            {"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": text}},
            {"type": "content_block_stop", "index": index},
            event.raw | {"delta": event["delta"].raw | _NORMAL_ENDING},
        ]

    def read_unstreamed_reply(self, reply: JsonObject) -> ReplyContent:
        content = join_contents(map(_read_block, reply.objects("content")))
        return content._replace(hit_token_limit=reply.text("stop_reason") == "max_tokens")

    def make_reply(self, reply: JsonObject, text: str, tokens: int) -> Json:
        defaults = {
            "id": f"msg_{secrets.token_hex(12)}",
            "type": "message",
            "role": "assistant",
            "model": self.request.text("model"),
            "usage": {"input_tokens": self.estimate_input_tokens(tokens), "output_tokens": tokens},
        }
        return defaults | reply.raw | _NORMAL_ENDING | {"content": [{"type": "text", "text": text}]}

    def make_error(self, message: str) -> Json:
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def _read_block(block: JsonObject) -> ReplyContent:
    arguments = json.dumps(block["input"].raw, ensure_ascii=False) if block["input"] else ""
    return ReplyContent(block.text("text"), block.text("thinking"), arguments)
