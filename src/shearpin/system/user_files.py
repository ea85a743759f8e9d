"""Looking into a file of the user's, where nothing is lost if it cannot be read."""

import os
from pathlib import Path

from shearpin.system.decoding import decode
from shearpin.system.files import read_untrusted


def text_of(path: Path, limit: int = 1_000_000) -> str:
    """Its first `limit` bytes as text, or nothing. A link is followed, since people keep settings behind them."""
    return decode(read_untrusted(Path(os.path.realpath(path)), limit) or b"")
