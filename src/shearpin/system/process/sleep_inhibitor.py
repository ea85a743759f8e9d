"""This module keeps the machine from going to sleep while a run is in progress."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

_INHIBITORS = (
    ["caffeinate", "-i"],
    ["systemd-inhibit", "--what=idle", "--who=shearpin", "--why=A run is in progress"],
)


def find_inhibitor() -> list[str] | None:
    """Return the command that prevents sleep on this machine, or None if none is installed."""
    return next((command for command in _INHIBITORS if shutil.which(command[0])), None)


@contextmanager
def keep_awake() -> Iterator[None]:
    command = find_inhibitor()
    if command is None:
        yield
        return
    # Have the inhibitor run `cat`, which exits when its input closes. The inhibitor then ends with this
    # process, even after a crash.
    devnull = subprocess.DEVNULL
    with subprocess.Popen(
        [*command, "cat"],
        stdin=subprocess.PIPE,
        stdout=devnull,
        stderr=devnull,
        cwd="/",
        start_new_session=True,
    ) as process:
        try:
            yield
        finally:
            process.terminate()
