"""This module prepares the output streams. It uses only the standard library, for the commands that must start quickly."""

import sys
from typing import TextIO


def get_output_stream(stderr: bool = False) -> TextIO:
    """Return standard output or error, set to print `?` for a character that its encoding lacks."""
    stream = sys.stderr if stderr else sys.stdout
    if reconfigure := getattr(stream, "reconfigure", None):
        reconfigure(errors="replace")
    return stream
