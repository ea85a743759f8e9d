"""This module reads and edits the requests and replies of OpenAI's Chat Completions API.

Most other providers and local servers offer this API too.
"""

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

_LIMIT_KEYS = ("max_completion_tokens", "max_tokens")
_MAX_CHOICES = 128


class ChatCompletions(ModelApi):
    path_pattern = re.compile(r"/chat/completions$")

    def __init__(self, request: JsonObject, path: str, size: int) -> None:
        super().__init__(request, path, size)
        self.choices = min(request.count("n") or 1, _MAX_CHOICES)
        """The number of choices, which are alternative replies, that the request asks for."""
        self._open_choices = set(range(self.choices))
        """The indexes of the choices whose end the client has not received."""
        self._calling_choices: set[int] = set()
        """The indexes of the choices that are in the middle of a tool call."""
        self._header: Json = {}
        """The id, time and model of the stream's first chunk, which the guard's own chunks repeat."""

    def read_thinking_budget(self, default_budget: int) -> int | None:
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
        if level or True in switches:
            return default_budget
        return None

    def cap(self, tokens: int) -> bool:
        # Use the key that the client chose. Reasoning models refuse the older `max_tokens`, and some servers
        # know only that key.
        keys = [key for key in _LIMIT_KEYS if self.request.raw.get(key) is not None] or [_LIMIT_KEYS[0]]
        lowered = [key for key in keys if lower_limit(self.request, key, tokens)]
        return bool(lowered)

    def read_history(self) -> Iterator[UserMessage | CallItem | ResultItem]:
        for message in self.request.objects("messages"):
            if message.text("role") == "user":
                yield UserMessage(message.raw.get("content"))
            elif message.text("role") in ("tool", "function"):
                yield ResultItem(message.text("tool_call_id"), message.raw.get("content"))
            for call_id, function in _list_calls(message):
                yield CallItem(call_id, function.text("name"), function.first_text("arguments", "input"))

    def read_event(self, event: JsonObject) -> ReplyContent | None:
        if not event:
            return None
        choices = event.objects("choices")
        ends_reply = hit_token_limit = False
        for choice in choices:
            if _list_calls(choice["delta"]):
                self._calling_choices.add(_get_index(choice))
            if reason := choice.text("finish_reason"):
                self._calling_choices.discard(_get_index(choice))
                # The reply ends here if no other choice is still open.
                ends_reply = self._open_choices <= {_get_index(choice)}
                hit_token_limit = hit_token_limit or reason == "length"
        text, thought, arguments, *_ = _read_choices(choices, "delta")
        return ReplyContent(
            text,
            thought,
            arguments,
            must_be_held=bool(self._calling_choices),
            ends_reply=ends_reply,
            hit_token_limit=hit_token_limit,
        )

    def note_sent(self, event: JsonObject, content: ReplyContent) -> None:
        if not self._header and event.objects("choices"):
            self._header = {key: event.raw[key] for key in ("id", "created", "model") if key in event.raw}
        self._open_choices -= {
            _get_index(choice) for choice in event.objects("choices") if choice.text("finish_reason")
        }

    def make_ending(self, text: str, tokens: int) -> list[StreamEvent]:
        header = self._make_header("chat.completion.chunk") | self._header
        events: list[StreamEvent] = []
        for index in sorted(self._open_choices):
            with_text = {"index": index, "delta": self._make_delta(text), "finish_reason": None}
            finished = {"index": index, "delta": {}, "finish_reason": "stop"}
            events += [header | {"choices": [with_text]}, header | {"choices": [finished]}]
        if self.request["stream_options"].flag("include_usage"):
            events.append(header | {"choices": [], "usage": self._make_usage(tokens)})
        return [*events, "[DONE]"]

    def replace_limit_event(self, event: JsonObject, text: str) -> list[StreamEvent]:
        for choice in event.objects("choices"):
            if choice.text("finish_reason") == "length":
                delta = self._make_delta(choice["delta"].text("content") + text)
                choice.raw.update(delta=delta, finish_reason="stop")
        self.note_sent(event, ReplyContent())
        return [event.raw]

    def read_unstreamed_reply(self, reply: JsonObject) -> ReplyContent:
        choices = reply.objects("choices")
        hit_token_limit = any(choice.text("finish_reason") == "length" for choice in choices)
        return _read_choices(choices, "message")._replace(hit_token_limit=hit_token_limit)

    def make_reply(self, reply: JsonObject, text: str, tokens: int) -> Json:
        message = {"role": "assistant", "content": text}
        choices = [{"index": n, "message": message, "finish_reason": "stop"} for n in range(self.choices)]
        return (
            self._make_header("chat.completion")
            | {"usage": self._make_usage(tokens)}
            | reply.raw
            | {"choices": choices}
        )

    def _make_delta(self, text: str) -> Json:
        """Return a delta with this text. The first delta of a stream also names the role."""
        if self._header:
            return {"content": text}
        return {"role": "assistant", "content": text}

    def _make_header(self, kind: str) -> Json:
        name, model = f"chatcmpl-{secrets.token_hex(12)}", self.request.text("model")
        return {"id": name, "object": kind, "created": int(time.time()), "model": model}

    def _make_usage(self, output_tokens: int) -> Json:
        input_tokens = self.estimate_input_tokens(output_tokens)
        return {
            "prompt_tokens": input_tokens,
            "completion_tokens": output_tokens,
            "total_tokens": input_tokens + output_tokens,
        }


def _get_index(choice: JsonObject) -> int:
    return choice.count("index") or 0


def _list_calls(message: JsonObject) -> list[tuple[str, JsonObject]]:
    """Return the id and the function of each tool call. The older `function_call` form has no id."""
    if "tool_calls" not in message.raw and "function_call" not in message.raw:
        return []
    calls = [(call.text("id"), call["function"] or call["custom"]) for call in message.objects("tool_calls")]
    if not calls and message["function_call"]:
        return [("", message["function_call"])]
    return calls


def _read_choices(choices: list[JsonObject], key: str) -> ReplyContent:
    parts = []
    for choice in choices:
        message = choice[key]
        text = message.text("content") or message.text("refusal")
        arguments = "".join(function.first_text("arguments", "input") for _, function in _list_calls(message))
        # Report the text of later choices as `arguments`, which count toward the cap but are not checked for
        # degeneration. The detector would otherwise see several replies mixed together.
        if choice.raw.get("index"):
            text, arguments = "", arguments + text
        parts.append(
            ReplyContent(text, message.text("reasoning_content") or message.text("reasoning"), arguments)
        )
    if len(parts) == 1:
        return parts[0]
    return join_contents(parts)
