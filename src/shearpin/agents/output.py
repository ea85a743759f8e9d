"""Holding on to a little of an agent's output, however much there is."""

from shearpin.core.text import one_line, plain, tail

MAX_LAST_WORDS = 2000
MAX_ACTIVITY = 100
MAX_LINE = 4 * 2**20
"""Bytes. Room for an event that holds the longest reply a model can give."""


class Tail:
    """The end of a stream."""

    def __init__(self) -> None:
        self._data = b""

    def add(self, data: bytes) -> None:
        # More than is shown, since escape codes and blank lines will be dropped.
        keep = 4 * MAX_LAST_WORDS
        self._data = (self._data + data[-keep:])[-keep:]

    def text(self) -> str:
        return last_words(self._data.decode(errors="replace"))

    def last_line(self) -> str:
        return one_line(self.text().rpartition("\n")[2], MAX_ACTIVITY)


class Lines:
    """Cuts chunks into lines, and skips the ones that are longer than `MAX_LINE`."""

    def __init__(self) -> None:
        self._open = bytearray()

    def add(self, data: bytes) -> list[bytes]:
        """The lines that this chunk completes."""
        *lines, rest = data.split(b"\n")
        if lines:
            lines[0] = bytes(self._open) + lines[0]
            self._open.clear()
        if len(self._open) <= MAX_LINE:
            self._open += rest[: MAX_LINE + 1]
        return [line for line in lines if 0 < len(line) <= MAX_LINE]


def last_words(text: str) -> str:
    """The end of what an agent said, safe to show."""
    return tail(plain(text[-4 * MAX_LAST_WORDS :]).strip(), MAX_LAST_WORDS)
