"""The two ways that a run's work reaches the user: its branch and, when they accept it, their files."""

import os
import tempfile
from itertools import count
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.text import listed
from shearpin.system.git import Git, GitError
from shearpin.system.repository import Repository
from shearpin.system.store import Store


def publish(store: Store, repo: Repository, name: str, commit: str, previous: str | None) -> str:
    """Point a branch at `commit`, and return its name.

    That is `name`, unless the user has moved that branch or is on it: then it is theirs, and stays.
    """
    known = [line.split()[0] for line in store.git.text("show-ref", "--head", ok=(0, 1)).splitlines()]
    present = repo.git.text("cat-file", "--batch-check=%(objectname)", stdin="\n".join(known).encode())
    wanted = [commit, *(f"^{line}" for line in present.splitlines() if not line.endswith("missing"))]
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
    git = Git.private(store.path, scratch, scratch / "merged")
    git("read-tree", "-i", "-m", "--aggressive", base, current, best)
    stages: dict[str, dict[str, tuple[str, str]]] = {}
    for entry in git.fields("ls-files", "-z", "--unmerged"):
        meta, _, path = entry.partition("\t")
        mode, blob, stage = meta.split()
        stages.setdefault(path, {})[stage] = mode, blob
    merged = {path: _merge_file(store, scratch, sides) for path, sides in stages.items()}
    if conflicts := [path for path, result in merged.items() if result is None]:
        raise UsageError(
            f"nothing was changed, because your work and the run's conflict in {listed(conflicts, 8)}"
        )
    lines = "".join(f"{result}\t{path}\0" for path, result in merged.items())
    git("update-index", "-z", "--index-info", stdin=os.fsencode(lines))
    return git.text("write-tree")


def _merge_file(store: Store, scratch: Path, sides: dict[str, tuple[str, str]]) -> str | None:
    """`MODE HASH` of the merge, or None for a conflict. Stage 1 is the base, 2 the user's, 3 the run's."""
    if len(sides) < 3 or not all(mode.startswith("100") for mode, _ in sides.values()):
        return None
    for stage, (_, blob) in sides.items():
        (scratch / stage).write_bytes(store.blob(blob))
    try:
        text = store.git("merge-file", "--stdout", scratch / "2", scratch / "1", scratch / "3")
    except GitError:
        return None
    mode = sides["2"][0] if sides["3"][0] == sides["1"][0] else sides["3"][0]
    return f"{mode} {store.git.text('hash-object', '-w', '--stdin', stdin=text)}"


def _refuse_obstacles(store: Store, repo: Repository, current: str, merged: str) -> None:
    """git overwrites ignored files that are in its way. They are the user's."""
    changes = store.changes(current, merged)
    going = {change.path for change in changes if not change.new}
    for path in (change.path for change in changes if not change.old):
        full = repo.root / path
        inside = (
            [str(p.relative_to(repo.root)) for p in full.rglob("*") if not p.is_dir()]
            if full.is_dir()
            else []
        )
        above = [
            str(p) for p in Path(path).parents if (repo.root / p).is_symlink() or (repo.root / p).is_file()
        ]
        if obstacles := [other for other in (*inside, *above) if other not in going]:
            raise UsageError(f"nothing was changed, because your {listed(obstacles)} is in the way of {path}")
