"""This module reads a file of the user's in cases where nothing is lost if the file cannot be read."""

import os
from pathlib import Path

from shearpin.system.decoding import decode
from shearpin.system.files import read_untrusted


def read_text_or_empty(path: Path, limit: int = 1_000_000) -> str:
    """Return the first `limit` bytes of a file as text, or an empty string if it cannot be read.

    A link is followed, because people often keep their settings behind links.
    """
    return decode(read_untrusted(Path(os.path.realpath(path)), limit) or b"")
