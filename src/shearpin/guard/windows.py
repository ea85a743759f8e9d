"""Counting what happened lately, and remembering only what is recent."""

import bisect
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

MINUTE = 60.0
K = TypeVar("K")
V = TypeVar("V")


class TimeWindow:
    """The moments of the last `span` seconds."""

    def __init__(self, span: float = MINUTE, most: int | None = None) -> None:
        self._span = span
        self._moments: deque[float] = deque(maxlen=most)

    def add(self, now: float) -> None:
        self.count(now)
        if len(self._moments) == self._moments.maxlen:
            self._moments.popleft()
        bisect.insort(self._moments, now)

    def count(self, now: float) -> int:
        self.forget(now - self._span)
        return len(self._moments)

    def take(self, now: float) -> bool:
        """Remove the oldest, and say whether there was one."""
        if found := self.count(now) > 0:
            self._moments.popleft()
        return found

    def remove(self, moment: float) -> None:
        with suppress(ValueError):
            self._moments.remove(moment)

    def merge(self, other: "TimeWindow") -> None:
        self._moments = deque(sorted([*self._moments, *other._moments]), self._moments.maxlen)

    def forget(self, until: float) -> None:
        while self._moments and self._moments[0] <= until:
            self._moments.popleft()


class RecentDict(dict[K, V]):
    """A dictionary that keeps only the `most` keys that were set last."""

    def __init__(self, most: int) -> None:
        self._most = most

    def use(self, key: K, make: Callable[[], V]) -> V:
        """The key's value, or a new one. Either way it is now the latest."""
        value = self[key] = self[key] if key in self else make()
        return value

    def __setitem__(self, key: K, value: V) -> None:
        self.pop(key, None)
        super().__setitem__(key, value)
        if len(self) > self._most:
            del self[next(iter(self))]
