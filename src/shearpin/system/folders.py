"""This module makes and locks folders within the state folder."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shearpin.system.home import locate_state_folder


def make_private(folder: Path) -> Path:
    """Make a folder that only the user can read, and return it.

    Prompts and logs are kept there, and they must be as private as the code that they quote.
    """
    # `mkdir` does not apply the mode to the parents that it makes, so the state folder is made first.
    for path in (Path(locate_state_folder()), folder):
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


@contextmanager
def lock(folder: Path, *, wait: bool) -> Iterator[bool]:
    """Lock a folder, and yield whether the lock was acquired. The lock is released even if the process crashes."""
    operation = fcntl.LOCK_EX
    if not wait:
        operation |= fcntl.LOCK_NB
    with open(make_private(folder) / "lock", "a") as file:
        try:
            fcntl.flock(file, operation)
            acquired = True
        except BlockingIOError:
            acquired = False
        yield acquired
