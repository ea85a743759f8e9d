"""This module reads the line of a user's file that a finding points at."""

from pathlib import Path

from shearpin.core.findings import Finding
from shearpin.core.text import strip_controls
from shearpin.system.decoding import decode
from shearpin.system.files import read_untrusted

_FILE_LIMIT = 2_000_000


def read_cited_line(root: Path, finding: Finding) -> str:
    """Return the line, or "" if the finding names none, or a file outside `root`."""
    if not finding.path or not finding.line or not (root / finding.path).resolve().is_relative_to(root):
        return ""
    lines = decode(read_untrusted(root / finding.path, _FILE_LIMIT) or b"").split("\n")
    text = "".join(lines[finding.line - 1 : finding.line])
    return strip_controls(text).rstrip().expandtabs(4)
