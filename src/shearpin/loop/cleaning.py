"""Removing what runs have left on the disk. Never a branch, and never work that is in no snapshot."""

import time
from collections.abc import Iterator
from pathlib import Path

from shearpin.core.errors import ShearpinError
from shearpin.loop.handover import deliver
from shearpin.loop.ledger import Ledger
from shearpin.loop.runs import RunFolder
from shearpin.loop.turns import salvage
from shearpin.system import areas, home, journal, stopping
from shearpin.system.files import remove

_STARTING = 60.0


def clean(older_than: float | None) -> Iterator[tuple[str, str]]:
    """Yields each run that something was removed from, and what. Whole records go only by `older_than`."""
    for folder in map(RunFolder, home.run_ids()):
        if stopping.is_running(folder.id):
            continue
        try:
            if removed := clean_run(folder, older_than):
                yield folder.id, removed
        except ShearpinError as error:
            yield folder.id, f"nothing: {error}"


def clean_run(folder: RunFolder, older_than: float | None = None) -> str | None:
    """For a run that is not running. Returns what was removed."""
    if journal.read_start(folder.journal) is None:
        if time.time() - folder.path.stat().st_mtime < _STARTING:
            return None
        stopping.sweep(folder.id)
        areas.discard(folder.path, "judge")
        remove(folder.path)
        return "what was left of a `judge`, or of a run that never started"
    old = older_than is not None and time.time() - folder.journal.stat().st_mtime > older_than
    left = any((folder.path / role).is_symlink() for role in areas.ROLES)
    if not (old or left or stopping.registered(folder.id)):
        return None
    with Ledger(folder) as ledger:
        stopping.sweep(folder.id)
        salvage(ledger)
        for role in areas.ROLES:
            areas.discard(folder.path, role)
        # A run that crashed has its kept turns only in its store.
        if (Path(ledger.state.start.repo) / ".git").exists():
            deliver(ledger)
        if old:
            remove(folder.path)
    return "its whole record" if old else "its checkouts" if left else None
