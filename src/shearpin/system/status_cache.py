"""A line about each run that has ended, so that a list of a thousand needs no journal read. It is only a cache.

Standard library only, since importing the rest takes longer than reading them all.
"""

import json
import os
from contextlib import suppress
from typing import NamedTuple

from shearpin.system.home import run_folder

_VERSION = 1


class StatusRow(NamedTuple):
    at: float
    repo: str
    cells: list[str]
    """Its row in `status`."""


def journal_size(run: str) -> int:
    """A journal only grows, so this says whether a brief is current."""
    return os.stat(os.path.join(run_folder(run), "journal.jsonl")).st_size


def read(run: str) -> StatusRow | None:
    with suppress(OSError, ValueError, TypeError), open(_path(run), "rb") as file:
        version, size, *brief = json.loads(file.read())
        return StatusRow(*brief) if (version, size) == (_VERSION, journal_size(run)) else None
    return None


def write(run: str, size: int, brief: StatusRow) -> None:
    """One that is half written does not parse, and is made again."""
    with suppress(OSError), open(_path(run), "w") as file:
        json.dump([_VERSION, size, *brief], file)


def _path(run: str) -> str:
    return os.path.join(run_folder(run), "brief.json")
