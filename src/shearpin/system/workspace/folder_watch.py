"""This module learns from Linux's inotify which paths of a large checkout have been touched.

A touched path has not always changed, so git still compares each one. Only the folders of tracked files are watched,
since a folder of packages may hold very many more. As with git's own file monitor, a write is missed if it goes
through a hard link that lies in no watched folder, or is gone again.
"""

import ctypes
import os
import posixpath
import struct
import sys
import weakref
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from shearpin.system.git import ignore_rules

# These are the bits of `<sys/inotify.h>`.
_ON_ENTRIES = (
    0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200
)  # modify, attributes, close, move, create and delete
_ON_THE_FOLDER = 0x400 | 0x800  # delete and move
_WATCH_ENDED = 0x2000 | 0x4000 | 0x8000  # unmounted, too many events, and removed
_ONLY_A_REAL_FOLDER = 0x1000000 | 0x2000000
_IS_FOLDER = 0x40000000
_EVENT_HEADER = struct.Struct("iIII")
"""An event has the watch's number, the bits, a cookie and the length of the name that follows."""
_MAX_FOLDERS = 10_000
"""The user's editor draws on the same allowance of watches."""
_LOCAL_FILE_SYSTEMS = ("ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "zfs", "tmpfs", "overlay")


def can_watch(root: Path) -> bool:
    """Return False outside Linux, and on a file system that another machine could write to unseen."""
    if sys.platform != "linux":
        return False
    import psutil

    kinds = {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
    kind = next((kinds[str(folder)] for folder in (root, *root.parents) if str(folder) in kinds), None)
    return kind in _LOCAL_FILE_SYSTEMS


class FolderWatch:
    def __init__(self, root: Path, folders: Collection[str]) -> None:
        """Watch the root, and `folders` within it. Raise `OSError` if the system refuses."""
        if len(folders) > _MAX_FOLDERS:
            raise OSError("there are too many folders to watch")
        self._root, self._root_inode = root, root.stat().st_ino
        self._folders = {"", *folders}
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor = _check(self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        self.close = weakref.finalize(self, os.close, self._descriptor)
        self._folders_by_number: dict[int, str] = {}
        self.unwatched: set[str] = set()
        """The outermost folders that are not watched, apart from caches. Anything in them may have changed."""
        pending = [""]
        while pending:
            for subfolder in self._add_watch(pending.pop()):
                if subfolder in self._folders:
                    pending.append(subfolder)
                else:
                    self._note_unwatched(subfolder)

    def take_touched_paths(self) -> set[str] | None:
        """Return the paths that were touched since the last call, or None if this watch can no longer tell."""
        touched = set()
        for number, bits, name in self._read_events():
            if bits & (_ON_THE_FOLDER | _WATCH_ENDED):
                return None
            path = posixpath.join(self._folders_by_number[number], name).rstrip("/")
            if not bits & _IS_FOLDER:
                touched.add(path)
            elif path in self._folders:
                return None
            else:
                self._note_unwatched(path)
        if self._root.stat().st_ino != self._root_inode or any(map(self._has_other_names, touched)):
            return None
        return touched - {".git"}

    def _add_watch(self, folder: str) -> list[str]:
        """Watch one folder, and return its subfolders."""
        bits = _ON_ENTRIES | _ON_THE_FOLDER | _ONLY_A_REAL_FOLDER
        number = _check(self._libc.inotify_add_watch(self._descriptor, bytes(self._root / folder), bits))
        self._folders_by_number[number] = folder
        with os.scandir(self._root / folder) as entries:
            return [
                posixpath.join(folder, entry.name) for entry in entries if entry.is_dir(follow_symlinks=False)
            ]

    def _note_unwatched(self, folder: str) -> None:
        if folder != ".git" and not ignore_rules.is_cache(folder):
            self.unwatched.add(folder)

    def _has_other_names(self, path: str) -> bool:
        """Return True for a hard link, since a write to it changes another path too."""
        try:
            return os.lstat(self._root / path).st_nlink > 1
        except OSError:
            return False

    def _read_events(self) -> Iterator[tuple[int, int, str]]:
        with suppress(BlockingIOError):
            while data := os.read(self._descriptor, 65536):
                offset = 0
                while offset < len(data):
                    number, bits, _, length = _EVENT_HEADER.unpack_from(data, offset)
                    offset += _EVENT_HEADER.size + length
                    yield number, bits, os.fsdecode(data[offset - length : offset].rstrip(b"\0"))


def _check(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
