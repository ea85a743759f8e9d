"""The two ways that a run's work reaches the user: its branch and, when they accept it, their files."""

import os
import tempfile
from itertools import count
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.text import listed
from shearpin.system.git import Git, GitError
from shearpin.system.repository import Repository
from shearpin.system.store import Change, Store


def publish(store: Store, repo: Repository, name: str, commit: str, previous: str | None) -> str:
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


def apply(store: Store, repo: Repository, base: str, best: str) -> list[str]:
    """Merge the change from `base` to `best` into the user's files, all or nothing, and return the paths.

    Their index and HEAD are not touched.
    """
    paths = [change.path for change in store.changes(base, best)]
    with tempfile.TemporaryDirectory(dir=store.path) as scratch:
        theirs = Git.private(store.path, repo.root, Path(scratch, "theirs"))
        theirs("read-tree", base)
        theirs.stage(paths)
        current = theirs.text("write-tree")
        merged = _merge(store, Path(scratch), base, current, best)
        _refuse_obstacles(store, repo, current, merged)
        try:
            theirs("read-tree", "-u", "-m", current, merged)
        except GitError as error:
            raise UsageError(f"nothing was changed, because {error}") from None
    return [change.path for change in store.changes(current, merged)]


def _merge(store: Store, scratch: Path, base: str, current: str, best: str) -> str:
    users = {change.path: change for change in store.changes(base, current)}
    merged = {c.path: _merge_file(store, scratch, users.get(c.path), c) for c in store.changes(base, best)}
    if conflicts := [path for path, entry in merged.items() if entry is None]:
        names = listed(conflicts, 8)
        raise UsageError(f"nothing was changed, because your work and the run's conflict in {names}")
    git = Git.private(store.path, scratch, scratch / "merged")
    git("read-tree", best)
    lines = "".join(f"{entry}\t{path}\0" for path, entry in merged.items() if entry and path in users)
    git("update-index", "-z", "--index-info", stdin=os.fsencode(lines))
    return git.text("write-tree")


def _merge_file(store: Store, scratch: Path, users: Change | None, runs: Change) -> str | None:
    """`MODE HASH` of the merge; empty where the run's version stands; None for a conflict."""
    if users in (None, runs):
        return ""
    assert users
    if not all(mode.startswith("100") for mode in (runs.old_mode, runs.new_mode, users.new_mode)):
        return None
    sides = {scratch / "users": users.new, scratch / "base": runs.old, scratch / "runs": runs.new}
    for path, blob in sides.items():
        path.write_bytes(store.blob(blob))
    try:
        text = store.git("merge-file", "--stdout", *sides)
    except GitError:
        return None
    mode = users.new_mode if runs.new_mode == runs.old_mode else runs.new_mode
    return f"{mode} {store.git.text('hash-object', '-w', '--stdin', stdin=text)}"


def _refuse_obstacles(store: Store, repo: Repository, current: str, merged: str) -> None:
    """git overwrites ignored files that are in its way. They are the user's."""
    changes = store.changes(current, merged)
    going = {change.path for change in changes if not change.new}
    for path in (change.path for change in changes if not change.old):
        full = repo.root / path
        inside = (
            [str(p.relative_to(repo.root)) for p in full.rglob("*") if not p.is_dir()]
            if full.is_dir() and not full.is_symlink()
            else []
        )
        above = [
            str(p) for p in Path(path).parents if (repo.root / p).is_symlink() or (repo.root / p).is_file()
        ]
        if obstacles := [other for other in (*inside, *above) if other not in going]:
            raise UsageError(f"nothing was changed, because your {listed(obstacles)} is in the way of {path}")
