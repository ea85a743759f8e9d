"""Finding the events in a stream of bytes, and writing more of them."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.model_apis.base import Event

_BLANK_LINES = (b"\n\n", b"\n\r\n", b"\r\r")
_BLANK_LINE = re.compile(b"|".join(_BLANK_LINES))
_DATA = re.compile(rb"^(?:\xef\xbb\xbf)?data: ?(.*)", re.MULTILINE)
_TOKEN = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*("?)|[{}]', re.DOTALL)


# A delta's text, or what else differs from one delta to the next.
_VARYING = re.compile(
    rb'"(?:(?:content|text|delta)": ?"([^"\\]*(?:\\.[^"\\]*)*)"'
    rb'|obfuscation": ?"\w*"|(?:sequence_number|created|(?:candidates|total)TokenCount)": ?\d+)'
)
_SHORTEST_RUN = 4


class Frame(NamedTuple):
    """An event, as it was sent and as JSON."""

    raw: bytes
    event: JsonObject
    texts: tuple[str, str] | None = None
    """For a run of events that differ only in their text: all of that, and the part in `event`, the last."""

    def singly(self) -> Iterator["Frame"]:
        return _frames(self.raw)


class ServerSentEvents:
    """Server-sent events."""

    content_type = "text/event-stream"

    def __init__(self) -> None:
        self.rest = bytearray()
        """The start of an event whose end has not come."""

    def feed(self, data: bytes) -> Iterator[Frame]:
        seen = max(len(self.rest) - 2, 0)
        self.rest += data
        ends = (at + len(mark) for mark in _BLANK_LINES if (at := self.rest.rfind(mark, seen)) >= 0)
        block = bytes(self.rest[: max(ends, default=0)])
        del self.rest[: len(block)]
        return iter([run]) if (run := _run(block)) else _frames(block)

    def finish(self) -> Iterator[Frame]:
        """The last event may lack its blank line."""
        return iter([_frame(bytes(self.rest))] if self.rest else [])

    def write(self, events: list[Event], *, first: bool, last: bool) -> bytes:
        lines = []
        for event in events:
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            lines.append(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n")
        return "".join(lines).encode()


class JsonArray:
    """One array that grows, which is how Gemini streams without `alt=sse`."""

    content_type = "application/json"

    def __init__(self) -> None:
        self.rest = bytearray()
        self._seen = self._depth = 0

    def feed(self, data: bytes) -> Iterator[Frame]:
        self.rest += data
        while token := _TOKEN.search(self.rest, self._seen):
            if token[1] == b"":
                return
            self._seen, mark = token.end(), token[0]
            self._depth += (mark == b"{") - (mark == b"}")
            if mark == b"}" and not self._depth:
                raw = bytes(self.rest[: self._seen])
                self.rest, self._seen = self.rest[self._seen :], 0
                yield Frame(raw, _parse(raw[raw.index(b"{") :]))

    def finish(self) -> Iterator[Frame]:
        yield Frame(bytes(self.rest), JsonObject())

    def write(self, events: list[Event], *, first: bool, last: bool) -> bytes:
        text = "".join(f",{json.dumps(event)}" for event in events)
        return (("[" + text[1:] if first else text) + "]" * last).encode()


def _frames(block: bytes) -> Iterator[Frame]:
    ends = (found.end() for found in _BLANK_LINE.finditer(block))
    return (_frame(block[start:end]) for start, end in pairwise([0, *ends]))


def _frame(raw: bytes) -> Frame:
    return Frame(raw, _parse(b"\n".join(_DATA.findall(raw.replace(b"\r", b"\n")))))


def _run(block: bytes) -> Frame | None:
    """When events come faster than they can be parsed one by one, they come many at a time and alike."""
    mark = next((mark for mark in _BLANK_LINES if block.endswith(mark)), b"")
    if not mark or (count := block.count(mark)) < _SHORTEST_RUN:
        return None
    parts = _VARYING.split(block)
    shape, texts = b"\0".join(parts[::2]), [text for text in parts[1::2] if text is not None]
    if len(texts) != count or shape != shape[: len(shape) // count] * count:
        return None
    said = _parse(b'{"all": "%s", "last": "%s"}' % (b"".join(texts), texts[-1]))
    last = _frame(block[block.rindex(mark, 0, -len(mark)) + len(mark) :])
    return Frame(block, last.event, (said.text("all"), said.text("last")))


def _parse(data: bytes) -> JsonObject:
    return JsonObject.parse(data.decode(errors="replace"))
