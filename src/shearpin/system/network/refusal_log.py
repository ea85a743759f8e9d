"""This module writes and reads the log of the connections that one sandboxed command (the job) was refused.

A line has the host as the job spelt it, with its port if that is known. A name may contain a secret, so
the log stays in the workspace, and only until the job ends.
"""

from contextlib import suppress
from pathlib import Path

from shearpin.core.network_entries import NetworkEntry, split_port

_MAX_REFUSALS_PER_JOB = 200


class RefusalLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._written: set[NetworkEntry] = set()

    def add(self, host: str, port: int | None = None) -> None:
        # A job can ask for port 0, which no entry of `network` can name.
        target = NetworkEntry(host, port or None)
        if target in self._written or len(self._written) >= _MAX_REFUSALS_PER_JOB:
            return
        self._written.add(target)
        # Ignore a failure to write, as on a full disk. The connection is refused whether or not it is logged.
        with suppress(OSError), self._path.open("a") as file:
            file.write(f"{target}\n")


def take_refusals(path: Path) -> list[NetworkEntry]:
    """Remove a job's log, and return its refusals, the earliest first."""
    lines = read_whole_lines(path)
    path.unlink(missing_ok=True)
    return [split_port(line) for line in lines]


def read_whole_lines(path: Path) -> list[str]:
    with suppress(FileNotFoundError):
        # Leave out the last piece, which is empty or only half written.
        return path.read_text().split("\n")[:-1]
    return []
