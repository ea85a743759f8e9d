"""A worker's disk: a folder for each attempt while it lasts, and the records of its latest runs."""

import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from shearpin.core.errors import ShearpinError
from shearpin.loop import runs
from shearpin.loop.runs import RunFolder
from shearpin.system import areas, briefs, folders, home, journal, processes, stopping
from shearpin.system.files import remove

KEPT_RUNS = 50
"""Each holds a copy of its repository's history."""


@contextmanager
def plot() -> Iterator[Path]:
    """An empty folder that is kept for as long as this process lives, however it dies."""
    try:
        with ExitStack() as stack:
            with folders.lock(_root(), wait=True):
                folder = Path(tempfile.mkdtemp(dir=_root()))
                stack.enter_context(folders.lock(folder, wait=True))
            yield folders.private(folder / "clone")
    finally:
        tidy()


def evict(name: str) -> RunFolder:
    """Clear a run's or a loop's place. An earlier attempt that is still there has lost its lease."""
    with folders.lock(_root(), wait=True):
        if live := stopping.registered(name):
            processes.send(live.supervisor, signal.SIGKILL)
        wipe(folder := RunFolder(name))
    return folder


def wipe(folder: RunFolder) -> None:
    stopping.sweep(folder.id)
    areas.discard_all(folder.path)
    remove(folder.path)


def tidy() -> None:
    """Remove what attempts that are over have left: their clones, unfinished runs, and old records."""
    with folders.lock(root := _root(), wait=True):
        for folder in filter(Path.is_dir, root.iterdir()):
            with folders.lock(folder, wait=False) as abandoned:
                if abandoned:
                    remove(folder)
        kept = 0
        for run in runs.listing(None)[0]:
            with suppress(ShearpinError, OSError):
                brief = briefs.read(run.id)
                start = brief or journal.read_start(run.journal)
                if start and Path(start.repo).is_relative_to(root) and not os.path.exists(start.repo):
                    kept += 1
                    if kept > KEPT_RUNS or not (brief or run.state().end):
                        wipe(run)


def _root() -> Path:
    return Path(home.fleet_folder())
