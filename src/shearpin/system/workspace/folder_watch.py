"""This module learns from Linux's inotify which paths of a large checkout have been touched.

A touched path has not always changed, so git still compares each one. Only the folders of tracked files
are watched, since an ignored folder such as `node_modules` may hold far more files. Each file in a watched
folder is also watched itself, because a folder's watch misses a write through a hard link elsewhere.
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
from typing import ClassVar

from shearpin.system.files import is_folder
from shearpin.system.git import ignore_rules

# These are the bits of `<sys/inotify.h>`.
_ON_WRITES = 0x2 | 0x4 | 0x8  # modify, attributes and close after writing
_ON_ENTRIES = 0x40 | 0x80 | 0x100 | 0x200  # move out, move in, create and delete
_ON_THE_FOLDER = 0x400 | 0x800  # delete and move
_EVENTS_LOST = 0x2000 | 0x4000  # unmounted, and too many events
_WATCH_REMOVED = 0x8000
_ONLY_A_FOLDER, _DO_NOT_FOLLOW, _IS_FOLDER = 0x1000000, 0x2000000, 0x40000000
_EVENT_HEADER = struct.Struct("iIII")
"""An event has the watch's number, the bits, a cookie and the length of the name that follows."""
_WATCH_LIMIT_FILE = Path("/proc/sys/fs/inotify/max_user_watches")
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
    _open_watches: ClassVar["weakref.WeakSet[FolderWatch]"] = weakref.WeakSet()

    def __init__(self, root: Path, folders: Collection[str]) -> None:
        """Watch the root, and `folders` within it. Raise `OSError` if the system refuses, or has too few watches."""
        self._root, self._root_inode = root, root.stat().st_ino
        self._folders = {"", *folders}
        self._folders_by_number: dict[int, str] = {}
        self._files_by_number: dict[int, tuple[str, ...]] = {}
        """Maps a watch's number to the paths of its file. A file with hard links has several paths."""
        self.unwatched: set[str] = set()
        """The outermost folders that are not watched, apart from caches. Anything in them may have changed."""
        # The limit on watches is shared with the user's other programs, such as an editor. So all the
        # checkouts of this process take at most half of it.
        in_use = sum(len(watch._files_by_number) for watch in list(self._open_watches))
        self._max_watches = int(_WATCH_LIMIT_FILE.read_text()) // 2 - in_use
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor = _raise_if_failed(self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        self._close_descriptor = weakref.finalize(self, os.close, self._descriptor)
        pending = [""]
        while pending:
            for subfolder in self._watch_folder(pending.pop()):
                if subfolder in self._folders:
                    pending.append(subfolder)
                else:
                    self._note_unwatched(subfolder)
        self._open_watches.add(self)

    def close(self) -> None:
        self._open_watches.discard(self)
        self._close_descriptor()

    def take_touched_paths(self) -> set[str] | None:
        """Return the paths that were touched since the last call, or None if this watch can no longer tell."""
        touched: set[str] = set()
        for number, bits, name in self._read_events():
            if bits & _EVENTS_LOST:
                return None
            if number not in self._folders_by_number:
                touched.update(self._files_by_number.get(number, ()))
                if bits & _WATCH_REMOVED:
                    self._files_by_number.pop(number, None)
                continue
            if bits & (_ON_THE_FOLDER | _WATCH_REMOVED):
                return None
            path = posixpath.join(self._folders_by_number[number], name).rstrip("/")
            if not bits & _IS_FOLDER:
                touched.add(path)
            elif path in self._folders:
                return None
            else:
                self._note_unwatched(path)
        if self._root.stat().st_ino != self._root_inode:
            return None
        touched.discard(".git")
        try:
            # A touched path may now name another file, which has no watch yet.
            for path in touched:
                if not is_folder(self._root / path):
                    self._watch_file(path)
        except OSError:
            return None
        return touched

    def _watch_folder(self, folder: str) -> list[str]:
        """Watch one folder and its files, and return its subfolders."""
        number = self._add_watch(folder, _ON_WRITES | _ON_ENTRIES | _ON_THE_FOLDER | _ONLY_A_FOLDER)
        self._folders_by_number[number] = folder
        subfolders = []
        with os.scandir(self._root / folder) as entries:
            for entry in entries:
                path = f"{folder}/{entry.name}" if folder else entry.name
                if entry.is_dir(follow_symlinks=False):
                    subfolders.append(path)
                else:
                    self._watch_file(path)
        return subfolders

    def _watch_file(self, path: str) -> None:
        with suppress(FileNotFoundError):
            number = self._add_watch(path, _ON_WRITES)
            if path not in (known := self._files_by_number.get(number, ())):
                self._files_by_number[number] = (*known, path)

    def _add_watch(self, path: str, bits: int) -> int:
        if len(self._folders_by_number) + len(self._files_by_number) >= self._max_watches:
            raise OSError("there are too many files to watch")
        full_path = os.fsencode(f"{self._root}/{path}".rstrip("/"))
        return _raise_if_failed(
            self._libc.inotify_add_watch(self._descriptor, full_path, bits | _DO_NOT_FOLLOW)
        )

    def _note_unwatched(self, folder: str) -> None:
        if folder != ".git" and not ignore_rules.is_cache(folder):
            self.unwatched.add(folder)

    def _read_events(self) -> Iterator[tuple[int, int, str]]:
        with suppress(BlockingIOError):
            while data := os.read(self._descriptor, 65536):
                offset = 0
                while offset < len(data):
                    number, bits, _, length = _EVENT_HEADER.unpack_from(data, offset)
                    offset += _EVENT_HEADER.size + length
                    yield number, bits, os.fsdecode(data[offset - length : offset].rstrip(b"\0"))


def _raise_if_failed(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
