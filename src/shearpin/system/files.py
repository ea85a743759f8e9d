"""Reading files that someone else may have tampered with, and writing ones that must not be lost."""

import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

# Both share the disk's blocks with the original where the file system can.
COPY = (
    ["cp", "-cRp"]
    if sys.platform == "darwin"
    else ["cp", "-R", "--preserve=mode,timestamps", "--reflink=auto"]
)


def read_untrusted(path: Path, limit: int) -> bytes | None:
    """Up to `limit` bytes of a regular file, or None. A link, a pipe or a device in its place is None."""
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
    """Replace a file whole or not at all, and on the disk when this returns."""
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
    """Whether this is a folder itself, and not a link to one. A path too long for the system is none."""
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
    """Remove whatever is there, read-only folders included, without following a link."""
    if path.is_symlink() or not path.is_dir():
        if os.path.lexists(path):
            path.unlink(missing_ok=True)
        return
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        # These programs get through folders of any depth, which Python's own functions do not.
        subprocess.run(["chmod", "-R", "u+rwX", path.absolute()], capture_output=True)
        removed = subprocess.run(["rm", "-rf", path.absolute()], capture_output=True, errors="replace")
        if removed.returncode:
            raise OSError(f"could not remove {path}: {removed.stderr.strip()[-300:]}")
