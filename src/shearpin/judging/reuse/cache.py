"""This module keeps entries in the state folder, where no sandboxed job can read or write.

An entry that is missing, damaged or too old reads as None, and a failure to write one only costs time later.
"""

import os
import tempfile
import time
import zlib
from contextlib import suppress
from pathlib import Path

from shearpin.system import home

MAX_AGE_SECONDS = 3600
"""Entries expire, because a key cannot show that a database or the network has changed.

An hour is acceptable, because a run that lasts an hour also relies on a baseline result of that age.
"""
MAX_ENTRIES, MAX_ENTRY_BYTES = 50, 2_000_000


def locate_folder() -> Path:
    return Path(home.locate_state_folder(), "verdicts")


def read(key: str) -> bytes | None:
    path = locate_folder() / key
    with suppress(OSError, zlib.error):
        # A time in the future means that the clock was set back, and so that the age is unknown.
        if 0 <= time.time() - path.stat().st_mtime <= MAX_AGE_SECONDS:
            # zlib's checksum reveals any damage.
            return zlib.decompress(path.read_bytes())
    return None


def write(key: str, content: bytes) -> None:
    data, folder = zlib.compress(content, level=1), locate_folder()
    if len(data) > MAX_ENTRY_BYTES:
        return
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(dir=folder)
        with open(descriptor, "wb") as file:
            file.write(data)
        os.replace(partial, folder / key)
    with suppress(OSError):
        for number, path in enumerate(sorted(folder.iterdir(), key=os.path.getmtime, reverse=True)):
            if number >= MAX_ENTRIES or time.time() - path.stat().st_mtime > MAX_AGE_SECONDS:
                path.unlink()


def forget(key: str) -> None:
    with suppress(OSError):
        (locate_folder() / key).unlink()
