"""This module reads files that someone may have tampered with, and writes files that must not be lost."""

import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

_MAX_ERROR_LENGTH = 300

# Both commands make the copy share disk blocks with the original, if the file system can do that.
if sys.platform == "darwin":
    COPY_COMMAND = ["cp", "-cRp"]
else:
    COPY_COMMAND = ["cp", "-R", "--preserve=mode,timestamps", "--reflink=auto"]


def read_untrusted(path: Path, limit: int) -> bytes | None:
    """Read up to `limit` bytes of a regular file. Return None for a missing file, link, pipe or device."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            return None
        with open(descriptor, "rb", closefd=False) as file:
            return file.read(min(limit, os.fstat(descriptor).st_size))
    finally:
        os.close(descriptor)


def write_durably(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Replace a file completely or not at all. The data is on the disk when this function returns."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def is_folder(path: Path) -> bool:
    """Return True for a folder, and False for a link to a folder or a path too long for the system."""
    return os.path.isdir(path) and not os.path.islink(path)


def walk(path: Path, leave_out: Container[str] = ()) -> Iterator[Path]:
    """Yield a path and everything below it, folders first. Unlike `os.walk`, this works at any depth."""
    pending = [path]
    while pending:
        current = pending.pop()
        yield current
        if is_folder(current):
            pending += sorted(inner for inner in current.iterdir() if inner.name not in leave_out)


def remove(path: Path) -> None:
    """Remove a file, link or folder, including read-only folders. Links are never followed."""
    if path.is_symlink() or not path.is_dir():
        if os.path.lexists(path):
            path.unlink(missing_ok=True)
        return
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        # Something was read-only or too deeply nested. Use chmod and rm, which handle folders of any depth,
        # unlike Python's own functions.
        subprocess.run(["chmod", "-R", "u+rwX", path.absolute()], capture_output=True)
        process = subprocess.run(["rm", "-rf", path.absolute()], capture_output=True, errors="replace")
        if process.returncode:
            raise OSError(f"could not remove {path}: {process.stderr.strip()[-_MAX_ERROR_LENGTH:]}")
