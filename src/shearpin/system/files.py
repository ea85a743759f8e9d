"""Reading files that someone else may have tampered with, and writing ones that must not be lost."""

import os
import shutil
import stat
from pathlib import Path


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


def write_durably(path: Path, data: bytes) -> None:
    """Replace a file whole or not at all, and on the disk when this returns."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with open(partial, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove(path: Path) -> None:
    """Remove whatever is there, read-only folders included, without following a link."""
    if path.is_symlink() or not path.is_dir():
        if os.path.lexists(path):
            path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(0o700)
        for folder, children, _ in os.walk(path):
            for child in children:
                if not os.path.islink(inner := os.path.join(folder, child)):
                    os.chmod(inner, 0o700)
        shutil.rmtree(path)
