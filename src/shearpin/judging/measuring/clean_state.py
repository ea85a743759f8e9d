"""This module puts a workspace back as it was before a sample, which is one run of the benchmark.

No sample can then leave an answer for the next.

Everything counts: ignored files, installed packages, and the sandbox's temporary folders and caches. Copying all of
that for each sample would be slow. So new files are deleted, and only those files are saved that some sample has
been seen to change. The first time that a file changes there is no saved copy, so the workspace is rebuilt.
"""

import os
import shutil
import stat
from pathlib import Path
from typing import NamedTuple

from shearpin.system.files import remove


class _FileStamp(NamedTuple):
    mode: int
    inode: int
    changed_at: int
    """The time of the last change to the file or its metadata. Unlike the time of modification, no command can set it."""


class CleanState:
    def __init__(self, root: Path, storage: Path) -> None:
        """`root` is the workspace's folder. The saved files go in `storage`, where no sandboxed command can reach them."""
        self._root, self._storage = str(root), storage
        self._stamps: dict[str, _FileStamp] = {}
        self._changing_paths: set[str] = set()
        self._copies: dict[str, Path] = {}

    def record(self) -> None:
        """Record the files as they are now. That is the state to which `restore` returns."""
        self._stamps = self._scan(remove_new=False)
        remove(self._storage)
        self._storage.mkdir()
        self._copies = {}
        for number, path in enumerate(self._changing_paths & self._stamps.keys()):
            if stat.S_ISREG(self._stamps[path].mode) or stat.S_ISLNK(self._stamps[path].mode):
                self._copies[path] = self._storage / str(number)
                shutil.copy2(path, self._copies[path], follow_symlinks=False)

    def restore(self) -> bool:
        """Undo all changes since `record`. Return False if the workspace must be built again for that."""
        try:
            stamps = self._scan(remove_new=True)
        except OSError:
            return False
        changed = {path for path, stamp in self._stamps.items() if stamps.get(path) != stamp}
        self._changing_paths |= changed
        if not changed <= self._copies.keys():
            return False
        for path in changed:
            remove(Path(path))
            shutil.copy2(self._copies[path], path, follow_symlinks=False)
            self._stamps[path] = _read_stamp(os.lstat(path))
        return True

    def _scan(self, *, remove_new: bool) -> dict[str, _FileStamp]:
        stamps, pending = {}, [self._root]
        while pending:
            for entry in list(os.scandir(pending.pop())):
                if self._belongs_to_sandbox(entry.path):
                    continue
                if remove_new and entry.path not in self._stamps:
                    remove(Path(entry.path))
                    continue
                stamps[entry.path] = _read_stamp(entry.stat(follow_symlinks=False))
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
        return stamps

    def _belongs_to_sandbox(self, path: str) -> bool:
        """Return True for what the sandbox itself rewrites for each command, such as `private/NAME/work`.
        See `system/sandbox`.
        """
        if not path.endswith(("/work", "/fstab", "/network", "/srt")):
            return False
        parts = Path(path).relative_to(self._root).parts
        return parts[0] == "private" and len(parts) <= 3


def _read_stamp(status: os.stat_result) -> _FileStamp:
    if stat.S_ISDIR(status.st_mode):
        # A folder's time changes with its entries, which are compared one by one.
        return _FileStamp(status.st_mode, status.st_ino, 0)
    return _FileStamp(status.st_mode, status.st_ino, status.st_ctime_ns)
