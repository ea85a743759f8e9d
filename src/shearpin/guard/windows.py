"""These containers count recent events and remember recent keys, in bounded memory."""

import bisect
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

MINUTE = 60.0
K = TypeVar("K")
V = TypeVar("V")


class TimeWindow:
    """The times of the events in the last `span` seconds."""

    def __init__(self, span: float = MINUTE, max_size: int | None = None) -> None:
        self._span = span
        self._times: deque[float] = deque(maxlen=max_size)

    def add(self, now: float) -> None:
        self.forget(now - self._span)
        if len(self._times) == self._times.maxlen:
            self._times.popleft()
        bisect.insort(self._times, now)

    def count(self, now: float) -> int:
        self.forget(now - self._span)
        return len(self._times)

    def pop_oldest(self, now: float) -> bool:
        """Remove the oldest time in the window, and return whether there was one."""
        if not self.count(now):
            return False
        self._times.popleft()
        return True

    def remove(self, timestamp: float) -> None:
        with suppress(ValueError):
            self._times.remove(timestamp)

    def merge(self, other: "TimeWindow") -> None:
        self._times = deque(sorted([*self._times, *other._times]), self._times.maxlen)

    def forget(self, until: float) -> None:
        while self._times and self._times[0] <= until:
            self._times.popleft()


class RecentDict(dict[K, V]):
    """A dictionary that keeps only the `max_size` keys that were set last."""

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size

    def get_or_create(self, key: K, make: Callable[[], V]) -> V:
        """Return the key's value, or a new one from `make`. Either way, the key becomes the most recent."""
        value = self[key] if key in self else make()
        self[key] = value
        return value

    def __setitem__(self, key: K, value: V) -> None:
        self.pop(key, None)
        super().__setitem__(key, value)
        if len(self) > self._max_size:
            del self[next(iter(self))]
