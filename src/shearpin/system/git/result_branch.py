"""Putting a run's work on a branch of the user's repository."""

from itertools import count

from shearpin.system.git.repository import Repository
from shearpin.system.git.snapshot_store import SnapshotStore


def publish(store: SnapshotStore, repo: Repository, name: str, commit: str, previous: str | None) -> str:
    """Point a branch at `commit`, and return its name.

    That is `name`, unless the user has moved that branch or is on it: then it is theirs, and stays.
    """
    known = [line.split()[0] for line in store.git.text("show-ref", "--head", ok=(0, 1)).splitlines()]
    wanted = [commit, *(f"^{each}" for each in sorted(repo.present(known)))]
    pack = store.git("pack-objects", "--revs", "--stdout", "--quiet", stdin="\n".join([*wanted, ""]).encode())
    repo.git("unpack-objects", "-q", stdin=pack)
    in_use = repo.git.text("worktree", "list", "--porcelain").splitlines()
    # git cannot hold both a branch `shearpin` and a folder of branches by that name.
    name = name.replace("/", "-") if repo.resolve("refs/heads/shearpin") else name
    for number in count(1):
        branch = name if number == 1 else f"{name}-{number}"
        now = repo.resolve(ref := f"refs/heads/{branch}")
        if now == commit:
            break
        if now in (None, previous) and f"branch {ref}" not in in_use:
            repo.git("update-ref", "-m", "shearpin: deliver", ref, commit, now or "")
            break
    return branch
