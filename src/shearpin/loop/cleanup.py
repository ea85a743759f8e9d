"""Removing what runs have left on the disk. Never a branch, and never work that is in no snapshot."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from shearpin.core.errors import ShearpinError
from shearpin.core.state import RunState
from shearpin.loop.agent_turn import recover_interrupted_turn
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review.branch import deliver
from shearpin.loop.run_folder import RunFolder
from shearpin.system import folders, home, journal
from shearpin.system.files import remove
from shearpin.system.process import live_runs
from shearpin.system.sandbox import downloads
from shearpin.system.workspace import temp_dirs

_STARTING = 60.0


def clean(
    older_than: float | None,
    *,
    close_account: Callable[[RunState], None],
    still_stands: Callable[[str, float], bool],
) -> Iterator[tuple[str, str]]:
    """Yields each run that something was removed from, and what. Whole records go only by `older_than`.

    The two functions speak for standing loops. `close_account` is called before a run's record goes, and
    `still_stands` says whether a loop that has been idle for so many seconds is still needed.
    """
    for folder in map(RunFolder, home.run_ids()):
        if live_runs.is_running(folder.id):
            continue
        try:
            if removed := clean_run(folder, older_than, close_account=close_account):
                yield folder.id, removed
        except ShearpinError as error:
            yield folder.id, f"nothing: {error}"
    if downloads.root().exists() and not any(
        live_runs.is_running(live.run) for live in live_runs.all_registered()
    ):
        remove(downloads.root())
        yield "downloads", "what earlier runs added to the caches"
    if older_than is not None:
        for name in (*home.run_ids("loop"), *home.run_ids("guard")):
            try:
                if _retire(name, older_than, still_stands):
                    yield name, "its whole record"
            except ShearpinError as error:
                yield name, f"nothing: {error}"


def clean_run(
    folder: RunFolder, older_than: float | None = None, *, close_account: Callable[[RunState], None]
) -> str | None:
    """For a run that is not running. Returns what was removed."""
    if journal.read_start(folder.journal) is None:
        if time.time() - folder.path.stat().st_mtime < _STARTING:
            return None
        live_runs.sweep(folder.id)
        temp_dirs.discard_all(folder.path)
        remove(folder.path)
        return "what was left of a `judge`, or of a run that never started"
    old = older_than is not None and time.time() - folder.journal.stat().st_mtime > older_than
    left = temp_dirs.list_leftovers(folder.path)
    if not (old or left or live_runs.registered(folder.id)):
        return None
    with RunRecorder(folder) as ledger:
        live_runs.sweep(folder.id)
        recover_interrupted_turn(ledger)
        temp_dirs.discard_all(folder.path)
        # A run that crashed has its kept turns only in its store.
        if (Path(ledger.state.start.repo) / ".git").exists():
            deliver(ledger)
        if old:
            close_account(ledger.state)
            remove(folder.path)
    return "its whole record" if old else "its checkouts" if left else None


def _retire(name: str, older_than: float, still_stands: Callable[[str, float], bool]) -> bool:
    """Remove the folder of a standing loop or of a guard, unless it is in use."""
    path, is_loop = Path(home.run_folder(name)), home.kind_of(name) == "loop"
    with suppress(FileNotFoundError):
        files = [file for file in path.iterdir() if file.name != "lock"]
        idle = time.time() - max(file.stat().st_mtime for file in files or [path])
        if idle <= older_than or live_runs.is_running(name):
            return False
        with folders.lock(path, wait=False) as held:
            # A guard's stop is its latch.
            if not held or (still_stands(name, idle) if is_loop else live_runs.was_stopped(name)):
                return False
            live_runs.sweep(name)
            temp_dirs.discard_all(path)
            remove(path)
        return True
    return False
