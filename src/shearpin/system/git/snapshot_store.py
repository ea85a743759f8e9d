"""This module manages a run's store: a private git directory with its snapshots and the baseline's ignore rules."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from shearpin.core.events import Snapshot
from shearpin.system.files import write_durably
from shearpin.system.git import filters, ignore_rules
from shearpin.system.git.repository import Repository, WorkingTreeStatus
from shearpin.system.git.runner import EXECUTABLE_MODE, FILE_MODE, Git, IndexListing, encode_paths

UNCOMMITTED_WORK = "Uncommitted work at the start of the run"
"""The message of the commit that holds such work."""
# The store inherits the user's settings that decide how a file becomes a blob, and who the author is.
_INHERITED_SETTINGS = re.compile(r"core\.(autocrlf|eol|filemode)|user\.(name|email)")
_STORE_SETTINGS = {
    "user.name": "Shearpin",
    "user.email": "shearpin@localhost",
    "core.bare": "false",
    "core.safecrlf": "false",
    "core.quotePath": "false",
    "core.attributesFile": "/dev/null",
    "core.excludesFile": "/dev/null",
    # Flush new objects to the disk, so that the journal never refers to an object that a crash has lost.
    "core.fsync": "loose-object",
    "core.fsyncMethod": "batch",
    # A checkout of many files is written by several processes at once.
    "checkout.workers": str(min(os.cpu_count() or 1, 8)),
    "checkout.thresholdForParallelism": "500",
}


@dataclass(frozen=True)
class ChangedFile:
    """One file in a diff. `old` and `new` are blob hashes. A hash and a mode are empty if the file is absent."""

    path: str
    old: str
    new: str
    old_mode: str
    new_mode: str

    @property
    def new_entry(self) -> "TreeEntry | None":
        """The file after the change, as `SnapshotStore.overlay` takes it."""
        if not self.new:
            return None
        return TreeEntry(self.new_mode, self.new)


@dataclass(frozen=True)
class TreeEntry:
    mode: str
    blob: str


@dataclass(frozen=True)
class SnapshotStore:
    path: Path

    @classmethod
    def create(cls, path: Path, repo: Repository) -> "SnapshotStore":
        # Use a local clone. It hard-links the objects, so it is quick, and it survives the user's `git gc`.
        repo.git("clone", "--quiet", "--bare", "--template=", "--", repo.root, path)
        store = cls(path)
        settings = _STORE_SETTINGS | {
            key: value for key, value in repo.settings.items() if _INHERITED_SETTINGS.fullmatch(key) and value
        }
        settings |= filters.build_settings(repo)
        with open(path / "config", "ab") as config:
            config.write(os.fsencode("".join(_format_setting(key, value) for key, value in settings.items())))
        if pointers := filters.list_pointer_patterns(repo):
            store.lfs_exclusions.write_bytes(
                os.fsencode(_format_setting("lfs.fetchexclude", ",".join(pointers)))
            )
        (path / "info").mkdir(exist_ok=True)
        (path / "info/exclude").write_bytes(repo.read_ignore_rules())
        (path / "info/attributes").write_bytes(repo.read_attribute_rules())
        # Save the user's refs. Each workspace gets a minimal `.git` folder with these refs, since a check may
        # use `git describe` or `origin/main`.
        refs = ("refs/heads", "refs/tags", "refs/remotes")
        (path / "user-refs").write_bytes(repo.git("for-each-ref", "--format=%(objectname) %(refname)", *refs))
        return store

    @cached_property
    def git(self) -> Git:
        return Git.for_private_directory(self.path)

    @property
    def lfs_exclusions(self) -> Path:
        """A settings file that stops LFS from looking for objects of HEAD that the user never downloaded."""
        return self.path / "lfs-exclusions"

    def resolve_snapshot(self, ref: str) -> Snapshot:
        commit, tree = self.git.text("rev-parse", ref, f"{ref}^{{tree}}").split()
        return Snapshot(commit=commit, tree=tree)

    def take_baseline(
        self, repo: Repository, status: WorkingTreeStatus, head: str, leave_out: Iterable[str | Path] = ()
    ) -> Snapshot:
        """Snapshot the user's files. The result is `head` itself, or a commit of uncommitted work on top of it.

        The paths in `leave_out` are absolute or relative to the root. They stay as `head` has them, or
        stay absent.
        """
        left_out = {name for path in leave_out for name in repo.list_tracked_names(path)}
        committed = self.resolve_snapshot(head)
        index = self.path / "baseline-index"
        git = Git.for_private_directory(self.path, repo.root, index)
        git("read-tree", head)
        if removed := [path for path in status.removed if path not in left_out]:
            git("update-index", "--force-remove", "-z", "--stdin", stdin=encode_paths(removed))
        git.stage(path for path in status.changed if path not in left_out and not ignore_rules.is_cache(path))
        if submodules := [path for path in status.submodules if (repo.root / path / ".git").exists()]:
            git("update-index", "--add", "-z", "--stdin", stdin=encode_paths(submodules))
        tree = git.text("write-tree")
        # Save a copy of every `.gitignore`, for `select_ignored_at_baseline`.
        for path in (*git.read_fields("ls-files", "-z", "--", ":(glob)**/.gitignore"), *status.ignored):
            if os.path.basename(path) == ".gitignore" and (repo.root / path).is_file():
                (self._ignore_files_folder / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(repo.root / path, self._ignore_files_folder / path)
        self._ignore_files_folder.mkdir(exist_ok=True)
        index.unlink()
        if tree == committed.tree:
            return committed
        return self.commit(tree, head, UNCOMMITTED_WORK)

    def exclude(self, paths: Iterable[str]) -> None:
        """Keep these paths out of every later snapshot."""
        with open(self.path / "info/exclude", "ab") as file:
            file.writelines(os.fsencode(ignore_rules.build_literal_pattern(path)) + b"\n" for path in paths)

    def read_exclusions(self) -> bytes:
        """Return the ignore rules that are in no `.gitignore`."""
        return (self.path / "info/exclude").read_bytes()

    def stop_excluding(self, paths: Iterable[str]) -> None:
        """Undo `exclude`. Tools that follow git's ignore rules, as many linters do, then see these paths again."""
        file = self.path / "info/exclude"
        patterns = {os.fsencode(ignore_rules.build_literal_pattern(path)) for path in paths}
        lines = [line for line in file.read_bytes().split(b"\n") if line not in patterns]
        write_durably(file, b"\n".join(lines))

    def select_ignored_at_baseline(self, paths: list[str]) -> set[str]:
        """Return the paths that the baseline's `.gitignore` files ignore.

        Saved copies of those files are used, so that an agent cannot un-ignore a path by editing them.
        """
        return select_ignored(Git.for_private_directory(self.path, self._ignore_files_folder), paths)

    def commit(self, tree: str, parent: str, message: str) -> Snapshot:
        commit = self.git.text("commit-tree", tree, "-p", parent, stdin=message.encode(errors="replace"))
        return Snapshot(commit=commit, tree=tree)

    def overlay(self, snapshot: Snapshot, files: Mapping[str, str | TreeEntry | None]) -> Snapshot:
        """Return a scratch snapshot that differs from `snapshot` in `files`.

        A file's value is its new text, an existing blob, or None to remove the file.
        """
        if not files:
            return snapshot
        index = self.path / "scratch-index"
        # Remove any lock that a killed git process left, or git would refuse to write the index.
        index.with_suffix(".lock").unlink(missing_ok=True)
        git = Git.for_private_directory(self.path, self.path, index)
        git("read-tree", snapshot.tree)
        executable = set(IndexListing(git).list_paths(EXECUTABLE_MODE))
        lines = []
        # Removals come first, so that a file can replace a folder of the same name, or the reverse.
        for path, file in sorted(files.items(), key=lambda item: item[1] is not None):
            if isinstance(file, str):
                blob = git.text("hash-object", "-w", "--stdin", stdin=file.encode(errors="replace"))
                file = TreeEntry(EXECUTABLE_MODE if path in executable else FILE_MODE, blob)
            if file:
                lines.append(f"{file.mode} {file.blob}\t{path}")
            else:
                # Mode 0, with a hash of zeros, removes the path from the index.
                lines.append(f"0 {'0' * len(snapshot.tree)}\t{path}")
        git("update-index", "-z", "--index-info", stdin=encode_paths(lines))
        return self.commit(git.text("write-tree"), snapshot.commit, "A trial")

    def list_changes(self, old: str, new: str) -> list[ChangedFile]:
        """Return the files that differ between two trees. The result is cached, so pass hashes and never refs."""
        if old == new:
            return []
        return list(_diff_trees(self, old, new))

    def read_blob(self, name: str) -> bytes:
        """Return a blob's content. An empty name, which `ChangedFile` has for an absent file, gives no bytes."""
        if not name:
            return b""
        return self.git("cat-file", "blob", name)

    def diff(self, old: str, new: str, *options: str) -> bytes:
        return self.git("diff-tree", "-r", "--no-ext-diff", "--no-textconv", *options, old, new)

    @property
    def _ignore_files_folder(self) -> Path:
        return self.path / "baseline-ignores"


