"""This module defines what one run of a check left behind. All of it is untrusted."""

from dataclasses import dataclass
from pathlib import Path

REPORT_LIMIT = 64 << 20
"""A report or a side file may have at most this many bytes."""


@dataclass(frozen=True)
class Evidence:
    output: str
    """Standard output and standard error together, without terminal escape codes."""
    status: int | None
    """The exit status, or None if the check was killed."""
    side_file_folder: Path
    """The folder of the side files, in which the probes record the tools' results."""
    root: Path
    """The judge's checkout."""
    cwd: Path
