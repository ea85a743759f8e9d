"""This module removes what runs have left on the disk. It never removes a branch, or work that is in no snapshot."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from shearpin.core.errors import ShearpinError
from shearpin.core.state import RunState
from shearpin.judging.reuse import cache
from shearpin.loop.agent_turn import recover_interrupted_turn
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review.branch import deliver
from shearpin.loop.run_folder import RunFolder
from shearpin.system import folders, home, journal
from shearpin.system.files import remove
from shearpin.system.process import live_runs
from shearpin.system.sandbox import downloads
from shearpin.system.workspace import temp_dirs

_STARTUP_SECONDS = 60.0
"""A folder that has no journal and is younger than this may belong to a run that is still starting."""


def clean(
    older_than: float | None,
    *,
    before_deleting: Callable[[RunState], None],
    is_loop_needed: Callable[[str, float], bool],
) -> Iterator[tuple[str, str]]:
    """Remove leftovers, and yield the id of each run that had some, with a description of what was removed.

    A run's whole folder is removed only if it is more than `older_than` seconds old.

    The two callbacks come from the `standing` package, which the `loop` package may not import.
    `before_deleting` is called before a run's folder is removed. `is_loop_needed` takes a standing loop's
    id and its idle seconds, and says whether to keep the loop.
    """
    for folder in map(RunFolder, home.list_ids()):
        if live_runs.is_running(folder.id):
            continue
        try:
            if removed := clean_run(folder, older_than, before_deleting=before_deleting):
                yield folder.id, removed
        except ShearpinError as error:
            yield folder.id, f"nothing: {error}"
    if downloads.locate_root().exists() and not _is_anything_running():
        remove(downloads.locate_root())
        yield "downloads", "what earlier runs added to the caches"
    if cache.locate_folder().exists():
        remove(cache.locate_folder())
        yield "verdicts", "the results that were kept for later runs"
    if older_than is not None:
        for name in (*home.list_ids("loop"), *home.list_ids("guard")):
            try:
                if _remove_loop_or_guard(name, older_than, is_loop_needed):
                    yield name, "its whole record"
            except ShearpinError as error:
                yield name, f"nothing: {error}"


def _is_anything_running() -> bool:
    return any(live_runs.is_running(live.run) for live in live_runs.list_live_runs())


def clean_run(
    folder: RunFolder, older_than: float | None = None, *, before_deleting: Callable[[RunState], None]
) -> str | None:
    """Clean up after a run that is not running, and return a description of what was removed, if anything."""
    if journal.read_start(folder.journal) is None:
        if time.time() - folder.path.stat().st_mtime < _STARTUP_SECONDS:
            return None
        live_runs.kill_leftovers(folder.id)
        temp_dirs.discard_all(folder.path)
        remove(folder.path)
        return "what was left of a `judge`, or of a run that never started"
    is_old = older_than is not None and time.time() - folder.journal.stat().st_mtime > older_than
    leftovers = temp_dirs.list_leftovers(folder.path)
    # A run that is not running but is still registered as live has crashed.
    if not (is_old or leftovers or live_runs.find_live_run(folder.id)):
        return None
    with RunRecorder(folder) as recorder:
        live_runs.kill_leftovers(folder.id)
        recover_interrupted_turn(recorder)
        temp_dirs.discard_all(folder.path)
        # After a crash the kept turns are only in the run's store, so put them on the branch.
        if (Path(recorder.state.start.repo) / ".git").exists():
            deliver(recorder)
        if is_old:
            before_deleting(recorder.state)
            remove(folder.path)
            return "its whole record"
    if leftovers:
        return "its checkouts"
    return None


def _remove_loop_or_guard(name: str, older_than: float, is_loop_needed: Callable[[str, float], bool]) -> bool:
    """Remove the folder of a standing loop or a guard, if it is old and not in use. Return True if it was removed."""
    path = Path(home.locate_run_folder(name))
    with suppress(FileNotFoundError):
        files = [file for file in path.iterdir() if file.name != "lock"]
        idle_seconds = time.time() - max(file.stat().st_mtime for file in files or [path])
        if idle_seconds <= older_than or live_runs.is_running(name):
            return False
        with folders.lock(path, wait=False) as got_lock:
            is_loop = home.classify_id(name) == "loop"
            if not got_lock or (is_loop and is_loop_needed(name, idle_seconds)):
                return False
            # Keep a stopped guard's folder, because it holds the latch that keeps the guard from starting again.
            if not is_loop and live_runs.was_stopped(name):
                return False
            live_runs.kill_leftovers(name)
            temp_dirs.discard_all(path)
            remove(path)
        return True
    return False
