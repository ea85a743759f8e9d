"""OpenAI Responses. Its last event repeats the whole reply, so what the client has is kept until then."""

import io
import re
import secrets
import time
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

_ENDS = ("response.completed", "response.incomplete", "response.failed", "error")
_FINISHED = {"status": "completed", "incomplete_details": None, "error": None}
_LEAST = 16
"""The API refuses a lower limit."""


class Responses(ModelApi):
    path = re.compile(r"/responses$")
    server_keeps_history = True

    def __init__(self, request: JsonObject, path: str, size: int) -> None:
        super().__init__(request, path, size)
        self.continues = request.text("previous_response_id")
        self._response = JsonObject()
        self._sequence = -1
        self._items: list[Json] = []
        self._message: Json = {}
        """The one that is open, with its finished parts."""
        self._text: io.BytesIO | None = None
        """Of its open part."""
        self._streamed = self._calling = self._aside = self._ended = False

    def thinking(self, unnamed: int) -> int | None:
        reasoning = self.request["reasoning"]
        if not reasoning:
            return None
        return 0 if reasoning.text("effort") == "none" else unnamed

    def cap(self, tokens: int) -> bool:
        return lower(self.request, "max_output_tokens", max(tokens, _LEAST))

    def history(self) -> Iterator[UserMessage | CallItem | ResultItem]:
        if text := self.request.text("input"):
            yield UserMessage(text)
        for item in self.request.each("input"):
            if item.text("role") == "user":
                yield UserMessage(item.raw.get("content"))
            elif item.text("type").endswith("_call"):
                yield _called(item)
            elif item.text("type").endswith("_call_output"):
                yield ResultItem(item.text("call_id"), item.raw.get("output"))

    def read(self, event: JsonObject) -> ReplyContent | None:
        kind, content = event.text("type"), ReplyContent()
        if kind.endswith(".delta"):
            self._streamed, delta, hold = True, event.text("delta"), self._calling or self._aside
            if kind in ("response.output_text.delta", "response.refusal.delta"):
                return ReplyContent(delta, "", "", hold)
            if "reasoning" in kind:
                return ReplyContent(thought=delta, hold=hold)
            return ReplyContent(arguments="" if "audio" in kind else delta, hold=hold)
        if kind in _ENDS:
            response = event["response"]
            self._note_calls(response)
            whole = (
                ReplyContent()
                if self._items or self._calling or self._streamed
                else self.read_whole(response)
            )
            return whole._replace(ends=True, limited=_is_limited(response))
        if kind.startswith("response.output_item."):
            item, done = event["item"], kind.endswith(".done")
            self._calling |= "call_id" in item.raw
            self._aside = not done and item.text("type") != "message"
            # Some servers send an item whole, with no deltas.
            content = _item(item) if done and not self._streamed else content
            self._streamed = False
        return content._replace(hold=self._calling or self._aside) if kind not in ("", "keepalive") else None

    def sent(self, event: JsonObject, reading: ReplyContent) -> None:
        number = event.raw.get("sequence_number")
        self._sequence = number if type(number) is int else self._sequence + 1
        match event.text("type"):
            case "response.output_text.delta" if self._text:
                self._text.write(reading.text.encode(errors="replace"))
            case "response.output_item.added":
                self._message = event["item"].raw | {"content": []}
            case "response.content_part.added" if event["part"].text("type") == "output_text":
                self._text = io.BytesIO()
            case "response.content_part.done" if self._message:
                self._message["content"].append(event["part"].raw)
                self._text = None
            case "response.output_item.done":
                self._items.append(event["item"].raw)
                self._message, self._text = {}, None
        self._ended |= reading.ends
        if "response" in event.raw:
            self._response = event["response"]

    def ending(self, text: str, tokens: int) -> list[Event]:
        if self._ended:
            return []
        response = self._new() | self._response.raw
        start = [] if self._response else [{"type": "response.created", "response": response}]
        return self._closing(start, response | {"usage": self._usage(tokens)}, text)

    def amended(self, event: JsonObject, text: str) -> list[Event]:
        return self._closing([], event["response"].raw, text)

    def read_whole(self, reply: JsonObject) -> ReplyContent:
        self._note_calls(reply)
        return joined(map(_item, reply.each("output")))._replace(limited=_is_limited(reply))

    def whole(self, reply: JsonObject, text: str, tokens: int) -> Json:
        message = _new_message() | {"status": "completed", "content": [_part(text)]}
        kept = {key: value for key, value in reply.raw.items() if key != "output_text"}
        return self._new() | {"usage": self._usage(tokens)} | kept | _FINISHED | {"output": [message]}

    def _note_calls(self, response: JsonObject) -> None:
        calls = tuple(_called(item) for item in response.each("output") if item.text("call_id"))
        if calls and response.raw.get("store") is not False:
            self.stored_reply = response.text("id"), calls

    def _closing(self, events: list[Json], response: Json, text: str) -> list[Event]:
        message, item = self._message or _new_message(), {"output_index": len(self._items)}
        at = item | {"item_id": message.get("id"), "content_index": len(message["content"])}
        if not self._message:
            events.append({"type": "response.output_item.added", **item, "item": message})
        if not self._text:
            events.append({"type": "response.content_part.added", **at, "part": _part("")})
        whole = (self._text.getvalue().decode() if self._text else "") + text
        message = message | {"status": "completed", "content": [*message["content"], _part(whole)]}
        events += [
            {"type": "response.output_text.delta", **at, "delta": text, "logprobs": []},
            {"type": "response.output_text.done", **at, "text": whole, "logprobs": []},
            {"type": "response.content_part.done", **at, "part": _part(whole)},
            {"type": "response.output_item.done", **item, "item": message},
            {
                "type": "response.completed",
                "response": response | _FINISHED | {"output": [*self._items, message]},
            },
        ]
        self._ended = True
        return [event | {"sequence_number": n} for n, event in enumerate(events, self._sequence + 1)]

    def _new(self) -> Json:
        return {
            "id": f"resp_{secrets.token_hex(12)}",
            "object": "response",
            "created_at": int(time.time()),
            "model": self.request.text("model"),
            "status": "in_progress",
            "output": [],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }

    def _usage(self, tokens: int) -> Json:
        read = self.input_tokens(tokens)
        return {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + tokens,
        }


def _called(item: JsonObject) -> CallItem:
    arguments = item.first("arguments", "input") or item["action"].raw
    return CallItem(item.text("call_id"), item.first("name", "type"), arguments)


def _is_limited(response: JsonObject) -> bool:
    return response["incomplete_details"].text("reason") in ("max_output_tokens", "max_tokens")


def _item(item: JsonObject) -> ReplyContent:
    text = "".join(part.first("text", "refusal") for part in (*item.each("summary"), *item.each("content")))
    if item.text("type") == "message":
        return ReplyContent(text)
    return ReplyContent(thought=text, arguments=item.first("arguments", "input"))


def _new_message() -> Json:
    name = f"msg_{secrets.token_hex(12)}"
    return {"id": name, "type": "message", "role": "assistant", "status": "in_progress", "content": []}


def _part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}
