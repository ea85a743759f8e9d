"""OpenAI Chat Completions, which most other providers and local servers speak too."""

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

_LIMITS = ("max_completion_tokens", "max_tokens")
_MOST_CHOICES = 128


class ChatCompletions(ModelApi):
    path = re.compile(r"/chat/completions$")

    def __init__(self, request: JsonObject, path: str, size: int) -> None:
        super().__init__(request, path, size)
        self.choices = min(request.count("n") or 1, _MOST_CHOICES)
        self._open = set(range(self.choices))
        self._calling: set[int] = set()
        self._head: Json = {}

    def thinking(self, unnamed: int) -> int | None:
        # `reasoning` is OpenRouter's key, `thinking` Anthropic's and DeepSeek's, and `enable_thinking` Qwen's.
        request = self.request
        reasoning, thinking = request["reasoning"], request["thinking"]
        if budget := reasoning.count("max_tokens") or thinking.count("budget_tokens"):
            return budget
        level = request.text("reasoning_effort") or reasoning.text("effort") or thinking.text("type")
        switches = (
            reasoning.raw.get("enabled"),
            request.raw.get("enable_thinking"),
            request["chat_template_kwargs"].raw.get("enable_thinking"),
        )
        if level in ("none", "disabled") or False in switches:
            return 0
        return unnamed if level or True in switches else None

    def cap(self, tokens: int) -> bool:
        # Reasoning models refuse the older key, and some servers know no other; keep to the client's choice.
        keys = [key for key in _LIMITS if self.request.raw.get(key) is not None] or [_LIMITS[0]]
        lowered = [key for key in keys if lower(self.request, key, tokens)]
        return bool(lowered)

    def history(self) -> Iterator[UserMessage | CallItem | ResultItem]:
        for message in self.request.each("messages"):
            if message.text("role") == "user":
                yield UserMessage(message.raw.get("content"))
            elif message.text("role") in ("tool", "function"):
                yield ResultItem(message.text("tool_call_id"), message.raw.get("content"))
            for call_id, function in _calls(message):
                yield CallItem(call_id, function.text("name"), function.first("arguments", "input"))

    def read(self, event: JsonObject) -> ReplyContent | None:
        if not event:
            return None
        choices, ends, limited = event.each("choices"), False, False
        for choice in choices:
            if _calls(choice["delta"]):
                self._calling.add(_index(choice))
            if reason := choice.text("finish_reason"):
                self._calling.discard(_index(choice))
                ends, limited = self._open <= {_index(choice)}, limited or reason == "length"
        text, thought, arguments, *_ = _content(choices, "delta")
        return ReplyContent(text, thought, arguments, bool(self._calling), ends, limited)

    def sent(self, event: JsonObject, reading: ReplyContent) -> None:
        if not self._head and event.each("choices"):
            self._head = {key: event.raw[key] for key in ("id", "created", "model") if key in event.raw}
        self._open -= {_index(choice) for choice in event.each("choices") if choice.text("finish_reason")}

    def ending(self, text: str, tokens: int) -> list[Event]:
        head = self._new("chat.completion.chunk") | self._head
        role = {} if self._head else {"role": "assistant"}
        events: list[Event] = []
        for index in sorted(self._open):
            said = {"index": index, "delta": role | {"content": text}, "finish_reason": None}
            ended = {"index": index, "delta": {}, "finish_reason": "stop"}
            events += [head | {"choices": [said]}, head | {"choices": [ended]}]
        if self.request["stream_options"].flag("include_usage"):
            events.append(head | {"choices": [], "usage": self._usage(tokens)})
        return [*events, "[DONE]"]

    def amended(self, event: JsonObject, text: str) -> list[Event]:
        for choice in event.each("choices"):
            if choice.text("finish_reason") == "length":
                role = {} if self._head else {"role": "assistant"}
                delta = role | {"content": choice["delta"].text("content") + text}
                choice.raw.update(delta=delta, finish_reason="stop")
        self.sent(event, ReplyContent())
        return [event.raw]

    def read_whole(self, reply: JsonObject) -> ReplyContent:
        choices = reply.each("choices")
        limited = any(choice.text("finish_reason") == "length" for choice in choices)
        return _content(choices, "message")._replace(limited=limited)

    def whole(self, reply: JsonObject, text: str, tokens: int) -> Json:
        message = {"role": "assistant", "content": text}
        choices = [{"index": n, "message": message, "finish_reason": "stop"} for n in range(self.choices)]
        return (
            self._new("chat.completion") | {"usage": self._usage(tokens)} | reply.raw | {"choices": choices}
        )

    def _new(self, kind: str) -> Json:
        name, model = f"chatcmpl-{secrets.token_hex(12)}", self.request.text("model")
        return {"id": name, "object": kind, "created": int(time.time()), "model": model}

    def _usage(self, tokens: int) -> Json:
        read = self.input_tokens(tokens)
        return {"prompt_tokens": read, "completion_tokens": tokens, "total_tokens": read + tokens}


def _index(choice: JsonObject) -> int:
    return choice.count("index") or 0


def _calls(message: JsonObject) -> list[tuple[str, JsonObject]]:
    if "tool_calls" not in message.raw and "function_call" not in message.raw:
        return []
    calls = [(call.text("id"), call["function"] or call["custom"]) for call in message.each("tool_calls")]
    return calls or ([("", message["function_call"])] if message["function_call"] else [])


def _content(choices: list[JsonObject], key: str) -> ReplyContent:
    parts = []
    for choice in choices:
        message = choice[key]
        text = message.text("content") or message.text("refusal")
        arguments = "".join(function.first("arguments", "input") for _, function in _calls(message))
        # Only the first choice is read as text, or the detector would see several mixed together.
        text, arguments = ("", arguments + text) if choice.raw.get("index") else (text, arguments)
        parts.append(
            ReplyContent(text, message.text("reasoning_content") or message.text("reasoning"), arguments)
        )
    return parts[0] if len(parts) == 1 else joined(parts)
