"""A folder of files that can be snapshotted and moved to a snapshot: the agent's, or the judge's."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.events import Snapshot
from shearpin.system.files import remove
from shearpin.system.git import ignore_rules
from shearpin.system.git.repository import FILE_LIMIT, empty_folders, size
from shearpin.system.git.runner import Git
from shearpin.system.git.snapshot_store import ChangedFile, SnapshotStore
from shearpin.system.workspace.file_scan import EarlyScan, Scan, Scanner
from shearpin.system.workspace.stub_git import write_facade

TURN_LIMIT = 200_000_000
"""Bytes of new files in one turn."""
_FEW = 50


@dataclass(frozen=True)
class SnapshotResult:
    snapshot: Snapshot
    changes: list[ChangedFile]
    oversized: dict[str, int]


class Checkout:
    def __init__(self, store: SnapshotStore, root: Path, index: Path) -> None:
        self.store, self.root, self._index = store, root, index
        self._git = Git.private(store.path, root, index)
        self._scanner = Scanner(store, self._git)
        self._early: EarlyScan | None = None
        self._versions: set[tuple[str, int, int]] = set()
        self._strays = False
        self._sealed: set[str] | None = None
        self._empty_folders: list[str] = []
        self.at: Snapshot | None = None
        # A supervisor that was killed may have left both.
        index.unlink(missing_ok=True)
        index.with_name(f"{index.name}.lock").unlink(missing_ok=True)

    def clear(self) -> None:
        """Remove every file, so that the next `move` checks out all of its snapshot."""
        self.await_scan()
        remove(self.root)
        self._index.unlink(missing_ok=True)
        self.at = None

    def adopt(self, snapshot: Snapshot) -> None:
        """Take the files that are there as work done on top of `snapshot`."""
        self._git("read-tree", snapshot.tree)
        self.at = snapshot

    def move(self, snapshot: Snapshot) -> None:
        """Make the files those of `snapshot`, whatever was done to them. Ignored files stay."""
        self._mend_root()
        if self.at is None and self.store.lfs_exclusions.exists():
            # LFS is slow to give up on a missing object. The exclusions go by path, so they hold only for HEAD.
            self.at = self.store.snapshot_of("HEAD")
            self._git(
                "-c", f"include.path={self.store.lfs_exclusions}", "read-tree", "-u", "--reset", self.at.tree
            )
            self._empty_folders = empty_folders(self._git)
        if self.at is None:
            self._git("read-tree", "-u", "--reset", snapshot.tree)
            self._empty_folders = empty_folders(self._git)
        else:
            found = self.await_scan() or self._scanner.scan()
            self.discard(found.new)
            changes = self.store.changes(self.at.tree, snapshot.tree)
            if paths := found.edited + [change.path for change in changes]:
                self._rewrite(snapshot, paths)
            if self._sealed is not None and not all(change.new for change in changes):
                self.discard(sorted(self.outputs() - self._sealed))
            if any(os.path.basename(path) == ".gitignore" for path in paths):
                # What the rules that just went had been hiding.
                self.discard(self.untracked())
        for folder in self._empty_folders:
            with suppress(OSError):
                (self.root / folder).mkdir(parents=True, exist_ok=True)
        self._settle(snapshot)

    def scan_early(self, jobs: Callable[[], int]) -> None:
        """Begin to find what the next `move` must undo. If the count of `jobs` has risen by then, it looks again."""
        self.await_scan()
        self._mend_root()
        self._early = EarlyScan(self._scanner, jobs)

    def await_scan(self) -> Scan | None:
        """Let an early scan end, so that nothing is at work here. Returns what it found, if that still holds."""
        early, self._early = self._early, None
        return early.result() if early else None

    def return_to(self, snapshot: Snapshot) -> None:
        """Like `move`, for a checkout that nothing has touched since it was last moved or snapshotted."""
        if self.at == snapshot and not self._strays:
            self._settle(snapshot)
        else:
            self.move(snapshot)

    def _settle(self, snapshot: Snapshot) -> None:
        self.at, self._strays = snapshot, False
        write_facade(self.root, self.store.path, snapshot.commit, self._index)

    def take(self, message: str, meanwhile: Callable[[], None] | None = None) -> SnapshotResult:
        """Snapshot the files, as one commit on top of the snapshot that they came from.

        `meanwhile` is called if any has changed, when the rest of the work needs only one core.
        """
        assert self.at
        self._mend_root()
        found = self._scanner.scan()
        paths = [path for path in found.edited if not ignore_rules.is_cache(path)] + found.new
        if paths and meanwhile:
            meanwhile()
        oversized = self._oversized(found)
        self._strays = bool(oversized)
        self._git.stage(path for path in paths if path not in oversized)
        tree = self._git.text("write-tree") if paths else self.at.tree
        changes = self.store.changes(self.at.tree, tree)
        if changes:
            self.at = self.store.commit(tree, self.at.commit, message)
        return SnapshotResult(self.at, changes, oversized)

    def keep_untracked(self) -> None:
        """Make the untracked files that are there now part of the environment, rather than a change."""
        self.store.exclude(self.untracked())
        if self._sealed is not None:
            self.seal()

    def untracked(self) -> list[str]:
        return self._scanner.scan().new

    def seal(self) -> None:
        """From now on, when a move removes a file, remove the ignored files that have appeared since.

        Few builds clear out what they once made from a source that is gone.
        """
        self._sealed = self.outputs()

    def outputs(self) -> set[str]:
        return self._scanner.outputs()

    def _mend_root(self) -> None:
        if self.root.is_symlink() or not self.root.is_dir():
            remove(self.root)
            self.root.mkdir(parents=True)

    def _oversized(self, scan: Scan) -> dict[str, int]:
        sizes = {path: size(self.root / path) for path in scan.new}
        if sum(sizes.values()) > TURN_LIMIT:
            return sizes
        found = {path: length for path, length in sizes.items() if length > FILE_LIMIT}
        for path in scan.edited:
            # A file that was large already may be edited, but not doubled.
            length = size(self.root / path)
            if length > FILE_LIMIT and length > 2 * int(self._git.text("cat-file", "-s", f":0:{path}")):
                found[path] = length
        return found

    def discard(self, paths: list[str]) -> None:
        """Remove untracked files, and the folders that this leaves empty."""
        for path in paths:
            remove(self.root / path)
            with suppress(OSError):
                while path := os.path.dirname(path):
                    if os.listdir(self.root / path) == [".git"]:
                        remove(self.root / path / ".git")
                    os.rmdir(self.root / path)

    def remove_folder(self, folder: str) -> None:
        """Remove a folder with all that is in it. The next `move` brings back only its tracked files."""
        remove(self.root / folder)
        self._empty_folders = [path for path in self._empty_folders if not Path(path).is_relative_to(folder)]

    def _rewrite(self, snapshot: Snapshot, paths: list[str]) -> None:
        """Check out, so that no cache can take a new file for an old one.

        Python, pytest and mypy know a file by its size and its time in whole seconds.
        """
        self._versions.update(filter(None, map(self._version, paths)))
        names = set(paths)
        nested = (str(parent) in names for path in names for parent in Path(path).parents)
        if len(paths) > _FEW or any(nested) or any(path.endswith(".gitattributes") for path in paths):
            self._git("read-tree", "-u", "--reset", snapshot.tree)
        else:
            # A quarter of the time in a large tree, since it does not look at every file again.
            options = (f"--source={snapshot.tree}", "--staged", "--worktree")
            self._git("--literal-pathspecs", "restore", *options, "--", *names)
        lookalikes = [path for path in paths if self._version(path) in self._versions]
        for path in lookalikes:
            while (version := self._version(path)) and version in self._versions:
                os.utime(self.root / path, (version[2] + 1, version[2] + 1), follow_symlinks=False)
        self._git.stage(lookalikes)

    def _version(self, path: str) -> tuple[str, int, int] | None:
        try:
            found = os.lstat(self.root / path)
        except OSError:
            return None
        return path, found.st_size, int(found.st_mtime)
