"""This module snapshots the files of a workspace, and resets them to any snapshot."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.events import Snapshot
from shearpin.system.files import remove
from shearpin.system.git import ignore_rules
from shearpin.system.git.repository import (
    MAX_UNTRACKED_FILE_BYTES,
    list_empty_folders,
    list_untracked_entries,
    measure_file,
    select_empty_folders,
)
from shearpin.system.git.runner import Git
from shearpin.system.git.snapshot_store import ChangedFile, SnapshotStore
from shearpin.system.workspace.file_scan import EarlyScan, Scan, Scanner
from shearpin.system.workspace.stub_git import write_stub_git

MAX_NEW_BYTES_PER_TURN = 200_000_000
"""The new files of one turn may have at most this many bytes in all."""
_MAX_PATHS_TO_RESTORE = 50
"""Up to this many paths are checked out by name. For more, the whole tree is reset."""


@dataclass(frozen=True)
class SnapshotResult:
    snapshot: Snapshot
    changes: list[ChangedFile]
    oversized: dict[str, int]
    """The size of each file that was too large to be part of the snapshot."""


class Checkout:
    def __init__(self, store: SnapshotStore, root: Path, index: Path) -> None:
        self.store, self.root, self._index = store, root, index
        self._git = Git.for_private_directory(store.path, root, index)
        self._scanner = Scanner(store, self._git)
        self._early_scan: EarlyScan | None = None
        self._seen_versions: set[tuple[str, int, int]] = set()
        """The path, size and modification time of each file version that `_rewrite` has replaced."""
        self._has_oversized_files = False
        self._recorded_outputs: set[str] | None = None
        """The ignored files that `record_outputs` found, or None if that method has not been called."""
        self._empty_folders: list[str] = []
        self.current_snapshot: Snapshot | None = None
        """The snapshot that the files were last moved to or saved as."""
        # Remove any index and lock that a killed Shearpin has left behind.
        index.unlink(missing_ok=True)
        index.with_name(f"{index.name}.lock").unlink(missing_ok=True)

    def clear(self) -> None:
        """Remove every file, so that the next `move` checks out all of its snapshot."""
        self.await_scan()
        self._scanner.stop_watch()
        remove(self.root)
        self._index.unlink(missing_ok=True)
        self.current_snapshot = None

    def adopt(self, snapshot: Snapshot) -> None:
        """Treat the files that are already in the folder as work done on top of `snapshot`."""
        self._scanner.stop_watch()
        self._git("read-tree", snapshot.tree)
        self.current_snapshot = snapshot

    def move(self, snapshot: Snapshot) -> None:
        """Reset the files to `snapshot`, whatever was done to them. Ignored files stay."""
        self._restore_root()
        if self.current_snapshot is None and self.store.lfs_exclusions.exists():
            # Check out HEAD first, skipping the LFS objects that the user never downloaded, because LFS is
            # slow to give up on a missing object. The exclusions are paths, so they are right only for HEAD.
            # The code below then moves from HEAD to `snapshot`.
            self.current_snapshot = self.store.resolve_snapshot("HEAD")
            self._git(
                "-c",
                f"include.path={self.store.lfs_exclusions}",
                "read-tree",
                "-u",
                "--reset",
                self.current_snapshot.tree,
            )
            self._empty_folders = list_empty_folders(self._git)
        if self.current_snapshot is None:
            self._git("read-tree", "-u", "--reset", snapshot.tree)
            untracked = list_untracked_entries(self._git)
            self._empty_folders = select_empty_folders(self.root, untracked)
            self._scanner.start_watch(snapshot.tree, self._index, untracked)
        else:
            scan = self.await_scan() or self._scanner.scan()
            self.discard(scan.new)
            changes = self.store.list_changes(self.current_snapshot.tree, snapshot.tree)
            if paths := scan.edited + [change.path for change in changes]:
                self._rewrite(snapshot, paths)
            deletes_a_file = not all(change.new for change in changes)
            if self._recorded_outputs is not None and deletes_a_file:
                self.discard(sorted(self.list_outputs() - self._recorded_outputs))
            if any(os.path.basename(path) == ".gitignore" for path in paths):
                # The ignore rules have changed, so remove the files that only the old rules were hiding.
                self.discard(self.list_untracked())
        for folder in self._empty_folders:
            with suppress(OSError):
                (self.root / folder).mkdir(parents=True, exist_ok=True)
        self._set_current_snapshot(snapshot)

    def scan_early(self, count_jobs: Callable[[], int]) -> None:
        """Start to scan, in the background, for what the next `move` must undo.

        If `count_jobs` shows by then that another job has run, `move` scans again.
        """
        self.await_scan()
        self._restore_root()
        self._early_scan = EarlyScan(self._scanner, count_jobs)

    def await_scan(self) -> Scan | None:
        """Wait until no background scan is reading the checkout. Return its result, if that is still valid."""
        early_scan, self._early_scan = self._early_scan, None
        if early_scan is None:
            return None
        return early_scan.await_result()

    def return_to(self, snapshot: Snapshot) -> None:
        """Move to `snapshot`, skipping the scan if possible.

        The files must be untouched since the last move or snapshot.
        """
        if self.current_snapshot == snapshot and not self._has_oversized_files:
            self._set_current_snapshot(snapshot)
        else:
            self.move(snapshot)

    def _set_current_snapshot(self, snapshot: Snapshot) -> None:
        """Note the snapshot, and give the checkout a stub `.git` whose HEAD is that snapshot."""
        self.current_snapshot, self._has_oversized_files = snapshot, False
        write_stub_git(self.root, self.store.path, snapshot.commit, self._index)

    def take_snapshot(self, message: str, on_change: Callable[[], None] | None = None) -> SnapshotResult:
        """Snapshot the files, as one commit on top of the snapshot that they came from.

        If any file has changed, `on_change` is called after the scan. The remaining work needs only one
        core, so the caller can start other work then.
        """
        assert self.current_snapshot
        self._restore_root()
        scan = self._scanner.scan()
        paths = [path for path in scan.edited if not ignore_rules.is_cache(path)] + scan.new
        if paths and on_change:
            on_change()
        oversized = self._find_oversized(scan)
        self._has_oversized_files = bool(oversized)
        self._git.stage(path for path in paths if path not in oversized)
        tree = self.current_snapshot.tree
        if paths:
            tree = self._git.text("write-tree")
        changes = self.store.list_changes(self.current_snapshot.tree, tree)
        if changes:
            self.current_snapshot = self.store.commit(tree, self.current_snapshot.commit, message)
        return SnapshotResult(self.current_snapshot, changes, oversized)

    def keep_untracked(self) -> None:
        """Leave the current untracked files out of all snapshots.

        `move` then keeps these files, and they are not reported as a change.
        """
        self.store.exclude(self.list_untracked())
        if self._recorded_outputs is not None:
            self.record_outputs()

    def list_untracked(self) -> list[str]:
        return self._scanner.scan().new

    def record_outputs(self) -> None:
        """Record the ignored files that exist now, such as the output of a build.

        When a later move deletes a file, it also deletes every ignored file that is not in this record.
        That is needed because few builds remove the output of a source file that is gone.
        """
        self._recorded_outputs = self.list_outputs()

    def list_outputs(self) -> set[str]:
        return self._scanner.list_outputs()

    def _restore_root(self) -> None:
        """Recreate the root folder if a job has deleted it, or replaced it with a file or a link."""
        if self.root.is_symlink() or not self.root.is_dir():
            remove(self.root)
            self.root.mkdir(parents=True)

    def _find_oversized(self, scan: Scan) -> dict[str, int]:
        sizes = {path: measure_file(self.root / path) for path in scan.new}
        if sum(sizes.values()) > MAX_NEW_BYTES_PER_TURN:
            return sizes
        oversized = {path: length for path, length in sizes.items() if length > MAX_UNTRACKED_FILE_BYTES}
        for path in scan.edited:
            # A tracked file is oversized only if it exceeds the limit and has also more than doubled.
            # `:0:PATH` is git's name for its version in the index.
            length = measure_file(self.root / path)
            if length > MAX_UNTRACKED_FILE_BYTES and length > 2 * int(
                self._git.text("cat-file", "-s", f":0:{path}")
            ):
                oversized[path] = length
        return oversized

    def discard(self, paths: list[str]) -> None:
        """Remove untracked files, and the folders that this leaves empty."""
        for path in paths:
            remove(self.root / path)
            with suppress(OSError):
                while path := os.path.dirname(path):
                    # A nested repository with no file left counts as empty. `rmdir` raises at the first folder
                    # that is not empty, which ends the climb.
                    if os.listdir(self.root / path) == [".git"]:
                        remove(self.root / path / ".git")
                    os.rmdir(self.root / path)

    def remove_folder(self, folder: str) -> None:
        """Remove a folder with everything in it. The next `move` brings back only its tracked files."""
        remove(self.root / folder)
        self._empty_folders = [path for path in self._empty_folders if not Path(path).is_relative_to(folder)]

    def _rewrite(self, snapshot: Snapshot, paths: list[str]) -> None:
        """Check out some paths in such a way that no cache can mistake a new file for an old one.

        Python, pytest and mypy recognise a file by its size and its time in whole seconds. So if a new
        file has the same size and time as an earlier version, its time is moved forward.
        """
        self._seen_versions.update(filter(None, map(self._read_version, paths)))
        names = set(paths)
        # One path lies inside another when a file has become a folder, or the reverse.
        nested = (str(parent) in names for path in names for parent in Path(path).parents)
        if (
            len(paths) > _MAX_PATHS_TO_RESTORE
            or any(nested)
            or any(path.endswith(".gitattributes") for path in paths)
        ):
            self._git("read-tree", "-u", "--reset", snapshot.tree)
        else:
            # `restore` takes a quarter of the time in a large tree, because it does not look
            # at every file again.
            options = (f"--source={snapshot.tree}", "--staged", "--worktree")
            self._git("--literal-pathspecs", "restore", *options, "--", *names)
        lookalikes = [path for path in paths if self._read_version(path) in self._seen_versions]
        for path in lookalikes:
            while (version := self._read_version(path)) and version in self._seen_versions:
                _, _, seconds = version
                os.utime(self.root / path, (seconds + 1, seconds + 1), follow_symlinks=False)
        self._git.stage(lookalikes)

    def _read_version(self, path: str) -> tuple[str, int, int] | None:
        try:
            status = os.lstat(self.root / path)
        except OSError:
            return None
        return path, status.st_size, int(status.st_mtime)
