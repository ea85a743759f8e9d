"""This module reads and writes a run's journal.

The first line gives the version of the format, and each later line is one event. Lines
are only ever appended.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from shearpin.core.errors import UsageError
from shearpin.core.events import Event, Started
from shearpin.system import versioned_records

VERSION = 1
"""This release writes this format, and reads this and every earlier format."""
_HEADER = json.dumps({"shearpin-journal": VERSION}).encode() + b"\n"


@cache
def _build_event_adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def read(path: Path) -> list[Event]:
    with open(path, "rb") as file:
        return list(_parse(path, file))


def read_start(path: Path) -> Started | None:
    """Read only the first event. Return None if the run did not get as far as writing it."""
    try:
        with open(path, "rb") as file:
            first = next(_parse(path, file), None)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if isinstance(first, Started):
        return first
    return None


def read_time_and_repo(path: Path) -> tuple[float, str] | None:
    """Read when and where a run started, without validating. This also works for a newer release's journal."""
    with suppress(OSError, ValueError, KeyError, TypeError), open(path, "rb") as file:
        file.readline()
        start = json.loads(file.readline())
        return float(start["at"]), str(start["repo"])
    return None


class JournalFollower:
    """Reads a journal that may still be growing, and each line of it only once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = self._line_count = 0

    def read_new_events(self) -> list[Event]:
        with open(self._path, "rb") as file:
            file.seek(self._offset)
            lines = [line for line in file if line.endswith(b"\n")]
        events = list(_parse(self._path, lines, self._line_count + 1))
        self._offset += sum(map(len, lines))
        self._line_count += len(lines)
        return events


def _parse(path: Path, lines: Iterable[bytes], first_number: int = 1) -> Iterator[Event]:
    for number, line in enumerate(lines, first_number):
        if not line.endswith(b"\n"):
            # A crash left this line unfinished, so its event counts as never having happened.
            return
        with versioned_records.explain_errors(path, f"{path}:{number}: the journal is damaged"):
            fields = json.loads(line)
            if number == 1:
                versioned_records.check_version(fields["shearpin-journal"], VERSION, path)
                continue
            event = _build_event_adapter().validate_python(fields, extra="forbid")
        yield event


class Journal:
    """This class is the only writer of a journal. Its lock is released when the process ends, even by a crash."""

    def __init__(self, path: Path, wait: float = 0) -> None:
        """Open and lock the journal. If another writer has it, wait for up to `wait` seconds."""
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        try:
            self._lock(path, time.monotonic() + wait)
            # Drop a last line that a crash left unfinished.
            self._size = path.read_bytes().rfind(b"\n") + 1
            os.ftruncate(self._descriptor, self._size)
            _sync_folder(path.parent)
        except BaseException:
            self.close()
            raise

    def append(self, event: Event) -> None:
        """Write an event to the disk. If this method raises, the journal is left as it was."""
        # `json` rather than pydantic writes the line, since it can carry file names that are not UTF-8.
        line = json.dumps(event.model_dump(), separators=(",", ":")).encode() + b"\n"
        if self._size == 0:
            line = _HEADER + line
        data = memoryview(line)
        try:
            written = 0
            while written < len(data):
                written += os.write(self._descriptor, data[written:])
            os.fsync(self._descriptor)
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._descriptor, self._size)
            raise
        self._size += len(data)

    def close(self) -> None:
        os.close(self._descriptor)

    def _lock(self, path: Path, deadline: float) -> None:
        while True:
            try:
                return fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    run = path.parent.name
                    raise UsageError(f"run {run} is still running; `shearpin stop {run}` ends it") from None
                time.sleep(0.02)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
