"""Making and locking a folder within the state folder."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shearpin.system.home import home


def private(folder: Path) -> Path:
    """Make it, if need be. Prompts and logs are as private as the code that they quote."""
    # The mode does not reach the parents that are made on the way.
    for each in (Path(home()), folder):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


@contextmanager
def lock(folder: Path, *, wait: bool) -> Iterator[bool]:
    """Gives whether it was got. It goes with the process, however that dies."""
    with open(private(folder) / "lock", "a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            held = False
        yield held
