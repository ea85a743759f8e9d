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
# This captures the value of an event's `data:` line, which may follow a byte-order mark.
_DATA = re.compile(rb"^(?:\xef\xbb\xbf)?data: ?(.*)", re.MULTILINE)
# This matches a JSON string or a brace. The group is the string's closing quote, and is empty if that is missing.
_TOKEN = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*("?)|[{}]', re.DOTALL)


# This captures the text of a delta, which is one small piece of a reply, as in `"content": "Hi"`. It also
# matches the other fields that differ from one delta to the next, such as `"sequence_number": 7`.
_VARYING = re.compile(
    rb'"(?:(?:content|text|delta)": ?"([^"\\]*(?:\\.[^"\\]*)*)"'
    rb'|obfuscation": ?"\w*"|(?:sequence_number|created|(?:candidates|total)TokenCount)": ?\d+)'
)
_SMALLEST_BATCH = 4


class BatchText(NamedTuple):
    """The text of a batch: several consecutive events that differ only in their text."""

    whole: str
    last: str
    """The text of the batch's last event."""


class Frame(NamedTuple):
    """One event, or one batch of events, both as the bytes that were sent and as JSON."""

    raw: bytes
    event: JsonObject
    """The parsed event. For a batch, this is the last event."""
    batch: BatchText | None = None
    """The text of the batch, or None for a single event."""

    def split_batch(self) -> Iterator["Frame"]:
        return _split_frames(self.raw)


class ServerSentEvents:
    """Reads and writes a stream of server-sent events."""

    content_type = "text/event-stream"

    def __init__(self) -> None:
        self.unfinished = bytearray()
        """The start of an event whose end has not come."""

    def feed(self, data: bytes) -> Iterator[Frame]:
        """Take more bytes, and return the events that they complete."""
        # Search from two bytes before the new data, since a blank line may begin in the old data.
        search_start = max(len(self.unfinished) - 2, 0)
        self.unfinished += data
        ends = (
            at + len(mark) for mark in _BLANK_LINES if (at := self.unfinished.rfind(mark, search_start)) >= 0
        )
        block = bytes(self.unfinished[: max(ends, default=0)])
        del self.unfinished[: len(block)]
        if batch := _merge_batch(block):
            return iter([batch])
        return _split_frames(block)

    def finish(self) -> Iterator[Frame]:
        """Yield the last event, if it lacked its blank line."""
        if self.unfinished:
            yield _parse_frame(bytes(self.unfinished))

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
        self.unfinished = bytearray()
        self._scanned = 0
        """The number of bytes of `unfinished` that have been searched for braces."""
        self._depth = 0
        """The number of braces that are open at that point."""

    def feed(self, data: bytes) -> Iterator[Frame]:
        self.unfinished += data
        while token := _TOKEN.search(self.unfinished, self._scanned):
            if token[1] == b"":
                # This is a string whose closing quote has not arrived yet.
                return
            self._scanned, mark = token.end(), token[0]
            if mark == b"{":
                self._depth += 1
            elif mark == b"}":
                self._depth -= 1
            if mark == b"}" and not self._depth:
                raw = bytes(self.unfinished[: self._scanned])
                self.unfinished, self._scanned = self.unfinished[self._scanned :], 0
                yield Frame(raw, _parse(raw[raw.index(b"{") :]))

    def finish(self) -> Iterator[Frame]:
        yield Frame(bytes(self.unfinished), JsonObject())

    def write(self, events: list[StreamEvent], *, first: bool, last: bool) -> bytes:
        text = "".join(f",{json.dumps(event)}" for event in events)
        if first:
            text = "[" + text.removeprefix(",")
        if last:
            text += "]"
        return text.encode()


def _split_frames(block: bytes) -> Iterator[Frame]:
    ends = (match.end() for match in _BLANK_LINE.finditer(block))
    return (_parse_frame(block[start:end]) for start, end in pairwise([0, *ends]))


def _parse_frame(raw: bytes) -> Frame:
    return Frame(raw, _parse(b"\n".join(_DATA.findall(raw.replace(b"\r", b"\n")))))


def _merge_batch(block: bytes) -> Frame | None:
    """Return one frame for a block of events that differ only in their text, or None for any other block.

    This keeps the guard fast. When events arrive faster than they can be parsed one by one, they arrive
    many at a time and are alike.
    """
    blank_line = next((blank_line for blank_line in _BLANK_LINES if block.endswith(blank_line)), b"")
    if not blank_line or (count := block.count(blank_line)) < _SMALLEST_BATCH:
        return None
    # `split` gives the fixed parts at the even indexes and the captured texts at the odd ones. The events are
    # alike if each has one text, and the fixed parts are those of the first event, repeated `count` times.
    parts = _VARYING.split(block)
    fixed_parts, texts = b"\0".join(parts[::2]), [text for text in parts[1::2] if text is not None]
    if len(texts) != count or fixed_parts != fixed_parts[: len(fixed_parts) // count] * count:
        return None
    # The texts still have their JSON escapes, so put them in a JSON object to decode them.
    decoded = _parse(b'{"all": "%s", "last": "%s"}' % (b"".join(texts), texts[-1]))
    last_event_start = block.rindex(blank_line, 0, -len(blank_line)) + len(blank_line)
    last = _parse_frame(block[last_event_start:])
    return Frame(block, last.event, BatchText(decoded.text("all"), decoded.text("last")))


def _parse(data: bytes) -> JsonObject:
    return JsonObject.parse(data.decode(errors="replace"))
