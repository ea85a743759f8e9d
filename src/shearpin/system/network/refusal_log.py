"""This module writes and reads a run's log of refused connections. Each job's gate adds to it.

A line has the asker, a tab, and the host as the job spelt it, with its port if that is known. The spelling is kept
so that a secret in a name can still be recognised.
"""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from shearpin.core.network_entries import NetworkEntry, split_port

_MAX_REFUSALS_PER_JOB = 50


class Refusal(NamedTuple):
    asker: str
    """Whose job it was, in words for a message, such as `the agent`."""
    target: NetworkEntry


def locate_log(run_folder: Path) -> Path:
    return run_folder / "refused-hosts"


class RefusalLog:
    """One job's side of the log."""

    def __init__(self, path: Path, asker: str) -> None:
        self._path, self._asker = path, asker
        self._written: set[NetworkEntry] = set()

    def add(self, host: str, port: int | None = None) -> None:
        target = NetworkEntry(host, port)
        if target in self._written or len(self._written) >= _MAX_REFUSALS_PER_JOB:
            return
        self._written.add(target)
        # On a full disk the connection is still refused.
        with suppress(OSError), self._path.open("a") as file:
            file.write(f"{self._asker}\t{target}\n")


def read_refusals(path: Path) -> list[Refusal]:
    """Return each refusal once, the earliest first."""
    refusals = []
    with suppress(FileNotFoundError):
        # Leave out the last piece, which is empty or only half written.
        for line in dict.fromkeys(path.read_text().split("\n")[:-1]):
            asker, _, target = line.partition("\t")
            with suppress(ValueError):
                refusals.append(Refusal(asker, split_port(target)))
    return refusals
