"""This module changes a text file that a person may be saving at the same moment.

The file is written in place, so that its mode, owner and links stay the same. An editor saves in one of
two ways. If it renames a new file over the old one, its save always wins. If it writes in place, a Linux
file lease keeps the two writes apart: it is granted only while nobody else has the file open, and
whoever opens the file next waits until the lease ends. Without a lease, this module waits until the file
has not changed for a while.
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
_QUIET_SECONDS = 0.3
"""How long the file must have been unchanged, on a system that has no leases."""
_QUIET_SECONDS_WHILE_OPEN = 5.0
"""How long the file must have been unchanged, if a program such as a pager keeps it open."""
_TIMEOUT = 60.0
# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def read(path: Path) -> str:
    with _open(path, "r") as file:
        return _decode(_read_content(file, path), path)[0]


def edit(path: Path, change: Callable[[str], str], backup: Path) -> None:
    """Replace the file's text with `change(text)`, after copying the old bytes to `backup`.

    `change` gets the text with its byte-order mark and line ends as they are. It must be quick, and it is called
    again if someone saves the file in the meantime.
    """
    last_data, changed_at = None, time.monotonic()
    deadline = time.monotonic() + _TIMEOUT
    while time.monotonic() < deadline:
        with _open(path, "r+") as file:
            quiet_seconds = _take_lease(file)
            data = _read_content(file, path)
            if data != last_data:
                last_data, changed_at = data, time.monotonic()
            is_quiet = time.monotonic() - changed_at >= quiet_seconds
            if is_quiet and _try_to_replace(file, path, data, change, backup):
                return
        # Poll fast just after a change, and more slowly during a long wait.
        time.sleep(0.005 if time.monotonic() - changed_at < _QUIET_SECONDS else 0.05)
    raise MachineError(f"{path} could not be written, because some program never stops changing it")


def _try_to_replace(file: FileIO, path: Path, old: bytes, change: Callable[[str], str], backup: Path) -> bool:
    """Write the changed text. Return False, and write nothing, if someone else has saved the file meanwhile."""
    text, encoding = _decode(old, path)
    changed = change(text)
    if changed == text:
        return True
    new = changed.encode(encoding, errors="xmlcharrefreplace")
    # Keep a backup, because a power cut can leave a write in place half done.
    write_durably(backup, old)
    # Give up if an editor has renamed another file over this one, or has written to this one.
    if not (path.exists() and os.path.samestat(path.stat(), os.fstat(file.fileno()))):
        return False
    if _read_content(file, path) != old:
        return False
    try:
        # Grow the file with spaces first, so that a full disk is noticed while the old text is still whole.
        padding = (" " * len(new)).encode(encoding)[len(old) : len(new)]
        _write(file, padding, offset=len(old))
    except OSError:
        file.truncate(len(old))
        raise
    _write(file, new, offset=0)
    if len(new) < len(old):
        file.truncate(len(new))
    os.fsync(file.fileno())
    return True


def _write(file: FileIO, data: bytes, offset: int) -> None:
    if os.pwrite(file.fileno(), data, offset) < len(data):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), file.name)


def _take_lease(file: FileIO) -> float:
    """Try to take a lease, which lasts until the file is closed.

    Return the seconds for which the file must have been unchanged. With a lease, that is 0.
    """
    if sys.platform == "linux":
        try:
            # The kernel signals the lease's holder when someone waits for the file. The default signal would
            # end this process, so choose one that is ignored.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError as error:
            if error.errno == errno.EAGAIN:
                return _QUIET_SECONDS_WHILE_OPEN
            return _QUIET_SECONDS
        return 0
    return _QUIET_SECONDS


def _open(path: Path, mode: str) -> FileIO:
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a file")
    try:
        return FileIO(path, mode)
    except OSError as error:
        verb = "read" if mode == "r" or error.errno == errno.ENOENT else "written"
        raise UsageError(f"{path} cannot be {verb}: {error.strerror}") from None


def _read_content(file: FileIO, path: Path) -> bytes:
    data = os.pread(file.fileno(), SIZE_LIMIT + 1, 0)
    if len(data) > SIZE_LIMIT:
        raise UsageError(f"{path} is larger than the limit of {SIZE_LIMIT // 1000:,} KB")
    return data


def _decode(data: bytes, path: Path) -> tuple[str, str]:
    """Return the text, and an encoding that turns the text back into the same bytes."""
    unicode_encoding = _find_unicode_encoding(data)
    encodings = [unicode_encoding]
    if unicode_encoding == "utf-8":
        encodings += ["cp1252", "latin-1"]
    for encoding in encodings:
        try:
            return data.decode(encoding), encoding
        except UnicodeDecodeError:
            continue
    raise UsageError(f"{path} is not {unicode_encoding.upper()} text; save the file as UTF-8")


def _find_unicode_encoding(data: bytes) -> str:
    """Return a codec that leaves any byte-order mark in the text, so that it writes the same bytes back."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    # With no mark, a zero byte in the first character shows UTF-16, and its position shows the byte order.
    if data[:1] == b"\0":
        return "utf-16-be"
    if data[1:2] == b"\0":
        return "utf-16-le"
    return "utf-8"
