"""This module keeps a run's state up to date, by reading only what is new in its journal."""

import os
import threading
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from shearpin.core import events as ev
from shearpin.core.errors import UsageError
from shearpin.core.state import RunState, fold, replay
from shearpin.core.summary import Run
from shearpin.loop.activity_file import ActivityFile
from shearpin.loop.run_folder import RunFolder
from shearpin.system.journal import JournalFollower
from shearpin.system.process import live_runs

_MAX_FOLLOWED_RUNS = 16
_FREQUENT_EVENTS = (ev.Spent, ev.ExaminerSpent, ev.PairMeasured)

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
            self._revision += not isinstance(event, _FREQUENT_EVENTS)
        if self._state is None:
            raise UsageError(f"run {self._folder.id} has not started")
        return self._state


def load_run(name: str) -> RunStatus:
    journal = RunFolder(name).journal
    try:
        return _follow(name, journal.stat().st_ino).load()
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"run {name} has not started, or has been removed") from None


@lru_cache(_MAX_FOLLOWED_RUNS)
def _follow(name: str, _inode: int) -> FollowedRun:
    """The inode is part of the cache's key, because a fleet's worker may replace a journal."""
    return FollowedRun(RunFolder(name))
