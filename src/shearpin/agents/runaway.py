"""Noticing that what an agent says has degenerated, so that its turn can be ended."""

import time
from collections.abc import Callable

from shearpin.guard.detect.degeneration import DegenerationDetector

PERSISTENCE = 8.0
"""Seconds for which plain output must go on degenerating. A build log repeats itself too, but it ends."""
_SAMPLE = 8000
"""Bytes of plain output that are read at a time; a flood is only sampled."""
_RECOVERED = 12_000
"""Characters that must pass without a fault for earlier ones to be forgotten."""


class ModelTextMonitor:
    """A model's own words."""

    def __init__(self) -> None:
        self.runaway: str | None = None
        self._detector = DegenerationDetector()

    def begin(self) -> None:
        """A new message starts."""
        self._detector = DegenerationDetector()

    def add(self, text: str) -> None:
        self.runaway = self.runaway or self._detector.feed(text)


class PlainOutputMonitor:
    """Plain output, in which a model's words cannot be told from those of its tools."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._detector = clock, DegenerationDetector()
        self._unread, self._sound = b"", 0
        self._since: float | None = None
        self._last = clock()
        self._why: str | None = None

    def add(self, data: bytes) -> None:
        self._unread = (self._unread + data[-_SAMPLE:])[-_SAMPLE:]

    @property
    def runaway(self) -> str | None:
        """Asked about ten times a second."""
        if self._why or not self._unread:
            return self._why
        text, self._unread, now = self._unread.decode(errors="ignore"), b"", self._clock()
        self._sound += len(text)
        # After a silence it is another burst, such as the next run of the same build.
        if self._sound > _RECOVERED or now - self._last > PERSISTENCE / 2:
            self._since = None
        self._last = now
        if why := self._detector.feed(text):
            self._detector, self._sound = DegenerationDetector(), 0
            self._since = now if self._since is None else self._since
            self._why = why if now - self._since >= PERSISTENCE else None
        return self._why
