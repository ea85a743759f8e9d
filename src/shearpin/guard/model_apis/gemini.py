"""Gemini's `generateContent`. A request may spell its keys in either case."""

import json
import re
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

_MOST_CHOICES = 8


class Gemini(ModelApi):
    path = re.compile(r":(streamG|g)enerateContent$")
    # The SDK takes a comment for an error.
    idle = b"\n"

    def __init__(self, request: JsonObject, path: str, size: int) -> None:
        super().__init__(request, path, size)
        self.streams = ":stream" in path
        self._config = _table(request, "generationConfig")
        self.choices = min(self._config.count(_key(self._config, "candidateCount")) or 1, _MOST_CHOICES)
        self._last = JsonObject()
        self._calling = self._ended = False

    def thinking(self, unnamed: int) -> int | None:
        config = _table(self._config, "thinkingConfig")
        budget = config.count(_key(config, "thinkingBudget"))
        if budget is not None:
            return budget
        return unnamed if config else None

    def cap(self, tokens: int) -> bool:
        self.request.raw[_key(self.request, "generationConfig")] = self._config.raw
        return lower(self._config, _key(self._config, "maxOutputTokens"), tokens)

    def history(self) -> Iterator[UserMessage | CallItem | ResultItem]:
        for content in self.request.each("contents"):
            parts = content.each("parts")
            if content.text("role") != "model" and not any(
                _table(part, "functionResponse") for part in parts
            ):
                yield UserMessage(content.raw.get("parts"))
            for part in parts:
                if call := _table(part, "functionCall"):
                    yield CallItem(call.text("name"), call.text("name"), call.raw.get("args"))
                elif result := _table(part, "functionResponse"):
                    yield ResultItem(result.text("name"), result.raw.get("response"))

    def read(self, event: JsonObject) -> ReplyContent | None:
        if not event:
            return None
        parts, reasons = [], []
        for candidate in event.each("candidates"):
            reasons.append(candidate.text("finishReason"))
            for part in candidate["content"].each("parts"):
                if call := part["functionCall"]:
                    self._calling = True
                    parts.append(ReplyContent(arguments=json.dumps(call.raw, ensure_ascii=False)))
                elif part.flag("thought"):
                    parts.append(ReplyContent(thought=part.text("text")))
                elif candidate.raw.get("index"):
                    parts.append(ReplyContent(arguments=part.text("text")))
                else:
                    parts.append(ReplyContent(part.text("text")))
        text, thought, arguments, *_ = joined(parts)
        ends = any(reasons)
        return ReplyContent(
            text, thought, arguments, self._calling and not ends, ends, "MAX_TOKENS" in reasons
        )

    def sent(self, event: JsonObject, reading: ReplyContent) -> None:
        self._last = event
        self._ended |= reading.ends and self.choices == 1

    def ending(self, text: str, tokens: int) -> list[Event]:
        return [] if self._ended else [self.whole(self._last, text, tokens)]

    def amended(self, event: JsonObject, text: str) -> list[Event]:
        self._ended = True
        return [self.whole(event, self.read_whole(event).text + text, 0)]

    def read_whole(self, reply: JsonObject) -> ReplyContent:
        return self.read(reply) or ReplyContent()

    def whole(self, reply: JsonObject, text: str, tokens: int) -> Json:
        content, read = {"role": "model", "parts": [{"text": text}]}, self.input_tokens(tokens)
        usage = {"promptTokenCount": read, "candidatesTokenCount": tokens, "totalTokenCount": read + tokens}
        candidates = [{"index": n, "content": content, "finishReason": "STOP"} for n in range(self.choices)]
        return reply.raw | {"candidates": candidates, "usageMetadata": usage | reply["usageMetadata"].raw}

    def error(self, message: str) -> Json:
        return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}


def _key(table: JsonObject, name: str) -> str:
    snake = re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), name)
    return snake if snake in table.raw else name


def _table(table: JsonObject, name: str) -> JsonObject:
    return table[_key(table, name)]
