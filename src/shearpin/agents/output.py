"""These classes read an agent's output in bounded memory, however much of it there is."""

import re
from collections.abc import Iterator

from shearpin.core.lenient_json import JsonObject
from shearpin.core.text import one_line, strip_controls, tail

MAX_LAST_WORDS = 2000
"""The most bytes that are kept of the end of what an agent said."""
MAX_ACTIVITY = 100
"""The most bytes in the line that shows what an agent is doing now."""
MAX_LINE = 2 * 2**20
"""The most bytes allowed in a line. This is enough for an event with the longest reply that a model can give."""

# This captures a line that starts like a JSON object. Searching for such lines is far quicker than splitting
# a flood of short lines.
_EVENT = re.compile(rb'\n(\{ ?".*)')


class OutputTail:
    """Keeps the end of a stream."""

    def __init__(self) -> None:
        self._data = b""

    def add(self, data: bytes) -> None:
        # Keep more than is shown, since escape codes and blank lines will be dropped.
        keep = 4 * MAX_LAST_WORDS
        self._data = (self._data + data[-keep:])[-keep:]

    def get_raw_text(self) -> str:
        return self._data.decode(errors="replace")

    def get_clean_text(self) -> str:
        return trim_last_words(self.get_raw_text())

    def get_last_line(self) -> str:
        return one_line(self.get_clean_text().rpartition("\n")[2], MAX_ACTIVITY)


class EventSplitter:
    """Splits a stream into JSON objects, one a line. Other lines, and over-long ones, are skipped."""

    def __init__(self) -> None:
        self._unfinished = bytearray()

    def add(self, data: bytes) -> Iterator[JsonObject]:
        """Take a chunk of the stream, and return the events that it completes."""
        finished, newline, rest = data.rpartition(b"\n")
        lines = b""
        if newline:
            lines = b"".join((b"\n", self._unfinished, finished))
            self._unfinished.clear()
        # One byte past the limit is enough to tell that the line is too long.
        self._unfinished += rest[: MAX_LINE + 1 - len(self._unfinished)]
        candidates = (line[1] for line in _EVENT.finditer(lines))
        return filter(None, (JsonObject.parse(line) for line in candidates if len(line) <= MAX_LINE))


def trim_last_words(text: str) -> str:
    """Return the end of what an agent said, in a form that is safe to show."""
    return tail(strip_controls(text[-4 * MAX_LAST_WORDS :]).strip(), MAX_LAST_WORDS)
