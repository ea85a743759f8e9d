"""Anthropic Messages."""

import json
import re
import secrets
from collections.abc import Iterator

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.model_apis.base import (
    CallItem,
    Event,
    Json,
    ModelApi,
    ReplyContent,
    ResultItem,
    UserMessage,
    joined,
    lower,
)

_ENDED = {"stop_reason": "end_turn", "stop_sequence": None}


class AnthropicMessages(ModelApi):
    path = re.compile(r"(^|/v1)/messages$")
    idle = b'event: ping\ndata: {"type": "ping"}\n\n'

    def __init__(self, request: JsonObject, path: str, size: int) -> None:
        super().__init__(request, path, size)
        self._started = self._open = self._ended = False
        self._index = 0
        self._in_text, self._calling = True, False

    def thinking(self, unnamed: int) -> int | None:
        thinking = self.request["thinking"]
        if not thinking.text("type"):
            return None
        return 0 if thinking.text("type") == "disabled" else thinking.count("budget_tokens") or unnamed

    def cap(self, tokens: int) -> bool:
        return lower(self.request, "max_tokens", tokens)

    def history(self) -> Iterator[UserMessage | CallItem | ResultItem]:
        for message in self.request.each("messages"):
            blocks = message.each("content")
            # Agents put their own reminders beside a tool's result.
            if message.text("role") == "user" and all(b.text("type") != "tool_result" for b in blocks):
                yield UserMessage(message.raw.get("content"))
            for block in blocks:
                if block.text("type") == "tool_use":
                    yield CallItem(block.text("id"), block.text("name"), block.raw.get("input"))
                elif block.text("type") == "tool_result":
                    yield ResultItem(block.text("tool_use_id"), block.raw.get("content"))

    def read(self, event: JsonObject) -> ReplyContent | None:
        match event.text("type"):
            case "content_block_delta":
                delta, hold = event["delta"], self._calling or not self._in_text
                return ReplyContent(
                    delta.text("text"), delta.text("thinking"), delta.text("partial_json"), hold
                )
            case "content_block_start":
                # Thinking that lacks its signature, or a call that lacks its result, spoils every later request.
                block = event["content_block"]
                self._in_text = block.text("type") == "text"
                self._calling |= block.text("type") == "tool_use"
                return _block(block)._replace(hold=self._calling or not self._in_text)
            case "content_block_stop":
                return ReplyContent(hold=self._calling)
            case "message_delta":
                return ReplyContent(ends=True, limited=event["delta"].text("stop_reason") == "max_tokens")
            case "ping" | "":
                return None
        return ReplyContent()

    def sent(self, event: JsonObject, reading: ReplyContent) -> None:
        self._started = True
        self._ended |= reading.ends
        if (index := event.count("index")) is not None:
            self._open = event.text("type") != "content_block_stop"
            self._index = index + (not self._open)

    def ending(self, text: str, tokens: int) -> list[Event]:
        start: Json = self.whole(JsonObject(), "", 0) | {"content": [], "stop_reason": None}
        events: list[Event] = [] if self._started else [{"type": "message_start", "message": start}]
        if not self._ended:
            # Without `usage`, the SDK crashes.
            events += self.amended(
                JsonObject({"type": "message_delta", "usage": {"output_tokens": tokens}}), text
            )
        return [*events, {"type": "message_stop"}]

    def amended(self, event: JsonObject, text: str) -> list[Event]:
        at = {"index": self._index}
        start = {"type": "content_block_start", **at, "content_block": {"type": "text", "text": ""}}
        self._ended = True
        return [
            *([] if self._open else [start]),
            {"type": "content_block_delta", **at, "delta": {"type": "text_delta", "text": text}},
            {"type": "content_block_stop", **at},
            event.raw | {"delta": event["delta"].raw | _ENDED},
        ]

    def read_whole(self, reply: JsonObject) -> ReplyContent:
        content = joined(map(_block, reply.each("content")))
        return content._replace(limited=reply.text("stop_reason") == "max_tokens")

    def whole(self, reply: JsonObject, text: str, tokens: int) -> Json:
        made = {
            "id": f"msg_{secrets.token_hex(12)}",
            "type": "message",
            "role": "assistant",
            "model": self.request.text("model"),
            "usage": {"input_tokens": self.input_tokens(tokens), "output_tokens": tokens},
        }
        return made | reply.raw | _ENDED | {"content": [{"type": "text", "text": text}]}

    def error(self, message: str) -> Json:
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def _block(block: JsonObject) -> ReplyContent:
    arguments = json.dumps(block["input"].raw, ensure_ascii=False) if block["input"] else ""
    return ReplyContent(block.text("text"), block.text("thinking"), arguments)
