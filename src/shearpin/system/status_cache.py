"""This module caches each ended run's row in `status`, so that listing a thousand runs reads no journal.

The module imports only the standard library, because importing the rest takes longer than reading every row.
"""

import json
import os
from contextlib import suppress
from typing import NamedTuple

from shearpin.system.home import locate_run_folder

_VERSION = 3
"""The format of a cached row. A row in any other format is made again."""


class StatusRow(NamedTuple):
    at: float
    """The time at which the run started."""
    repo: str
    cells: list[str]
    """The cells of the run's row in `status`."""
    goal: str
    reason: str
    progress: str
    """The distance or the figure from the baseline to the best, as in "distance 5 → 2". It is empty if there is none."""
    need: str
    """What the run waits for from a person, such as "answer" or "review". It is empty if nothing."""


def measure_journal(run: str) -> int:
    """Return the size of a run's journal. A journal only grows, so its size shows whether a row is current."""
    return os.stat(os.path.join(locate_run_folder(run), "journal.jsonl")).st_size


def read(run: str) -> StatusRow | None:
    """Return the cached row, or None if it is missing, damaged or out of date."""
    with suppress(OSError, ValueError, TypeError), open(_locate_cache(run), "rb") as file:
        version, size, *row = json.loads(file.read())
        if (version, size) == (_VERSION, measure_journal(run)):
            return StatusRow(*row)
    return None


def write(run: str, size: int, row: StatusRow) -> None:
    """Cache a row. The write need not be atomic, because a half-written row does not parse and is made again."""
    with suppress(OSError), open(_locate_cache(run), "w") as file:
        json.dump([_VERSION, size, *row], file)


def announce_change(run: str) -> None:
    """Tell the live page that a run has changed, by touching the folder that holds all runs.

    The page watches that one folder, and so need not watch each run that has ended.
    """
    with suppress(OSError):
        os.utime(os.path.dirname(locate_run_folder(run)))


def _locate_cache(run: str) -> str:
    return os.path.join(locate_run_folder(run), "brief.json")
