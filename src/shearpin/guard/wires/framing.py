"""Finding the events in a stream of bytes, and writing more of them."""

import json
import re
from collections.abc import Iterator

from shearpin.core.loose import Fields
from shearpin.guard.wires.wire import Event

_BLANK_LINE = re.compile(rb"\n\r?\n|\r\r")
_DATA = re.compile(rb"^(?:\xef\xbb\xbf)?data: ?(.*)", re.MULTILINE)
_TOKEN = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*("?)|[{}]', re.DOTALL)


class ServerSent:
    """Server-sent events."""

    content_type = "text/event-stream"

    def __init__(self) -> None:
        self.rest = bytearray()
        """The start of an event whose end has not come."""

    def feed(self, data: bytes) -> Iterator[tuple[bytes, Fields]]:
        """Each event, as it was sent and as JSON."""
        start, seen = 0, max(len(self.rest) - 2, 0)
        self.rest += data
        for end in [found.end() for found in _BLANK_LINE.finditer(self.rest, seen)]:
            raw, start = bytes(self.rest[start:end]), end
            yield raw, _parse(b"\n".join(_DATA.findall(raw.replace(b"\r", b"\n"))))
        del self.rest[:start]

    def finish(self) -> Iterator[tuple[bytes, Fields]]:
        """The last event may lack its blank line."""
        rest = bytes(self.rest)
        for _, event in self.feed(b"\n\n") if rest else ():
            yield rest, event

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

    def feed(self, data: bytes) -> Iterator[tuple[bytes, Fields]]:
        self.rest += data
        while token := _TOKEN.search(self.rest, self._seen):
            if token[1] == b"":
                return
            self._seen, mark = token.end(), token[0]
            self._depth += (mark == b"{") - (mark == b"}")
            if mark == b"}" and not self._depth:
                raw = bytes(self.rest[: self._seen])
                self.rest, self._seen = self.rest[self._seen :], 0
                yield raw, _parse(raw[raw.index(b"{") :])

    def finish(self) -> Iterator[tuple[bytes, Fields]]:
        yield bytes(self.rest), Fields()

    def write(self, events: list[Event], *, first: bool, last: bool) -> bytes:
        text = "".join(f",{json.dumps(event)}" for event in events)
        return (("[" + text[1:] if first else text) + "]" * last).encode()


def _parse(data: bytes) -> Fields:
    return Fields.parse(data.decode(errors="replace"))
