"""Changing a text file that a person may be saving at the same moment.

The file is written in place, so its mode, owner and links stay, and a save that replaces it by renaming always
wins. Against a save in place, Linux grants a lease: it is given only while nobody else has the file open, and
whoever opens the file next waits until it ends. Where there is no lease, the file must have been still for a while.
"""

import codecs
import errno
import fcntl
import os
import signal
import sys
import time
from collections.abc import Callable
from io import FileIO
from pathlib import Path

from shearpin.core.errors import MachineError, UsageError
from shearpin.system.files import write_durably

SIZE_LIMIT = 1_000_000
_STILL = 0.3
"""Seconds without a change, where the system has no leases."""
_STILL_BUT_OPEN = 5.0
"""Where some program, such as a pager, keeps the file open."""
_PATIENCE = 60.0
# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def read(path: Path) -> str:
    with _opened(path, "r") as file:
        return _decoded(_content(file, path), path)[0]


def edit(path: Path, change: Callable[[str], str], backup: Path) -> None:
    """`change` gets the text with its byte-order mark and line ends as they are. It must be quick."""
    seen, since, deadline = None, time.monotonic(), time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        with _opened(path, "r+") as file:
            wait, data = _lease(file), _content(file, path)
            if data != seen:
                seen, since = data, time.monotonic()
            if time.monotonic() - since >= wait and _replace(file, path, data, change, backup):
                return
        time.sleep(0.005 if time.monotonic() - since < _STILL else 0.05)
    raise MachineError(f"{path} could not be written, because some program never stops changing it")


def _replace(file: FileIO, path: Path, old: bytes, change: Callable[[str], str], backup: Path) -> bool:
    text, encoding = _decoded(old, path)
    if (changed := change(text)) == text:
        return True
    new = changed.encode(encoding, errors="xmlcharrefreplace")
    # A power cut can tear a write in place.
    write_durably(backup, old)
    if not (path.exists() and os.path.samestat(path.stat(), os.fstat(file.fileno()))):
        return False
    if _content(file, path) != old:
        return False
    try:
        # Room first, so that a full disk shows while the text is still whole.
        _write(file, (" " * len(new)).encode(encoding)[len(old) : len(new)], len(old))
    except OSError:
        file.truncate(len(old))
        raise
    _write(file, new, 0)
    if len(new) < len(old):
        file.truncate(len(new))
    os.fsync(file.fileno())
    return True


def _write(file: FileIO, data: bytes, at: int) -> None:
    if os.pwrite(file.fileno(), data, at) < len(data):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), file.name)


def _lease(file: FileIO) -> float:
    """Takes it until the file is closed. Returns how long the file must have been still, which is then 0."""
    if sys.platform == "linux":
        try:
            # The usual signal that someone is waiting would end this process. This one is ignored.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError as error:
            return _STILL_BUT_OPEN if error.errno == errno.EAGAIN else _STILL
        return 0
    return _STILL


def _opened(path: Path, mode: str) -> FileIO:
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a file")
    try:
        return FileIO(path, mode)
    except OSError as error:
        verb = "read" if mode == "r" or error.errno == errno.ENOENT else "written"
        raise UsageError(f"{path} cannot be {verb}: {error.strerror}") from None


def _content(file: FileIO, path: Path) -> bytes:
    data = os.pread(file.fileno(), SIZE_LIMIT + 1, 0)
    if len(data) > SIZE_LIMIT:
        raise UsageError(f"{path} is larger than the limit of {SIZE_LIMIT // 1000:,} KB")
    return data


def _decoded(data: bytes, path: Path) -> tuple[str, str]:
    """The text, and an encoding that turns it back into the same bytes."""
    first = _find_unicode_encoding(data)
    for encoding in (first, "cp1252", "latin-1") if first == "utf-8" else (first,):
        try:
            return data.decode(encoding), encoding
        except UnicodeDecodeError:
            continue
    raise UsageError(f"{path} is not {first.upper()} text; save the file as UTF-8")


def _find_unicode_encoding(data: bytes) -> str:
    """Return a codec that leaves any byte-order mark in the text, so that it writes the same bytes back."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    if data[:1] == b"\0":
        return "utf-16-be"
    if data[1:2] == b"\0":
        return "utf-16-le"
    return "utf-8"
