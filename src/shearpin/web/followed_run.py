"""This module keeps a run's state up to date, by reading only what is new in its journal."""

import os
import threading
from pathlib import Path
from typing import NamedTuple

from shearpin.core import events as ev
from shearpin.core.errors import UsageError
from shearpin.core.fold import fold, replay
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.loop.activity_file import ActivityFile
from shearpin.loop.run_folder import RunFolder
from shearpin.system.journal import JournalFollower
from shearpin.system.process import live_runs

_MAX_ENDED_RUNS = 2
"""How many runs that are not live stay in memory. A live run always does."""
_FREQUENT_EVENTS = (ev.Spent, ev.AttemptSpent, ev.ExaminerSpent, ev.PairMeasured)

FileStamp = tuple[int, int] | None
"""A file's size and time of last change, or None if it is missing."""


def stamp_file(path: str | Path) -> FileStamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def stamp_run(name: str) -> tuple[object, ...]:
    """Return a value that changes whenever the run's status or activity does. It reads no journal."""
    folder = RunFolder(name)
    files = [stamp_file(folder.path / file) for file in (folder.journal.name, "inbox", "stop")]
    return *files, live_runs.is_running(name), ActivityFile(folder).read()


class RunStatus(NamedTuple):
    state: RunState
    run: Run
    revision: int
    """The number of events so far, apart from the frequent ones that only add to a spend or a measurement."""


class FollowedRun:
    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._follower = JournalFollower(folder.journal)
        self._state: RunState | None = None
        self._revision = 0

    def load(self) -> RunStatus:
        with self._lock:
            return RunStatus(*self._folder.load_status(self._catch_up), self._revision)

    def _catch_up(self) -> RunState:
        for event in self._follower.read_new_events():
            self._state = fold(self._state, event) if self._state else replay([event])
            if not isinstance(event, _FREQUENT_EVENTS):
                self._revision += 1
        if self._state is None:
            raise UsageError(f"run {self._folder.id} has not started")
        return self._state


_followed: dict[tuple[str, int], FollowedRun] = {}
"""The runs in memory, from the least to the most recently used.

A key is the run's id and the inode of its journal, because a fleet may replace the journal with a new file.
"""
_followed_lock = threading.Lock()


def load_run(name: str) -> RunStatus:
    try:
        return _follow(RunFolder(name)).load()
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"run {name} has not started, or has been removed") from None


def _follow(folder: RunFolder) -> FollowedRun:
    key = folder.id, folder.journal.stat().st_ino
    with _followed_lock:
        known = _followed.pop(key, None)
        run = _followed[key] = known or FollowedRun(folder)
        ended = [(name, inode) for name, inode in _followed if not live_runs.is_running(name)]
        for ended_key in ended[:-_MAX_ENDED_RUNS]:
            del _followed[ended_key]
    return run
