"""This module keeps a limited part of a process's output."""


class OutputCapture:
    """This class keeps the start and the end of the output, `limit` bytes in all, and notes how much it dropped."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._head, self._tail = bytearray(), bytearray()
        self._total = 0

    def __call__(self, data: bytes) -> None:
        self._total += len(data)
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        # Keep only the end of the tail. This is cheap, because deleting the front of a
        # bytearray copies no bytes.
        del self._tail[: max(len(self._tail) - self._half, 0)]

    def value(self) -> bytes:
        dropped = self._total - len(self._head) - len(self._tail)
        gap = b""
        if dropped:
            gap = f"\n[{dropped:,} bytes of output are left out here]\n".encode()
        return bytes(self._head + gap + self._tail)

    def text(self) -> str:
        return self.value().decode(errors="replace")
