"""This module keeps the list of every run, standing loop and guard on this machine up to date.

A run that has ended changes only through a command, which then touches the folder that holds the runs. So
a refresh looks at that folder and at what is live, and costs the same however many runs are stored.

A stamp is a value that is quick to get, such as a file's size and time, and that changes whenever an entry may have.
"""

import os
import threading
import time

from shearpin.system import home
from shearpin.system.process import live_runs
from shearpin.web.entries import ListEntry, load_entry
from shearpin.web.followed_run import FileStamp, stamp_file, stamp_run

_CLOCK_TICK_NS = 50_000_000
"""Two changes that are this close together may give a folder the same time."""
_FILES = {"run": "journal.jsonl", "loop": "state.json", "guard": "guard.json"}


class Catalogue:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: dict[str, ListEntry] = {}
        self._stamps: dict[str, object] = {}
        self._runs_stamp: FileStamp = None
        self._live: set[str] = set()
        self._unread: set[str] = set()
        self._revision = 0

    def refresh(self, seconds: float = 0.2) -> tuple[int, int]:
        """Read what has changed. Return a number that changes with the entries, and how many runs are still unread.

        Runs with no cached row are slow to read, so after `seconds` the older ones wait for the next refresh.
        """
        with self._lock:
            live = {run.run for run in live_runs.list_live_runs() if live_runs.is_running(run.run)}
            others = {*home.list_ids("loop"), *home.list_ids("guard")}
            if self._have_runs_changed():
                self._unread |= {*home.list_ids(), *self._stamps}
            for name in live | self._live | others:
                self._update(name, is_live=name in live)
            self._live = live
            deadline = time.monotonic() + seconds
            for name in sorted(self._unread, reverse=True):
                if time.monotonic() > deadline:
                    break
                self._update(name, is_live=name in live)
                self._unread.remove(name)
            return self._revision, len(self._unread - self._stamps.keys())

    def list_entries(self) -> list[ListEntry]:
        """Return the entries, newest first."""
        with self._lock:
            return sorted(self._entries.values(), key=lambda entry: entry.at, reverse=True)

    def _have_runs_changed(self) -> bool:
        old = self._runs_stamp
        stamp = self._runs_stamp = stamp_file(os.path.join(home.locate_state_folder(), "runs"))
        if stamp is None or stamp != old:
            return stamp != old
        _size, changed_at = stamp
        return abs(time.time_ns() - changed_at) < _CLOCK_TICK_NS

    def _update(self, name: str, is_live: bool) -> None:
        stamp = self._stamp(name, is_live)
        if name in self._stamps and stamp == self._stamps[name]:
            return
        self._stamps[name] = stamp
        old, entry = self._entries.pop(name, None), load_entry(name)
        if entry:
            self._entries[name] = entry
        if entry != old:
            self._revision += 1

    def _stamp(self, name: str, is_live: bool) -> object:
        kind, folder = home.classify_id(name), home.locate_run_folder(name)
        main_file = stamp_file(os.path.join(folder, _FILES[kind]))
        if kind == "run":
            return stamp_run(name) if is_live else main_file
        # A loop's entry also counts its runs, and a guard's shows whether `stop` keeps it from starting.
        return main_file, is_live, self._runs_stamp, live_runs.was_stopped(name)
