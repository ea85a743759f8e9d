"""A folder of files that can be snapshotted and moved to a snapshot: the agent's, or the judge's."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.events import Snapshot
from shearpin.system import ignoring
from shearpin.system.environment import is_packages
from shearpin.system.facade import write_facade
from shearpin.system.files import remove
from shearpin.system.git import Git
from shearpin.system.repository import FILE_LIMIT, empty_folders, size
from shearpin.system.store import Change, Store, ignored
from shearpin.system.venvs import is_venv

TURN_LIMIT = 200_000_000
"""Bytes of new files in one turn."""
_FEW = 50


@dataclass(frozen=True)
class Taken:
    snapshot: Snapshot
    changes: list[Change]
    oversized: dict[str, int]


class Checkout:
    def __init__(self, store: Store, root: Path, index: Path) -> None:
        self.store, self.root, self._index = store, root, index
        self._git = Git.private(store.path, root, index)
        self._versions: set[tuple[str, int, int]] = set()
        self._strays = False
        self._sealed: set[str] | None = None
        self._empty_folders: list[str] = []
        self._foreseen: tuple[list[str], list[str]] | None = None
        self.at: Snapshot | None = None
        # A supervisor that was killed may have left both.
        index.unlink(missing_ok=True)
        index.with_name(f"{index.name}.lock").unlink(missing_ok=True)

    def adopt(self, snapshot: Snapshot) -> None:
        """Take the files that are there as work done on top of `snapshot`."""
        self._git("read-tree", snapshot.tree)
        self.at = snapshot

    def move(self, snapshot: Snapshot) -> None:
        """Make the files those of `snapshot`, whatever was done to them. Ignored files stay."""
        self._mend_root()
        if self.at is None:
            self._git("read-tree", "-u", "--reset", snapshot.tree)
            self._empty_folders = empty_folders(self._git)
        else:
            (edited, new), self._foreseen = self._foreseen or self._dirty(), None
            self._discard(new)
            changes = self.store.changes(self.at.tree, snapshot.tree)
            if paths := edited + [change.path for change in changes]:
                self._rewrite(snapshot, paths)
            if self._sealed is not None and not all(change.new for change in changes):
                self._discard(sorted(self.outputs() - self._sealed))
            if any(os.path.basename(path) == ".gitignore" for path in paths):
                # What the rules that just went had been hiding.
                self._discard(self._dirty()[1])
        for folder in self._empty_folders:
            with suppress(OSError):
                (self.root / folder).mkdir(parents=True, exist_ok=True)
        self._settle(snapshot)

    @contextmanager
    def looking_ahead(self) -> Iterator[None]:
        """While other work goes on, find what the next `move` must undo. No job may run until that move."""
        self._foreseen = None
        with ThreadPoolExecutor(1) as pool:
            found = pool.submit(self._dirty)
            yield
        # What failed here fails again in `move`, or is mended there.
        self._foreseen = None if found.exception() else found.result()

    def return_to(self, snapshot: Snapshot) -> None:
        """Like `move`, for a checkout that nothing has touched since it was last moved or snapshotted."""
        if self.at == snapshot and not self._strays:
            self._settle(snapshot)
        else:
            self.move(snapshot)

    def _settle(self, snapshot: Snapshot) -> None:
        self.at, self._strays = snapshot, False
        write_facade(self.root, self.store.path, snapshot.commit, self._index)

    def take(self, message: str) -> Taken:
        """Snapshot the files, as one commit on top of the snapshot that they came from."""
        assert self.at
        if self.root.is_symlink() or not self.root.is_dir():
            self._mend_root()
        edited, new = self._dirty()
        paths = [path for path in edited if not ignoring.is_cache(path)] + new
        oversized = self._oversized(edited, new)
        self._strays = bool(oversized)
        self._git.stage(path for path in paths if path not in oversized)
        tree = self._git.text("write-tree") if paths else self.at.tree
        changes = self.store.changes(self.at.tree, tree)
        if changes:
            self.at = self.store.commit(tree, self.at.commit, message)
        return Taken(self.at, changes, oversized)

    def keep_untracked(self) -> None:
        """Make the untracked files that are there now part of the environment, rather than a change."""
        self.store.exclude(self.untracked())
        if self._sealed is not None:
            self.seal()

    def untracked(self) -> list[str]:
        return self._dirty()[1]

    def seal(self) -> None:
        """From now on, when a move removes a file, remove the ignored files that have appeared since.

        Few builds clear out what they once made from a source that is gone.
        """
        self._sealed = self.outputs()

    def outputs(self) -> set[str]:
        """The ignored files, but for packages and for caches, which look after themselves."""
        options = ("--porcelain", "-z", "-uall", "--ignored=matching", "--ignore-submodules=all")
        pending = [entry[3:].rstrip("/") for entry in self._git.fields("status", *options) if entry[0] == "!"]
        found = set()
        while pending:
            full = self.root / (path := pending.pop())
            if ignoring.is_cache(path) or is_packages(full) or is_venv(full.parent):
                continue
            if full.is_symlink() or not full.is_dir():
                found.add(path)
            elif not (full / "CACHEDIR.TAG").exists():
                with suppress(OSError):
                    pending += (f"{path}/{name}" for name in os.listdir(full))
        return found

    def _mend_root(self) -> None:
        if self.root.is_symlink() or not self.root.is_dir():
            remove(self.root)
            self.root.mkdir(parents=True)

    def _dirty(self) -> tuple[list[str], list[str]]:
        """The tracked paths that differ from the index, and the new files that count as a change."""
        options = ("--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=all")
        entries = [(entry[1], entry[3:]) for entry in self._git.fields("status", *options)]
        new = [path for code, path in entries if code == "?" and not path.endswith("/")]
        for code, path in entries:
            if code == "?" and path.endswith("/"):
                new += self._inside_repository(path)
        marked = ignoring.marked_folders(new)
        new = [path for path in new if not path.startswith(marked) and not ignoring.is_cache(path)]
        hidden = self.store.ignored_at_baseline(new)
        return [path for code, path in entries if code not in " ?"], [p for p in new if p not in hidden]

    def _inside_repository(self, folder: str) -> list[str]:
        """git does not look into a nested repository, but its files are the agent's work like any other."""
        paths: list[str] = []
        for parent, children, names in os.walk(self.root / folder):
            children[:] = [child for child in children if child not in (".git", *ignoring.ENVIRONMENT)]
            paths += (
                os.path.relpath(os.path.join(parent, name), self.root) for name in names if name != ".git"
            )
        return sorted(set(paths) - ignored(self._git, paths))

    def _oversized(self, edited: list[str], new: list[str]) -> dict[str, int]:
        sizes = {path: size(self.root / path) for path in new}
        if sum(sizes.values()) > TURN_LIMIT:
            return sizes
        found = {path: length for path, length in sizes.items() if length > FILE_LIMIT}
        for path in edited:
            # A file that was large already may be edited, but not doubled.
            length = size(self.root / path)
            if length > FILE_LIMIT and length > 2 * int(self._git.text("cat-file", "-s", f":0:{path}")):
                found[path] = length
        return found

    def _discard(self, paths: list[str]) -> None:
        for path in paths:
            remove(self.root / path)
            with suppress(OSError):
                while path := os.path.dirname(path):
                    if os.listdir(self.root / path) == [".git"]:
                        remove(self.root / path / ".git")
                    os.rmdir(self.root / path)

    def _rewrite(self, snapshot: Snapshot, paths: list[str]) -> None:
        """Check out, so that no cache can take a new file for an old one.

        Python, pytest and mypy know a file by its size and its time in whole seconds.
        """
        self._versions.update(filter(None, map(self._version, paths)))
        names = set(paths)
        nested = any(str(parent) in names for path in names for parent in Path(path).parents)
        if len(paths) > _FEW or nested or any(path.endswith(".gitattributes") for path in paths):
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
