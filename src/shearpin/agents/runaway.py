"""This module notices that an agent's text has degenerated, so that its turn can be ended.

Text has degenerated if it repeats itself, has stopped saying anything new, or keeps talking about itself.
"""

import time
from collections.abc import Callable

from shearpin.guard.detect.degeneration import DegenerationDetector

PERSISTENCE = 8.0
"""Plain output must keep degenerating for this many seconds. A build log repeats itself too, but it ends."""
_SAMPLE_BYTES = 8000
"""At most this many bytes of plain output are read at a time, so a flood is only sampled."""
_RECOVERY_CHARACTERS = 12_000
"""Earlier degeneration is forgotten after this many characters without any."""


class ModelTextMonitor:
    """Watches text that is known to come from the model."""

    def __init__(self) -> None:
        self.runaway: str | None = None
        self._detector = DegenerationDetector()

    def begin(self) -> None:
        """Start on a new message."""
        self._detector = DegenerationDetector()

    def add(self, text: str) -> None:
        self.runaway = self.runaway or self._detector.feed(text)


class PlainOutputMonitor:
    """Watches plain output, in which the model's text cannot be told from the output of its tools."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._detector = clock, DegenerationDetector()
        self._unread, self._healthy_characters = b"", 0
        self._degenerating_since: float | None = None
        self._last_read_at = clock()
        self._reason: str | None = None

    def add(self, data: bytes) -> None:
        self._unread = (self._unread + data[-_SAMPLE_BYTES:])[-_SAMPLE_BYTES:]

    @property
    def runaway(self) -> str | None:
        """The reason to end the turn, if there is one. Reading this checks the new output, about ten times a second."""
        if self._reason or not self._unread:
            return self._reason
        text, now = self._unread.decode(errors="ignore"), self._clock()
        self._unread = b""
        self._healthy_characters += len(text)
        # Restart the timer after enough healthy output, or after a silence. Output that follows a silence is
        # a new burst, such as the next run of the same build.
        if self._healthy_characters > _RECOVERY_CHARACTERS or now - self._last_read_at > PERSISTENCE / 2:
            self._degenerating_since = None
        self._last_read_at = now
        if reason := self._detector.feed(text):
            self._detector, self._healthy_characters = DegenerationDetector(), 0
            if self._degenerating_since is None:
                self._degenerating_since = now
            if now - self._degenerating_since >= PERSISTENCE:
                self._reason = reason
        return self._reason
