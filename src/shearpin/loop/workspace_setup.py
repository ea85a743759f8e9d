"""This module sets up workspaces: it inspects the user's files, chooses the sandbox, and creates the snapshot store."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.events import Snapshot
from shearpin.core.spec import Spec
from shearpin.judging.boundaries import config
from shearpin.loop.run_folder import RunFolder
from shearpin.system import home, sandbox
from shearpin.system.git.repository import Repository, WorkingTreeStatus
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.process.keeper import Keeper
from shearpin.system.sandbox import Sandbox
from shearpin.system.workspace import copy_plan, temp_dirs
from shearpin.system.workspace.copy_plan import CopyPlan
from shearpin.system.workspace.workspace import Workspace


@dataclass(frozen=True)
class WorkspaceFactory:
    """Makes the workspaces for one spec, from the user's files as they were when `inspect` was called."""

    spec: Spec
    repo: Repository
    tree_status: WorkingTreeStatus
    copy_plan: CopyPlan

    @classmethod
    def inspect(cls, spec: Spec, repo: Repository, subfolder: str) -> "WorkspaceFactory":
        tree_status = repo.read_status()
        return cls(spec, repo, tree_status, copy_plan.make_copy_plan(repo, tree_status, subfolder, spec))

    @property
    def sandbox(self) -> Sandbox | None:
        return self._sandbox_choice[0]

    @property
    def sandbox_warning(self) -> str | None:
        """The warning for the user, if there is no sandbox or an unproven one."""
        return self._sandbox_choice[1]

    @cached_property
    def _sandbox_choice(self) -> tuple[Sandbox | None, str | None]:
        # Choose the sandbox only on first use, because a standing loop's tick, or round, may never need a workspace.
        return sandbox.choose(self.spec, self.repo, self.copy_plan)

    def store_working_tree(
        self, folder: RunFolder, head: str, leave_out: Iterable[str | Path] = ()
    ) -> Snapshot:
        """Create the folder's store, with the user's files as its baseline.

        `head` is the commit that the user has checked out. Paths in `leave_out` stay as committed.
        """
        store = SnapshotStore.create(folder.store.path, self.repo)
        baseline = store.take_baseline(self.repo, self.tree_status, head, leave_out)
        store.exclude(self.tree_status.excluded)
        return baseline

    def store_commit(self, folder: RunFolder, commit: str) -> Snapshot:
        """Create the folder's store, with a commit as its baseline."""
        return store_commit(folder, self.repo, self.tree_status, commit)

    def make_workspace(self, folder: RunFolder, role: temp_dirs.Role, keeper: Keeper) -> Workspace:
        """Make a workspace. It has no files until its `build` method is called."""
        return Workspace(folder.path, role, folder.store, self.copy_plan, keeper, self.sandbox)


def store_commit(
    folder: RunFolder, repo: Repository, tree_status: WorkingTreeStatus, commit: str
) -> Snapshot:
    """Create the folder's store, with a commit as its baseline and none of the user's uncommitted work."""
    store = SnapshotStore.create(folder.store.path, repo)
    if not store.git.text("rev-parse", "--quiet", "--verify", f"{commit}^{{commit}}", ok=(0, 1)):
        # A clone of a shallow repository has only the commits that its branches lead to, so fetch this one.
        store.git("fetch", "--quiet", "--no-tags", "--update-shallow", "--", repo.root, commit)
    baseline = store.take_baseline(repo, replace(tree_status, changed=[], removed=[], submodules=[]), commit)
    store.exclude(tree_status.excluded)
    return baseline


def check_paths(spec: Spec, repo: Repository, subfolder: str) -> None:
    """Raise if the state folder, the temporary folder or a path in the spec is unusable."""
    if Path(home.locate_state_folder()).resolve().is_relative_to(repo.root):
        raise UsageError(
            f"Shearpin's state, {home.locate_state_folder()}, is in this repository; set SHEARPIN_HOME outside it"
        )
    # This call raises if no folder can hold the workspaces. Its result is not needed yet.
    temp_dirs.choose_base_folder(repo.root)
    config.validate_spec(spec, repo.root, subfolder)
    for document in spec.context:
        if not os.path.exists(repo.root / subfolder / document):
            raise UsageError(f"context: there is no {document!r} in {repo.root / subfolder}")
