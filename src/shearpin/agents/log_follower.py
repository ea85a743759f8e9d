"""Following a log that an agent keeps. For most agents, nothing else shows the spend of a live turn."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from shearpin.agents.output import EventSplitter
from shearpin.core.lenient_json import JsonObject

MAX_READ = 8 * 2**20
"""Bytes read at one time, so that a huge log cannot hold up a stop."""


class LogFollower:
    """A file that grows by one JSON object a line. It may not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = 0
        self._events = EventSplitter()

    def news(self) -> Iterator[JsonObject]:
        """The records written since the last call."""
        data = self._read()
        self._offset += len(data)
        return self._events.add(data)

    def _read(self) -> bytes:
        try:
            # The agent could put a link or a pipe in its place.
            descriptor = os.open(self.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                status = os.fstat(descriptor)
                unread = status.st_size - self._offset if stat.S_ISREG(status.st_mode) else 0
                return os.pread(descriptor, min(unread, MAX_READ), self._offset) if unread > 0 else b""
            finally:
                os.close(descriptor)
        except OSError:
            return b""


def find(folder: Path, pattern: str) -> list[Path]:
    """The paths that match, in order. The agent may be changing the folder meanwhile."""
    try:
        return sorted(folder.glob(pattern))
    except OSError:
        return []
