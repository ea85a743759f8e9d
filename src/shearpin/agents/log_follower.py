"""This module follows a log file that an agent writes.

For most agents, that log is the only way to learn what a turn has spent before the turn ends.
"""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from shearpin.agents.output import EventSplitter
from shearpin.core.lenient_json import JsonObject

MAX_READ = 8 * 2**20
"""At most this many bytes are read at one time, so that a huge log cannot delay `shearpin stop`."""


class LogFollower:
    """Follows a file that grows by one JSON object a line. The file may not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = 0
        self._events = EventSplitter()

    def read_new_records(self) -> Iterator[JsonObject]:
        """Return the records that were written since the last call."""
        data = self._read()
        self._offset += len(data)
        return self._events.add(data)

    def _read(self) -> bytes:
        try:
            # The agent could replace the log with a link or a pipe, so follow no link and never block.
            descriptor = os.open(self.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                status = os.fstat(descriptor)
                unread = status.st_size - self._offset
                if not stat.S_ISREG(status.st_mode) or unread <= 0:
                    return b""
                return os.pread(descriptor, min(unread, MAX_READ), self._offset)
            finally:
                os.close(descriptor)
        except OSError:
            return b""


def find_paths(folder: Path, pattern: str) -> list[Path]:
    """Return the matching paths in order. Errors are ignored, because the agent may be changing the folder."""
    try:
        return sorted(folder.glob(pattern))
    except OSError:
        return []
