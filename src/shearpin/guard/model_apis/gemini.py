"""This module reads and edits the requests and replies of Gemini's `generateContent`.

A request may spell its keys in camelCase or in snake_case.
"""

import json
import re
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

_MAX_CHOICES = 8


class Gemini(ModelApi):
    path_pattern = re.compile(r":(streamG|g)enerateContent$")
    # Send a blank line, because Gemini's SDK treats the usual comment line as an error.
    keep_alive = b"\n"

    def __init__(self, request: JsonObject, path: str, size: int) -> None:
        super().__init__(request, path, size)
        self.streams = ":stream" in path
        self._config = _get_table(request, "generationConfig")
        self.choices = min(self._config.count(_find_key(self._config, "candidateCount")) or 1, _MAX_CHOICES)
        self._last_event = JsonObject()
        self._has_tool_call = self._ended = False

    def read_thinking_budget(self, default_budget: int) -> int | None:
        config = _get_table(self._config, "thinkingConfig")
        budget = config.count(_find_key(config, "thinkingBudget"))
        if budget is not None:
            return budget
        if config:
            return default_budget
        return None

    def cap(self, tokens: int) -> bool:
        self.request.raw[_find_key(self.request, "generationConfig")] = self._config.raw
        return lower_limit(self._config, _find_key(self._config, "maxOutputTokens"), tokens)

    def read_history(self) -> Iterator[UserMessage | CallItem | ResultItem]:
        for content in self.request.objects("contents"):
            parts = content.objects("parts")
            if content.text("role") != "model" and not any(
                _get_table(part, "functionResponse") for part in parts
            ):
                yield UserMessage(content.raw.get("parts"))
            for part in parts:
                if call := _get_table(part, "functionCall"):
                    # Use the function's name as the id that pairs a call with its result.
                    yield CallItem(call.text("name"), call.text("name"), call.raw.get("args"))
                elif result := _get_table(part, "functionResponse"):
                    yield ResultItem(result.text("name"), result.raw.get("response"))

    def read_event(self, event: JsonObject) -> ReplyContent | None:
        if not event:
            return None
        parts, reasons = [], []
        for candidate in event.objects("candidates"):
            reasons.append(candidate.text("finishReason"))
            for part in candidate["content"].objects("parts"):
                if call := part["functionCall"]:
                    self._has_tool_call = True
                    parts.append(ReplyContent(arguments=json.dumps(call.raw, ensure_ascii=False)))
                elif part.flag("thought"):
                    parts.append(ReplyContent(thought=part.text("text")))
                elif candidate.raw.get("index"):
                    # Report the text of later candidates as `arguments`, which count toward the
                    # cap but are not checked for degeneration. The detector would otherwise see
                    # several replies mixed together.
                    parts.append(ReplyContent(arguments=part.text("text")))
                else:
                    parts.append(ReplyContent(part.text("text")))
        text, thought, arguments, *_ = join_contents(parts)
        ends = any(reasons)
        return ReplyContent(
            text,
            thought,
            arguments,
            # Hold the events back from a tool call until the reply's end, since a truncated call is harmful.
            must_be_held=self._has_tool_call and not ends,
            ends_reply=ends,
            hit_token_limit="MAX_TOKENS" in reasons,
        )

    def note_sent(self, event: JsonObject, content: ReplyContent) -> None:
        self._last_event = event
        self._ended |= content.ends_reply and self.choices == 1

    def make_ending(self, text: str, tokens: int) -> list[StreamEvent]:
        if self._ended:
            return []
        return [self.make_reply(self._last_event, text, tokens)]

    def replace_limit_event(self, event: JsonObject, text: str) -> list[StreamEvent]:
        self._ended = True
        return [self.make_reply(event, self.read_unstreamed_reply(event).text + text, tokens=0)]

    def read_unstreamed_reply(self, reply: JsonObject) -> ReplyContent:
        return self.read_event(reply) or ReplyContent()

    def make_reply(self, reply: JsonObject, text: str, tokens: int) -> Json:
        content = {"role": "model", "parts": [{"text": text}]}
        input_tokens = self.estimate_input_tokens(tokens)
        usage = {
            "promptTokenCount": input_tokens,
            "candidatesTokenCount": tokens,
            "totalTokenCount": input_tokens + tokens,
        }
        candidates = [{"index": n, "content": content, "finishReason": "STOP"} for n in range(self.choices)]
        return reply.raw | {"candidates": candidates, "usageMetadata": usage | reply["usageMetadata"].raw}

    def make_error(self, message: str) -> Json:
        return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}


def _find_key(table: JsonObject, name: str) -> str:
    """Return the spelling of a camelCase key that the table uses."""
    snake = re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), name)
    return snake if snake in table.raw else name


def _get_table(table: JsonObject, name: str) -> JsonObject:
    return table[_find_key(table, name)]
