"""This module carries a change from one of a store's snapshots over to another."""

import tempfile
from pathlib import Path

from shearpin.core.events import Snapshot
from shearpin.system.git.runner import EXECUTABLE_MODE, FILE_MODE, GitError
from shearpin.system.git.snapshot_store import ChangedFile, SnapshotStore, TreeEntry


def carry_change(store: SnapshotStore, old_tree: str, new_tree: str, onto: Snapshot) -> str | None:
    """Return the tree of `onto` with the change from `old_tree` to `new_tree`, or None if the two conflict."""
    if onto.tree == old_tree:
        return new_tree
    own_changes = {change.path: change for change in store.list_changes(old_tree, onto.tree)}
    files: dict[str, TreeEntry | None] = {}
    for change in store.list_changes(old_tree, new_tree):
        own_change = own_changes.get(change.path)
        if own_change is None or own_change == change:
            files[change.path] = change.new_entry
        elif merged := merge_file(store, own_change, change):
            files[change.path] = merged
        else:
            return None
    tree = store.overlay(onto, files).tree
    # A file that takes the place of a folder, or the reverse, would remove files that the change does not name.
    if any(change.path not in files for change in store.list_changes(onto.tree, tree)):
        return None
    return tree


def merge_file(store: SnapshotStore, ours: ChangedFile, theirs: ChangedFile) -> TreeEntry | None:
    """Merge two changes to one file. Return None if they conflict, or if either result is not a regular
    file.
    """
    if not {ours.new_mode, theirs.new_mode} <= {FILE_MODE, EXECUTABLE_MODE}:
        return None
    with tempfile.TemporaryDirectory(dir=store.path) as folder:
        blobs = {"ours": ours.new, "base": ours.old, "theirs": theirs.new}
        for name, blob in blobs.items():
            Path(folder, name).write_bytes(store.read_blob(blob))
        try:
            content = store.git("merge-file", "--stdout", *(Path(folder, name) for name in blobs))
        except GitError:
            # git fails for a conflict, and for a binary file.
            return None
    mode = ours.new_mode if theirs.new_mode == theirs.old_mode else theirs.new_mode
    return TreeEntry(mode, store.git.text("hash-object", "-w", "--stdin", stdin=content))
