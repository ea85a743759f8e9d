"""This module works out what the user's files should become. It never writes to their checkout.

The store is the run's private git repository. In a `ChangedFile`, `old` and `new` are hashes of blobs:
`old` is empty for an added file, and `new` for a deleted one.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.text import format_list
from shearpin.system.files import is_folder, walk
from shearpin.system.git import ignore_rules
from shearpin.system.git.repository import Repository
from shearpin.system.git.runner import Git, GitError, encode_paths
from shearpin.system.git.snapshot_store import ChangedFile, SnapshotStore


class MergeConflict(UsageError):
    """The run's change cannot be merged into the user's files without a person."""


@dataclass(frozen=True)
class Merge:
    """The hashes of two trees in the store: before and after the merge.

    Only the files that the run changed are up to date in them. All other files are as at the baseline.
    """

    current: str
    """The user's files as they are now."""
    merged: str
    """The same files with the run's change."""


def merge(store: SnapshotStore, repo: Repository, scratch: Path, base: str, best: str) -> Merge:
    """Merge the change from the tree `base` to the tree `best` with what the user has done since `base`."""
    _refuse_changes_of_case(repo.root, store.list_changes(base, best))
    git = Git.for_private_directory(store.path, repo.root, scratch / "current.index")
    git("read-tree", base)
    git.stage(change.path for change in store.list_changes(base, best))
    current = git.text("write-tree")
    merged = _merge_trees(store, git, scratch, base, current, best)
    _refuse_obstacles(repo.root, store.list_changes(current, merged))
    return Merge(current, merged)


def find_changes_since(
    store: SnapshotStore, repo: Repository, scratch: Path, base: str, leave_out: Collection[str]
) -> list[str]:
    """Return the paths at which the user's files differ from the tree `base`, whether or not they are committed."""
    tree_status = repo.read_status()
    candidates = {*tree_status.changed, *tree_status.removed, *_list_committed_differences(store, repo, base)}
    candidates -= {*leave_out, *tree_status.submodules}
    git = Git.for_private_directory(store.path, repo.root, scratch / "whole.index")
    git("read-tree", base)
    git.stage(sorted(path for path in candidates if not ignore_rules.is_cache(path)))
    submodules = [path for path in tree_status.submodules if (repo.root / path / ".git").exists()]
    git("update-index", "--add", "--replace", "-z", "--stdin", stdin=encode_paths(submodules))
    return [change.path for change in store.list_changes(base, git.text("write-tree"))]


def _list_committed_differences(store: SnapshotStore, repo: Repository, base: str) -> set[str]:
    """Return the paths that differ between the tree `base` and the user's HEAD."""
    # Compare two listings instead of using `git diff`, because the store lacks commits made after the run started.
    entries = set(store.git.read_fields("ls-tree", "-r", "-z", base))
    if head := repo.resolve("HEAD"):
        entries ^= set(repo.git.read_fields("ls-tree", "-r", "-z", head))
    return {entry.partition("\t")[2] for entry in entries}


def _merge_trees(
    store: SnapshotStore, users_git: Git, scratch: Path, base: str, current: str, best: str
) -> str:
    """Return the tree `best`, with the user's edits merged into the files that both sides changed."""
    users_changes = {change.path: change for change in store.list_changes(base, current)}
    entries, conflicts = [], []
    for runs_change in store.list_changes(base, best):
        users_change = users_changes.get(runs_change.path)
        if users_change is None or users_change == runs_change:
            continue
        if entry := merge_file(users_git, scratch, users_change, runs_change):
            entries.append(f"{entry}\t{runs_change.path}")
        else:
            conflicts.append(runs_change.path)
    if conflicts:
        raise MergeConflict(f"your work and the run's conflict in {format_list(conflicts, max_shown=8)}")
    git = Git.for_private_directory(store.path, scratch, scratch / "merged.index")
    git("read-tree", best)
    git("update-index", "-z", "--index-info", stdin=encode_paths(entries))
    return git.text("write-tree")


def merge_file(git: Git, scratch: Path, users_change: ChangedFile, runs_change: ChangedFile) -> str | None:
    """Return `MODE HASH` for the merge of two changes to one file, or None if they conflict."""
    # Only regular files (git's modes 100644 and 100755) can be merged. A link or a deletion is a conflict.
    modes = (runs_change.old_mode, runs_change.new_mode, users_change.new_mode)
    if not all(mode.startswith("100") for mode in modes):
        return None
    # Merge the checked-out form of each side, because the raw blob may be encrypted, or only an LFS pointer.
    path_option = f"--path={runs_change.path}"
    sides = {
        scratch / "users-side": users_change.new,
        scratch / "base-side": runs_change.old,
        scratch / "runs-side": runs_change.new,
    }
    for path, blob in sides.items():
        path.write_bytes(git("cat-file", "--filters", path_option, blob))
    try:
        text = git("merge-file", "--stdout", *sides)
    except GitError:
        return None
    mode = runs_change.new_mode
    if mode == runs_change.old_mode:
        mode = users_change.new_mode
    return f"{mode} {git.text('hash-object', '-w', path_option, '--stdin', stdin=text)}"


def _refuse_changes_of_case(root: Path, changes: list[ChangedFile]) -> None:
    """Raise if the run changed only the case of a name, and the disk ignores case.

    On such a disk the old name and the new name are one file, which would just be deleted.
    """
    deleted = {change.path.casefold(): change.path for change in changes if not change.new}
    for change in changes:
        old_path = deleted.get(change.path.casefold())
        if change.old or old_path is None:
            continue
        with suppress(OSError):
            if os.path.samestat(os.lstat(root / old_path), os.lstat(root / change.path)):
                raise MergeConflict(f"this disk takes {old_path} and {change.path} for one file")


def _refuse_obstacles(root: Path, changes: list[ChangedFile]) -> None:
    """Raise if an added file would replace something of the user's that git does not track."""
    deleted = {change.path for change in changes if not change.new}
    for change in changes:
        if change.old:
            continue
        obstacles = [path for path in _list_obstacles(root, change.path) if path not in deleted]
        if obstacles:
            raise MergeConflict(f"your {format_list(obstacles)} is in the way of {change.path}")


def _list_obstacles(root: Path, path: str) -> list[str]:
    """Return every file or link that is at this path, below it, or in the place of one of its folders."""
    # For `a/b/c`, try `a`, `a/b` and `a/b/c`.
    for prefix in [*reversed(Path(path).parents[:-1]), Path(path)]:
        if not os.path.lexists(root / prefix):
            return []
        if not is_folder(root / prefix):
            return [str(prefix)]
    return [str(inner.relative_to(root)) for inner in walk(root / path) if not is_folder(inner)]
