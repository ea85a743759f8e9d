"""This module makes a private folder without an overlay file system.

A private folder shows a job the user's files, but keeps the job's writes from reaching them. Here, small
entries are copied, and large ones are mounted read-only. The copies go in `folder.changes`, which is
mounted over the user's folder. A cache also gets the downloads of earlier runs, from `folder.saved`.
"""

import os
import shutil
import stat
import subprocess
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from shearpin.system.files import COPY_COMMAND
from shearpin.system.sandbox.mounts import Mount
from shearpin.system.sandbox.overlays import PrivateFolder
from shearpin.system.workspace.copy_plan import ENTRY_LIMIT, measure_up_to_limit

_MAX_COPIED_BYTES = 50_000_000
_MAX_COPIES = 3000
# The mounts are limited because bubblewrap takes at most 9,000 arguments, and its start-up time grows with
# the square of the number of mounts.
_MAX_MOUNTS = 200
# If one of these entries is too large to copy, it is left out rather than mounted read-only. Its tool fails
# on a read-only entry, but recreates a missing one.
_MUST_BE_WRITABLE = (
    *("pip", "uv", "pypoetry", "pdm", "pipenv", "pre-commit", "go-build", "golangci-lint", "ccache", "bazel"),
    *("node", "node-gyp", "pnpm", "yarn", "deno", "_cacache", "_npx", "_logs"),
    *("composer", "mise", "coursier"),
    *("pytest-of-*", "jest*", "node-compile-cache", "hsperfdata_*", "claude-*"),
    *("sessions", "projects", "tmp", "log", "snapshot", "storage", "*.db", "*.db-*", "*.sqlite*"),
)
# In these caches, every entry must be writable.
_PACKAGE_STORES = ("store", "berry", "cache", "registry", "git", "pkg", "repository", ".gradle", "packages")


def prepare(folder: PrivateFolder, other_mounts: Collection[Path]) -> list[Mount]:
    """Fill a private folder, taking the newest entries first. Return the mounts that show it to a job."""
    folder.storage.mkdir(parents=True, exist_ok=True)
    if folder.path.is_file():
        shutil.copy2(folder.path, folder.changes)
        return [_build_mount(folder)]
    folder.changes.mkdir(exist_ok=True)
    if folder.saved and folder.saved.is_dir():
        _copy(list(folder.saved.iterdir()), folder.changes)
    # An entry that holds another mount is never copied, since that mount may hide a secret.
    mount_parents = {parent for path in other_mounts for parent in path.parents}
    small: list[Path] = []
    read_only: list[Path] = []
    bytes_left: float = _MAX_COPIED_BYTES
    for entry in _list_newest_first(folder.path):
        if entry in other_mounts:
            continue
        if entry in mount_parents or os.path.ismount(entry):
            # Put the entry first, so that `_MAX_MOUNTS` does not drop it.
            read_only.insert(0, entry)
        elif len(small) < _MAX_COPIES and (size := _measure_copy(entry)) <= min(bytes_left, ENTRY_LIMIT):
            small.append(entry)
            bytes_left -= size
        elif not _must_be_writable(entry) and not entry.is_symlink():
            read_only.append(entry)
    _copy(small, folder.changes)
    return [_build_mount(folder), *(Mount(entry, "read") for entry in read_only[:_MAX_MOUNTS])]


def _build_mount(folder: PrivateFolder) -> Mount:
    return Mount(folder.path, "private", options=("--bind", str(folder.changes)))


def _list_newest_first(folder: Path) -> list[Path]:
    times = {}
    for name in os.listdir(folder):
        with suppress(OSError):
            times[folder / name] = (folder / name).lstat().st_mtime
    return sorted(times, key=times.__getitem__, reverse=True)


def _measure_copy(entry: Path) -> float:
    """Return the bytes that a copy would take. The size is infinite for what cannot be copied, such as a socket."""
    with suppress(OSError):
        if stat.S_IFMT(entry.lstat().st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
            return measure_up_to_limit(entry)
    return float("inf")


def _must_be_writable(entry: Path) -> bool:
    return entry.parent.name in _PACKAGE_STORES or any(
        fnmatch(entry.name, name) for name in _MUST_BE_WRITABLE
    )


def _copy(entries: list[Path], target: Path) -> None:
    if entries:
        # A temporary file may be deleted while it is being copied, so a failure is ignored.
        subprocess.run([*COPY_COMMAND, "--remove-destination", "--", *entries, target], capture_output=True)
