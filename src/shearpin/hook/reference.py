"""This module takes snapshots of the user's files, and carries changes that are not the agent's into the reference.

The reference is the tree that the agent's work is compared with. A host is an interactive agent that runs the hook.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from shearpin.core.events import Snapshot
from shearpin.hook import history
from shearpin.hook.hosts import HOSTS
from shearpin.hook.state import HookFolder, HookState
from shearpin.judging.file_roles import is_loaded_by_runner
from shearpin.system.files import remove
from shearpin.system.git.repository import Repository, WorkingTreeStatus
from shearpin.system.git.runner import Git
from shearpin.system.git.snapshot_store import ChangedFile, SnapshotStore, TreeEntry
from shearpin.system.git.tree_merge import merge_file

SPEC_FILE = "loop.toml"
_HOSTS_OWN_FILES = (".claude/settings.local.json",)
"""A host writes these in the middle of a turn, as when a person allows a command for good. No snapshot has them."""


class WatchedCheckout:
    """The user's files as they are now, and the store that holds their snapshots. The caller holds the folder's lock."""

    def __init__(self, folder: HookFolder, check_folder: str) -> None:
        self.folder, self.repo = folder, Repository(folder.root)
        self.position = history.read_position(folder.root)
        self.store = self._open_store()
        self.status = self.repo.read_status()
        names = [*(host.settings_file for host in HOSTS.values()), os.path.join(check_folder, SPEC_FILE)]
        self._rule_files = [
            path
            for name in names
            if os.path.lexists(folder.root / name)
            for path in self.repo.list_tracked_names(name)
        ]
        self._fetch(self.position.head)
        self.snapshot = self._take_snapshot(self.status)

    def update(self, state: HookState | None, *, is_persons_work: bool) -> HookState:
        """Return the state with these files as the ones last seen, and the reference brought up to date."""
        tree = self.snapshot.tree
        if state is None and is_persons_work:
            return HookState(str(self.repo.root), tree, tree, self.position)
        if state is None:
            return self._guess_first_state()
        if is_persons_work:
            state = self._carry(state, state.seen, tree, wins_conflicts=False)
            return state._replace(seen=tree, position=history.accept_position(state.position, self.position))
        for old, new in history.list_outside_changes(self.repo.root, state.position, self.position):
            self._fetch(old)
            state = self._carry(state, old, new, wins_conflicts=True)
            state = state._replace(position=state.position._replace(head=new, branch=self.position.branch))
        return state._replace(seen=tree)

    def save(self, state: HookState) -> None:
        """Save the state, with the index that lets the next call see at once that nothing has changed."""
        # Move the index aside until the end, so that a crash cannot leave an index and a state that describe
        # different files.
        partial = self.folder.path / "partial.index"
        partial.with_suffix(".index.lock").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            self.folder.index.replace(partial)
        self.folder.save(state)
        git = Git.for_private_directory(self.store.path, self.repo.root, partial)
        git("read-tree", "--reset", state.seen)
        git("update-index", "-q", "--refresh", ok=(0, 1))
        partial.replace(self.folder.index)

    def copy_files(self, paths: Iterable[str], source: str, target: str) -> str:
        """Return the tree `target` with these files as the tree `source` has them."""
        wanted = set(paths)
        changes = self.store.list_changes(target, source)
        return self.overlay(
            target, {change.path: change.new_entry for change in changes if change.path in wanted}
        )

    def overlay(self, tree: str, files: Mapping[str, TreeEntry | None]) -> str:
        """Return the tree with these files put in. None removes a file."""
        return self.store.overlay(Snapshot(commit=self.position.head, tree=tree), files).tree

    def commit(self, tree: str) -> Snapshot:
        if tree == self.snapshot.tree:
            return self.snapshot
        return self.store.commit(tree, self.position.head, "The reference")

    def _open_store(self) -> SnapshotStore:
        if not self.folder.store.exists():
            partial = self.folder.path / "partial.git"
            remove(partial)
            SnapshotStore.create(partial, self.repo)
            partial.rename(self.folder.store)
        # A call that was killed may have left this lock.
        (self.folder.store / "baseline-index.lock").unlink(missing_ok=True)
        return SnapshotStore(self.folder.store)

    def _fetch(self, commit: str) -> None:
        if not self.store.git.text("rev-parse", "--quiet", "--verify", f"{commit}^{{commit}}", ok=(0, 1)):
            # Store the commit under a ref, so that the next fetch copies only what is new.
            options = ("--quiet", "--no-tags", "--update-shallow", "--no-recurse-submodules")
            self.store.git("fetch", *options, "--", self.repo.root, f"+{commit}:refs/hook/latest")

    def _take_snapshot(self, status: WorkingTreeStatus) -> Snapshot:
        (self.store.path / "info/exclude").write_bytes(self.repo.read_ignore_rules())
        self.store.exclude([*status.excluded, *_HOSTS_OWN_FILES])
        # The snapshot has the hook's settings and the spec even if git ignores them. It also has an ignored
        # file that a test runner loads, such as conftest.py, which would otherwise affect the checks on the
        # reference too.
        loaded = [path for path in status.ignored if is_loaded_by_runner(path)]
        changed = [
            path for path in (*status.changed, *self._rule_files, *loaded) if path not in _HOSTS_OWN_FILES
        ]
        status = replace(status, changed=changed, removed=[*status.removed, *_HOSTS_OWN_FILES])
        return self.store.take_baseline(self.repo, status, self.position.head)

    def _guess_first_state(self) -> HookState:
        """Return a state from before the agent's work, for a checkout that the hook first sees at a stop.

        That happens in a new worktree or clone. The work is taken to have begun when the hook's settings were written.
        """
        root, head = self.repo.root, self.position.head
        first_written = [root / host.settings_file for host in HOSTS.values()]
        if (root / ".git").is_file():
            first_written.append(root / ".git")
        if times := [path.stat().st_mtime for path in first_written if path.exists()]:
            head = history.find_start_of_work(root, head, min(times))
        self._fetch(head)
        start, tree = self.store.resolve_snapshot(head).tree, self.snapshot.tree
        files: dict[str, TreeEntry | None] = dict.fromkeys(_HOSTS_OWN_FILES)
        for change in self.store.list_changes(start, tree):
            if change.path in self._rule_files and not change.old:
                files[change.path] = change.new_entry
        position = self.position._replace(head=head, tips=(head,))
        return HookState(str(root), self.overlay(start, files), tree, position)

    def _carry(self, state: HookState, old: str, new: str, *, wins_conflicts: bool) -> HookState:
        """Apply the change from `old` to `new` to the reference, except for the versions of files that were
        refused.

        If the change to a file cannot be merged with the reference's version, `wins_conflicts` decides.
        True takes the file from `new`, and False leaves the reference's version.
        """
        changes = [
            change
            for change in self.store.list_changes(old, new)
            if change.path not in _HOSTS_OWN_FILES and not self._was_refused(state, change)
        ]
        return state.edit_references(
            lambda tree: self.overlay(tree, self._merge(changes, old, tree, wins_conflicts))
        )

    def _merge(
        self, changes: list[ChangedFile], old: str, reference: str, wins_conflicts: bool
    ) -> dict[str, TreeEntry | None]:
        """Return the files to replace in `reference`, in order to apply `changes`, which were made to the
        tree `old`.
        """
        reference_changes = {change.path: change for change in self.store.list_changes(old, reference)}
        pending = {change.path: change for change in self.store.list_changes(reference, self.snapshot.tree)}
        files = {}
        for change in changes:
            reference_change, pending_change = reference_changes.get(change.path), pending.get(change.path)
            if pending_change is None:
                # The user's file equals the reference's version, so there is nothing to carry. That happens
                # when a rebase reapplies work that the hook has already accepted.
                continue
            if reference_change is None or (wins_conflicts and pending_change.new == change.new):
                files[change.path] = change.new_entry
            elif merged := merge_file(self.store, reference_change, change):
                files[change.path] = merged
            elif wins_conflicts:
                files[change.path] = change.new_entry
        return files

    def _was_refused(self, state: HookState, change: ChangedFile) -> bool:
        return any(
            history.is_ancestor(self.repo.git, file.commit, self.position.head)
            for file in state.refused
            if (file.path, file.blob) == (change.path, change.new)
        )


def locate_spec(root: Path, check_folder: str) -> Path:
    return root / check_folder / SPEC_FILE
