"""Manage a worker's disk, which holds a folder for each live attempt at a run, and the latest runs' folders."""

import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from shearpin.core.errors import ShearpinError
from shearpin.loop import run_folder
from shearpin.loop.run_folder import RunFolder
from shearpin.system import folders, home, journal, status_cache
from shearpin.system.files import remove
from shearpin.system.process import live_runs, process_tree
from shearpin.system.workspace import temp_dirs

KEPT_RUNS = 50
"""A worker keeps only this many runs, because each holds a copy of its repository's history."""


@contextmanager
def hold_attempt_folder() -> Iterator[Path]:
    """Yield an empty folder. A lock keeps other processes from removing it for as long as this process lives."""
    try:
        with ExitStack() as stack:
            with folders.lock(_find_root(), wait=True):
                folder = Path(tempfile.mkdtemp(dir=_find_root()))
                stack.enter_context(folders.lock(folder, wait=True))
            yield folders.make_private(folder / "clone")
    finally:
        remove_leftovers()


def clear_run_folder(name: str) -> RunFolder:
    """Remove the folder of a run or a loop. First kill any earlier attempt that lost its lease but still uses it."""
    with folders.lock(_find_root(), wait=True):
        if live := live_runs.find_live_run(name):
            process_tree.send_signal(live.supervisor, signal.SIGKILL)
        folder = RunFolder(name)
        remove_run(folder)
    return folder


def remove_run(folder: RunFolder) -> None:
    live_runs.kill_leftovers(folder.id)
    temp_dirs.discard_all(folder.path)
    remove(folder.path)


def remove_leftovers() -> None:
    """Remove what finished attempts have left: their clones, their unfinished runs, and runs beyond `KEPT_RUNS`."""
    with folders.lock(root := _find_root(), wait=True):
        for folder in filter(Path.is_dir, root.iterdir()):
            with folders.lock(folder, wait=False) as got_lock:
                # A live attempt holds its folder's lock, so this folder is abandoned.
                if got_lock:
                    remove(folder)
        run_count = 0
        newest_first, _ = run_folder.list_runs(repo=None)
        for run in newest_first:
            with suppress(ShearpinError, OSError):
                cached_row = status_cache.read(run.id)
                start = cached_row or journal.read_start(run.journal)
                # Touch only the fleet's own runs whose clone is gone. Only ended runs are in the status
                # cache, so a `cached_row` shows that the run has ended.
                if start and Path(start.repo).is_relative_to(root) and not os.path.exists(start.repo):
                    run_count += 1
                    if run_count > KEPT_RUNS or not (cached_row or run.load_state().end):
                        remove_run(run)


def _find_root() -> Path:
    return Path(home.locate_fleet_folder())
