"""This module puts a run's work on a branch of the user's repository."""

from itertools import count

from shearpin.system.git.repository import Repository
from shearpin.system.git.snapshot_store import SnapshotStore


def publish(store: SnapshotStore, repo: Repository, name: str, commit: str, previous: str | None) -> str:
    """Point a branch at `commit`, and return the branch's name.

    `previous` is the commit that the run last delivered, if any. The branch is called `name`, unless the user
    has moved that branch away from `previous` or has it checked out. Such a branch is left alone, and a number
    is added to the name.
    """
    copy_commit(store, repo, commit)
    worktree_lines = repo.git.text("worktree", "list", "--porcelain").splitlines()
    # If a branch is called `shearpin`, use `shearpin-ID` instead of `shearpin/ID`, because git cannot hold
    # both a branch and a folder of branches by one name.
    if repo.resolve("refs/heads/shearpin"):
        name = name.replace("/", "-")
    for number in count(1):
        branch = name if number == 1 else f"{name}-{number}"
        ref = f"refs/heads/{branch}"
        current = repo.resolve(ref)
        if current == commit:
            break
        if current in (None, previous) and f"branch {ref}" not in worktree_lines:
            # The last argument is the commit that the ref must still have. If empty, the ref must not exist.
            repo.git("update-ref", "-m", "shearpin: deliver", ref, commit, current or "")
            break
    return branch


def copy_commit(store: SnapshotStore, repo: Repository, commit: str) -> None:
    """Copy a commit from the store to the user's repository, without the history that is there already."""
    # `show-ref` exits with 1 if there is no ref.
    store_tips = [line.split()[0] for line in store.git.text("show-ref", "--head", ok=(0, 1)).splitlines()]
    revisions = [commit, *(f"^{tip}" for tip in sorted(repo.select_present(store_tips)))]
    pack = store.git(
        "pack-objects", "--revs", "--stdout", "--quiet", stdin="\n".join([*revisions, ""]).encode()
    )
    repo.git("unpack-objects", "-q", stdin=pack)
