"""This module reads and edits the requests and replies of OpenAI's Responses API.

The last event of a stream repeats the whole reply. So everything that the client has received is kept, in
case the guard has to write that event itself.
"""

import io
import re
import secrets
import time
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

_ENDS = ("response.completed", "response.incomplete", "response.failed", "error")
_FINISHED = {"status": "completed", "incomplete_details": None, "error": None}
_LOWEST_LIMIT = 16
"""The API refuses a lower limit."""


class Responses(ModelApi):
    path_pattern = re.compile(r"/responses$")
    server_keeps_history = True

    def __init__(self, request: JsonObject, path: str, size: int) -> None:
        super().__init__(request, path, size)
        self.continues = request.text("previous_response_id")
        """The id of the earlier reply that this request continues, if any."""
        self._response = JsonObject()
        self._sequence = -1
        """The sequence number of the last event that the client received."""
        self._items: list[Json] = []
        """The finished output items that the client has received."""
        self._message: Json = {}
        """The message that is open, with its finished parts."""
        self._text: io.BytesIO | None = None
        """The text of that message's open part."""
        self._item_had_deltas = self._has_tool_call = self._in_non_message_item = self._ended = False

    def read_thinking_budget(self, default_budget: int) -> int | None:
        reasoning = self.request["reasoning"]
        if not reasoning:
            return None
        if reasoning.text("effort") == "none":
            return 0
        return default_budget

    def cap(self, tokens: int) -> bool:
        return lower_limit(self.request, "max_output_tokens", max(tokens, _LOWEST_LIMIT))

    def read_history(self) -> Iterator[UserMessage | CallItem | ResultItem]:
        if text := self.request.text("input"):
            yield UserMessage(text)
        for item in self.request.objects("input"):
            if item.text("role") == "user":
                yield UserMessage(item.raw.get("content"))
            elif item.text("type").endswith("_call"):
                yield _read_call(item)
            elif item.text("type").endswith("_call_output"):
                yield ResultItem(item.text("call_id"), item.raw.get("output"))

    def read_event(self, event: JsonObject) -> ReplyContent | None:
        kind = event.text("type")
        if kind in ("", "keepalive"):
            return None
        if kind.endswith(".delta"):
            return self._read_delta(kind, event.text("delta"))
        if kind in _ENDS:
            return self._read_end(event["response"])
        content = ReplyContent()
        if kind.startswith("response.output_item."):
            item, done = event["item"], kind.endswith(".done")
            self._has_tool_call |= "call_id" in item.raw
            self._in_non_message_item = not done and item.text("type") != "message"
            if done and not self._item_had_deltas:
                # Read the item itself, because some servers send an item whole, with no deltas.
                content = _read_item(item)
            self._item_had_deltas = False
        # Hold the event back from the client if a cut could leave a tool call or another item half sent.
        return content._replace(must_be_held=self._has_tool_call or self._in_non_message_item)

    def _read_delta(self, kind: str, delta: str) -> ReplyContent:
        self._item_had_deltas = True
        hold = self._has_tool_call or self._in_non_message_item
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            return ReplyContent(delta, must_be_held=hold)
        if "reasoning" in kind:
            return ReplyContent(thought=delta, must_be_held=hold)
        if "audio" in kind:
            return ReplyContent(must_be_held=hold)
        return ReplyContent(arguments=delta, must_be_held=hold)

    def _read_end(self, response: JsonObject) -> ReplyContent:
        """Return the content of the stream's last event.

        That event repeats the whole reply. Its text is read only if no earlier event carried any of the
        reply.
        """
        self._note_calls(response)
        content = ReplyContent()
        if not (self._items or self._has_tool_call or self._item_had_deltas):
            content = self.read_unstreamed_reply(response)
        return content._replace(ends_reply=True, hit_token_limit=_is_limited(response))

    def note_sent(self, event: JsonObject, content: ReplyContent) -> None:
        number = event.raw.get("sequence_number")
        self._sequence = number if type(number) is int else self._sequence + 1
        match event.text("type"):
            case "response.output_text.delta" if self._text:
                self._text.write(content.text.encode(errors="replace"))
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
        self._ended |= content.ends_reply
        if "response" in event.raw:
            self._response = event["response"]

    def make_ending(self, text: str, tokens: int) -> list[StreamEvent]:
        if self._ended:
            return []
        response = self._make_response() | self._response.raw
        start: list[Json] = []
        if not self._response:
            start.append({"type": "response.created", "response": response})
        return self._make_closing_events(start, response | {"usage": self._make_usage(tokens)}, text)

    def replace_limit_event(self, event: JsonObject, text: str) -> list[StreamEvent]:
        return self._make_closing_events(events=[], response=event["response"].raw, text=text)

    def read_unstreamed_reply(self, reply: JsonObject) -> ReplyContent:
        self._note_calls(reply)
        return join_contents(map(_read_item, reply.objects("output")))._replace(
            hit_token_limit=_is_limited(reply)
        )

    def make_reply(self, reply: JsonObject, text: str, tokens: int) -> Json:
        message = _make_message() | {"status": "completed", "content": [_make_text_part(text)]}
        kept = {key: value for key, value in reply.raw.items() if key != "output_text"}
        return (
            self._make_response()
            | {"usage": self._make_usage(tokens)}
            | kept
            | _FINISHED
            | {"output": [message]}
        )

    def _note_calls(self, response: JsonObject) -> None:
        """Set `stored_reply` if the response has tool calls and the server keeps it for a later request."""
        calls = tuple(_read_call(item) for item in response.objects("output") if item.text("call_id"))
        if calls and response.raw.get("store") is not False:
            self.stored_reply = response.text("id"), calls

    def _make_closing_events(self, events: list[Json], response: Json, text: str) -> list[StreamEvent]:
        """Return `events`, followed by those that add `text` to the reply and finish it."""
        message, item = self._message or _make_message(), {"output_index": len(self._items)}
        position = item | {"item_id": message.get("id"), "content_index": len(message["content"])}
        if not self._message:
            events.append({"type": "response.output_item.added", **item, "item": message})
        if not self._text:
            events.append({"type": "response.content_part.added", **position, "part": _make_text_part("")})
        whole_text = text
        if self._text:
            whole_text = self._text.getvalue().decode() + text
        message = message | {
            "status": "completed",
            "content": [*message["content"], _make_text_part(whole_text)],
        }
        events += [
            {"type": "response.output_text.delta", **position, "delta": text, "logprobs": []},
            {"type": "response.output_text.done", **position, "text": whole_text, "logprobs": []},
            {"type": "response.content_part.done", **position, "part": _make_text_part(whole_text)},
            {"type": "response.output_item.done", **item, "item": message},
            {
                "type": "response.completed",
                "response": response | _FINISHED | {"output": [*self._items, message]},
            },
        ]
        self._ended = True
        return [event | {"sequence_number": n} for n, event in enumerate(events, self._sequence + 1)]

    def _make_response(self) -> Json:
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

    def _make_usage(self, tokens: int) -> Json:
        input_tokens = self.estimate_input_tokens(tokens)
        return {
            "input_tokens": input_tokens,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": input_tokens + tokens,
        }


def _read_call(item: JsonObject) -> CallItem:
    arguments = item.first_text("arguments", "input") or item["action"].raw
    return CallItem(item.text("call_id"), item.first_text("name", "type"), arguments)


def _is_limited(response: JsonObject) -> bool:
    return response["incomplete_details"].text("reason") in ("max_output_tokens", "max_tokens")


def _read_item(item: JsonObject) -> ReplyContent:
    text = "".join(
        part.first_text("text", "refusal") for part in (*item.objects("summary"), *item.objects("content"))
    )
    if item.text("type") == "message":
        return ReplyContent(text)
    return ReplyContent(thought=text, arguments=item.first_text("arguments", "input"))


def _make_message() -> Json:
    name = f"msg_{secrets.token_hex(12)}"
    return {"id": name, "type": "message", "role": "assistant", "status": "in_progress", "content": []}


def _make_text_part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}
