"""This module writes the merged files to a scratch folder, exactly as they should be in the user's checkout."""

import filecmp
import hashlib
import os
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from shearpin.loop.review.accept import stripped_content
from shearpin.loop.review.accept.merge import Merge
from shearpin.system.git.runner import Git, GitError, encode_paths
from shearpin.system.git.snapshot_store import ChangedFile, SnapshotStore

_MAX_BYTES_TO_MERGE = 500_000_000
_SHA1_HEX_DIGITS = 40


@dataclass
class NewFiles:
    folder: Path
    """The folder that has each added or changed file, at its path from the root."""
    changes: list[ChangedFile]
    with_stripped_content: list[str] = field(default_factory=list)
    """The files from which a git clean filter strips something, and whose new version has that content too."""
    without_stripped_content: list[str] = field(default_factory=list)
    """The files from which a git clean filter strips something that could not be put into the new version."""


def write(store: SnapshotStore, root: Path, scratch: Path, merge: Merge) -> NewFiles:
    """Write the merged version of each changed file under `scratch`, with the user's permissions.

    `merge.current` is the tree of the user's files, and `merge.merged` is that tree with the run's change.

    git may store less than the user's file holds, as when a clean filter strips a notebook's outputs.
    Such content is carried over into the new version where possible.
    """
    changes = store.list_changes(merge.current, merge.merged)
    files = NewFiles(scratch / "new", changes)
    git = Git.for_private_directory(store.path, root, scratch / "checkout.index")
    added_or_changed = [change.path for change in changes if change.new]
    _check_out(git, merge.merged, added_or_changed, files.folder)

    replaced = [change for change in changes if _is_regular(change.old_mode)]
    converted = [change for change in replaced if not _is_stored_verbatim(root, change)]
    _check_out(git, merge.current, [change.path for change in converted], scratch / "old")
    for change in converted:
        users_file, old = root / change.path, scratch / "old" / change.path
        if filecmp.cmp(users_file, old, shallow=False):
            # A checkout gives back the user's exact file, so git left nothing out.
            continue
        is_kept = _carry_over(git, change, users_file, old, files.folder / change.path)
        if not _has_filter(git, change.path):
            continue
        if is_kept:
            files.with_stripped_content.append(change.path)
        else:
            files.without_stripped_content.append(change.path)
    for change in replaced:
        if _is_regular(change.new_mode):
            _copy_permissions(change, root / change.path, files.folder / change.path)
    return files


def _check_out(git: Git, tree: str, paths: list[str], folder: Path) -> None:
    if paths:
        git("read-tree", tree)
        git("checkout-index", f"--prefix={folder}/", "-z", "--stdin", stdin=encode_paths(paths))


def _is_regular(mode: str) -> bool:
    """Return True for git's modes of a regular file, 100644 and 100755."""
    return mode.startswith("100")


def _is_stored_verbatim(root: Path, change: ChangedFile) -> bool:
    """Return True if git's blob has the same bytes as the user's file, as it does when nothing converts the file."""
    stored_hash = change.old
    algorithm = "sha1" if len(stored_hash) == _SHA1_HEX_DIGITS else "sha256"
    with open(root / change.path, "rb") as file:
        header = b"blob %d\0" % os.fstat(file.fileno()).st_size
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, header)).hexdigest() == stored_hash


def _has_filter(git: Git, path: str) -> bool:
    """Return True if git has a filter for this path. Without one, git drops only line endings and an expanded `$Id$`."""
    _, _, value = git.read_fields("check-attr", "-z", "--stdin", "filter", stdin=encode_paths([path]))
    return value not in ("unspecified", "unset")


def _carry_over(git: Git, change: ChangedFile, users_file: Path, old: Path, new: Path) -> bool:
    """Add to the file `new` what git left out of the user's file, and return True if that worked.

    `old` is the user's file as git would check it out. Several merges of the three files are tried. One
    is used only if git would store the same blob for it as for `new`, so the run's change stays intact.
    """
    if not _is_regular(change.new_mode) or users_file.stat().st_size > _MAX_BYTES_TO_MERGE:
        return False
    new_content = new.read_bytes()
    with suppress(GitError):
        wanted_hash = _hash_after_filter(git, change.path, new_content)
        for guess in stripped_content.guess_merges(users_file.read_bytes(), old.read_bytes(), new_content):
            with suppress(GitError):
                if guess != new_content and _hash_after_filter(git, change.path, guess) == wanted_hash:
                    new.write_bytes(guess)
                    return True
    return False


def _hash_after_filter(git: Git, path: str, content: bytes) -> str:
    return git.text("hash-object", f"--path={path}", "--stdin", stdin=content)


def _copy_permissions(change: ChangedFile, users_file: Path, new: Path) -> None:
    """Copy the user's permissions, so that a private file stays private. git decides only whether it is executable."""
    mode = stat.S_IMODE(users_file.stat().st_mode)
    if change.new_mode != change.old_mode:
        mode &= ~0o111
        if change.new_mode == "100755":
            # Set the execute bit for whoever has the read bit.
            mode |= (mode & 0o444) >> 2
    new.chmod(mode)
