"""This module splits a stream of bytes into events, and encodes the events that the guard adds."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.model_apis.base import StreamEvent

_BLANK_LINES = (b"\n\n", b"\n\r\n", b"\r\r")
_BLANK_LINE = re.compile(b"|".join(_BLANK_LINES))
_DATA = re.compile(rb"^(?:\xef\xbb\xbf)?data: ?(.*)", re.MULTILINE)
_TOKEN = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*("?)|[{}]', re.DOTALL)


# This matches a delta's text, and the other fields that differ from one delta to the next.
_VARYING = re.compile(
    rb'"(?:(?:content|text|delta)": ?"([^"\\]*(?:\\.[^"\\]*)*)"'
    rb'|obfuscation": ?"\w*"|(?:sequence_number|created|(?:candidates|total)TokenCount)": ?\d+)'
)
_SHORTEST_RUN = 4


class Frame(NamedTuple):
    """One event, both as the bytes that were sent and as JSON. A frame may also stand for a run of events."""

    raw: bytes
    event: JsonObject
    texts: tuple[str, str] | None = None
    """For a run of events that differ only in their text: the text of the whole run, and the text of its
    last event.

    `event` is then the last event.
    """

    def split_run(self) -> Iterator["Frame"]:
        return _split_frames(self.raw)


class ServerSentEvents:
    """Reads and writes a stream of server-sent events."""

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
        if run := _merge_run(block):
            return iter([run])
        return _split_frames(block)

    def finish(self) -> Iterator[Frame]:
        """Yield the last event, if it lacked its blank line."""
        if self.rest:
            yield _parse_frame(bytes(self.rest))

    def write(self, events: list[StreamEvent], *, first: bool, last: bool) -> bytes:
        text = ""
        for event in events:
            if isinstance(event, str):
                text += f"data: {event}\n\n"
                continue
            if "type" in event:
                text += f"event: {event['type']}\n"
            text += f"data: {json.dumps(event)}\n\n"
        return text.encode()


class JsonArray:
    """Reads and writes one growing JSON array, which is how Gemini streams without `alt=sse`."""

    content_type = "application/json"

    def __init__(self) -> None:
        self.rest = bytearray()
        self._seen = self._depth = 0

    def feed(self, data: bytes) -> Iterator[Frame]:
        self.rest += data
        while token := _TOKEN.search(self.rest, self._seen):
            if token[1] == b"":
                # This is a string whose closing quote has not arrived yet.
                return
            self._seen, mark = token.end(), token[0]
            if mark == b"{":
                self._depth += 1
            elif mark == b"}":
                self._depth -= 1
            if mark == b"}" and not self._depth:
                raw = bytes(self.rest[: self._seen])
                self.rest, self._seen = self.rest[self._seen :], 0
                yield Frame(raw, _parse(raw[raw.index(b"{") :]))

    def finish(self) -> Iterator[Frame]:
        yield Frame(bytes(self.rest), JsonObject())

    def write(self, events: list[StreamEvent], *, first: bool, last: bool) -> bytes:
        text = "".join(f",{json.dumps(event)}" for event in events)
        if first:
            text = "[" + text[1:]
        if last:
            text += "]"
        return text.encode()


def _split_frames(block: bytes) -> Iterator[Frame]:
    ends = (match.end() for match in _BLANK_LINE.finditer(block))
    return (_parse_frame(block[start:end]) for start, end in pairwise([0, *ends]))


def _parse_frame(raw: bytes) -> Frame:
    return Frame(raw, _parse(b"\n".join(_DATA.findall(raw.replace(b"\r", b"\n")))))


def _merge_run(block: bytes) -> Frame | None:
    """Return one frame for a block of events that differ only in their text, or None for any other block.

    This keeps the guard fast. When events arrive faster than they can be parsed one by one, they arrive
    many at a time and are alike.
    """
    mark = next((mark for mark in _BLANK_LINES if block.endswith(mark)), b"")
    if not mark or (count := block.count(mark)) < _SHORTEST_RUN:
        return None
    parts = _VARYING.split(block)
    shape, texts = b"\0".join(parts[::2]), [text for text in parts[1::2] if text is not None]
    if len(texts) != count or shape != shape[: len(shape) // count] * count:
        return None
    decoded = _parse(b'{"all": "%s", "last": "%s"}' % (b"".join(texts), texts[-1]))
    last = _parse_frame(block[block.rindex(mark, 0, -len(mark)) + len(mark) :])
    return Frame(block, last.event, (decoded.text("all"), decoded.text("last")))


def _parse(data: bytes) -> JsonObject:
    return JsonObject.parse(data.decode(errors="replace"))
