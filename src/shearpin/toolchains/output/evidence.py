"""What one run of a check left behind. All of it is untrusted."""

from dataclasses import dataclass
from pathlib import Path

REPORT_LIMIT = 64 << 20
"""Bytes of one report or side file."""


@dataclass(frozen=True)
class Evidence:
    output: str
    """Stdout and stderr merged, without escapes."""
    status: int | None
    reports: Path
    """The probes' side files."""
    root: Path
    """The judge's checkout."""
    cwd: Path