# Cache the result, because taking the snapshot, moving the judge's checkout and `setup` all
# need the same diff.
@lru_cache(4)
def _diff_trees(store: SnapshotStore, old: str, new: str) -> list[ChangedFile]:
    return diff_trees(store.git, old, new)


def diff_trees(git: Git, old: str, new: str) -> list[ChangedFile]:
    """Return the files that differ between two trees or commits."""
    fields = git.read_fields("diff-tree", "-r", "-z", "--no-renames", old, new)
    changes = []
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        # A header is ":OLD_MODE NEW_MODE OLD_HASH NEW_HASH STATUS". git writes zeros for the mode and the
        # hash of an absent file. Turn those into empty strings.
        words = [word if word.strip("0") else "" for word in header[1:].split()]
        old_mode, new_mode, old_blob, new_blob = words[:4]
        changes.append(ChangedFile(path, old_blob, new_blob, old_mode, new_mode))
    return changes


def select_ignored(git: Git, paths: list[str]) -> set[str]:
    if not paths:
        return set()
    # The `./` keeps a name that starts with a colon from being read as pathspec magic.
    query = encode_paths(f"./{path}" for path in paths)
    return {
        path.removeprefix("./")
        for path in git.read_fields("check-ignore", "--no-index", "-z", "--stdin", stdin=query, ok=(0, 1))
    }


def _format_setting(key: str, value: str) -> str:
    """Return one setting as it is written in a git config file."""
    section, *subsection, name = key.split(".")
    if subsection:
        section += " " + _quote(".".join(subsection))
    return f"[{section}]\n\t{name} = {_quote(value)}\n"


def _quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
