"""Keeping the machine from idling to sleep during a run."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

_INHIBITORS = (
    ["caffeinate", "-i"],
    ["systemd-inhibit", "--what=idle", "--who=shearpin", "--why=A run is in progress"],
)


def inhibitor() -> list[str] | None:
    return next((command for command in _INHIBITORS if shutil.which(command[0])), None)


@contextmanager
def keep_awake() -> Iterator[None]:
    command = inhibitor()
    if command is None:
        yield
        return
    # `cat` ends when its input closes, so the hold goes with this process however that dies.
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [*command, "cat"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True
    ) as holder:
        try:
            yield
        finally:
            holder.terminate()
