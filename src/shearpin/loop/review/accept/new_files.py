"""Writing the merged files in a scratch folder, exactly as they should be in the user's checkout."""

import filecmp
import hashlib
import os
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from shearpin.loop.review.accept import stripped
from shearpin.loop.review.accept.merge import Merge
from shearpin.system.git.runner import Git, GitError, joined
from shearpin.system.git.snapshot_store import ChangedFile, SnapshotStore

_LARGEST_TO_MERGE = 500_000_000


@dataclass
class NewFiles:
    folder: Path
    """Has each added or changed file, at its path from the root."""
    changes: list[ChangedFile]
    stripped_kept: list[str] = field(default_factory=list)
    """The files from which a clean filter strips something, which was carried over to the new version."""
    stripped_left: list[str] = field(default_factory=list)
    """The files for which that was not possible."""


def write(store: SnapshotStore, root: Path, scratch: Path, merge: Merge) -> NewFiles:
    changes = store.changes(merge.current, merge.merged)
    files = NewFiles(scratch / "new", changes)
    git = Git.private(store.path, root, scratch / "checkout.index")
    _check_out(git, merge.merged, [change.path for change in changes if change.new], files.folder)

    replaced = [change for change in changes if _is_regular(change.old_mode)]
    converted = [change for change in replaced if not _is_stored_as_it_is(root, change)]
    _check_out(git, merge.current, [change.path for change in converted], scratch / "old")
    for change in converted:
        users, old = root / change.path, scratch / "old" / change.path
        if filecmp.cmp(users, old, shallow=False):
            continue
        kept = _carry_over(git, change, users, old, files.folder / change.path)
        if _has_filter(git, change.path):
            (files.stripped_kept if kept else files.stripped_left).append(change.path)
    for change in replaced:
        if _is_regular(change.new_mode):
            _copy_permissions(change, root / change.path, files.folder / change.path)
    return files


def _check_out(git: Git, tree: str, paths: list[str], folder: Path) -> None:
    if paths:
        git("read-tree", tree)
        git("checkout-index", f"--prefix={folder}/", "-z", "--stdin", stdin=joined(paths))


def _is_regular(mode: str) -> bool:
    return mode.startswith("100")


def _is_stored_as_it_is(root: Path, change: ChangedFile) -> bool:
    """Whether git's blob has the very bytes of the user's file, as it does when nothing converts the file."""
    algorithm = "sha1" if len(change.old) == 40 else "sha256"
    with open(root / change.path, "rb") as file:
        header = b"blob %d\0" % os.fstat(file.fileno()).st_size
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, header)).hexdigest() == change.old


def _has_filter(git: Git, path: str) -> bool:
    """Without a filter, all that git can leave out of a file is its line endings and an expanded `$Id$`."""
    _, _, value = git.fields("check-attr", "-z", "--stdin", "filter", stdin=joined([path]))
    return value not in ("unspecified", "unset")


def _carry_over(git: Git, change: ChangedFile, users: Path, old: Path, new: Path) -> bool:
    """Add what git left out of the user's file to `new`, provided that git then still stores the same blob."""
    if not _is_regular(change.new_mode) or users.stat().st_size > _LARGEST_TO_MERGE:
        return False
    plain = new.read_bytes()
    with suppress(GitError):
        wanted = _cleaned(git, change.path, plain)
        for guess in stripped.guesses(users.read_bytes(), old.read_bytes(), plain):
            with suppress(GitError):
                if guess != plain and _cleaned(git, change.path, guess) == wanted:
                    new.write_bytes(guess)
                    return True
    return False


def _cleaned(git: Git, path: str, content: bytes) -> str:
    return git.text("hash-object", f"--path={path}", "--stdin", stdin=content)


def _copy_permissions(change: ChangedFile, users: Path, new: Path) -> None:
    """A private file stays private. git only decides whether the file is executable."""
    mode = stat.S_IMODE(users.stat().st_mode)
    if change.new_mode != change.old_mode:
        mode &= ~0o111
        if change.new_mode == "100755":
            mode |= (mode & 0o444) >> 2
    new.chmod(mode)
