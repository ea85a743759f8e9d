"""Holding on to a little of an agent's output, however much there is."""

import re
from collections.abc import Iterator

from shearpin.core.lenient_json import JsonObject
from shearpin.core.text import one_line, plain, tail

MAX_LAST_WORDS = 2000
MAX_ACTIVITY = 100
MAX_LINE = 2 * 2**20
"""Bytes. Room for an event that holds the longest reply a model can give."""

# A search, because splitting a flood of short lines takes far longer.
_EVENT = re.compile(rb'\n(\{ ?".*)')


class OutputTail:
    """The end of a stream."""

    def __init__(self) -> None:
        self._data = b""

    def add(self, data: bytes) -> None:
        # More than is shown, since escape codes and blank lines will be dropped.
        keep = 4 * MAX_LAST_WORDS
        self._data = (self._data + data[-keep:])[-keep:]

    def raw(self) -> str:
        return self._data.decode(errors="replace")

    def text(self) -> str:
        return last_words(self.raw())

    def last_line(self) -> str:
        return one_line(self.text().rpartition("\n")[2], MAX_ACTIVITY)


class EventSplitter:
    """Cuts a stream into JSON objects, one a line. Other lines, and over-long ones, are skipped."""

    def __init__(self) -> None:
        self._unfinished = bytearray()

    def add(self, data: bytes) -> Iterator[JsonObject]:
        """The events that this chunk completes."""
        finished, newline, rest = data.rpartition(b"\n")
        lines = b""
        if newline:
            lines = b"".join((b"\n", self._unfinished, finished))
            self._unfinished.clear()
        # One byte past the limit is enough to tell that the line is too long.
        self._unfinished += rest[: MAX_LINE + 1 - len(self._unfinished)]
        found = (line[1] for line in _EVENT.finditer(lines))
        return filter(None, (JsonObject.parse(line) for line in found if len(line) <= MAX_LINE))


def last_words(text: str) -> str:
    """The end of what an agent said, safe to show."""
    return tail(plain(text[-4 * MAX_LAST_WORDS :]).strip(), MAX_LAST_WORDS)
