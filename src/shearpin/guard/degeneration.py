"""Notices that a reply has degenerated, while it streams."""

import zlib

_STEP = 256
_WINDOW = 2048


class Detector:
    """Reads one reply. The answer does not depend on how the text is split into deltas."""

    def __init__(self) -> None:
        self._pending = ""
        self._window = ""
        self._reason: str | None = None

    def feed(self, text: str) -> str | None:
        """Takes the next delta. Returns the reason from the moment that the reply has degenerated."""
        self._pending += text
        while len(self._pending) >= _STEP:
            self._window = (self._window + self._pending[:_STEP])[-_WINDOW:]
            self._pending = self._pending[_STEP:]
            packed = zlib.compress(self._window.encode(errors="replace"))
            if not self._reason and len(self._window) == _WINDOW and len(packed) < _WINDOW * 0.04:
                self._reason = f"it repeats {self._window[-60:]!r}"
        return self._reason
