"""Where text for a person goes. Standard library only, for the commands that must start quickly."""

import sys
from typing import TextIO


def stream(stderr: bool = False) -> TextIO:
    """A character that its encoding lacks becomes `?`, and is no error."""
    chosen = sys.stderr if stderr else sys.stdout
    if reconfigure := getattr(chosen, "reconfigure", None):
        reconfigure(errors="replace")
    return chosen
