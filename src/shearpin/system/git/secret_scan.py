"""Finding the secrets in a run's commits, before a push or a page publishes them."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.redactor import Redactor

_SECRETS = "refs/shearpin-secrets"
_LARGEST_POINTER = 1024
_POINTER = re.compile(rb"^oid sha256:([0-9a-f]{64})$", re.MULTILINE)
_BLOCK, _OVERLAP = 8_000_000, 20_000
"""Bytes. A large file is searched in blocks, which overlap so that no secret is cut in two."""


def adds_a_secret(store: SnapshotStore, keys: Redactor, published: str, commit: str) -> bool:
    """Whether any commit after `published`, which the remote has, holds a secret that is not in its files.

    Every commit counts, since a push also publishes what a later turn took out again.
    """
    found: set[str] = set()
    for data in _added(store, published, commit):
        # Without its zero bytes, UTF-16 text is searched too.
        found |= keys.find(data.replace(b"\0", b"").decode(errors="replace"))
    lines = {line for secret in found for line in secret.splitlines()}
    return not all(_is_in_commit(store, published, line) for line in lines)


def remember_secrets(store: SnapshotStore, keys: Redactor, commit: str) -> None:
    """Save the secrets that a snapshot's diff shows, so that a page redacts them when no variable has them.

    They are saved as an object in the store, which holds them already.
    """
    patch = store.diff(f"{commit}^", commit, "--patch", "--unified=20")
    if found := keys.find(patch.decode(errors="replace")):
        data = json.dumps(sorted({*found, *remembered_secrets(store)})).encode()
        store.git("update-ref", _SECRETS, store.git.text("hash-object", "-w", "--stdin", stdin=data))


def remembered_secrets(store: SnapshotStore) -> list[str]:
    found: list[str] = json.loads(store.git("cat-file", "blob", _SECRETS, ok=(0, 128)) or "[]")
    return found


def large_files(store: SnapshotStore, revisions: Sequence[str]) -> list[Path]:
    """The Git LFS objects on this machine that these commits point to. `revisions` are as for `git rev-list`."""
    objects = Path(store.git.text("config", "--default=lfs", "lfs.storage"), "objects")
    if not (store.path / objects).is_dir():
        return []
    small = ("--objects", "--no-object-names", f"--filter=blob:limit={_LARGEST_POINTER}")
    names = store.git("rev-list", *small, *revisions)
    digests = {digest.decode() for digest in _POINTER.findall(store.git("cat-file", "--batch", stdin=names))}
    paths = (store.path / objects / lfs_name(digest) for digest in sorted(digests))
    return [path for path in paths if path.is_file()]


def lfs_name(digest: str) -> Path:
    """Where Git LFS keeps an object, within its folder of objects."""
    return Path(digest[:2], digest[2:4], digest)


def _added(store: SnapshotStore, published: str, commit: str) -> Iterator[bytes]:
    """Yield the commits' authors and messages, their new file names, their new lines, and their LFS files."""
    span = f"{published}..{commit}"
    yield store.git("log", "--format=%an %ae%n%cn %ce%n%B", span)
    names = store.git("log", "--format=", "-m", "--name-only", "-z", "--no-renames", "--diff-filter=A", span)
    yield names.replace(b"\0", b"\n")
    patch = store.git(
        "log", "--format=", "-m", "-p", "-U0", "-M", "--text", "--no-ext-diff", "--no-textconv", "--no-prefix",
        "--output-indicator-new=>", span,
    )  # fmt: skip
    yield b"\n".join(line[1:] for line in patch.split(b"\n") if line.startswith(b">"))
    for path in large_files(store, [span]):
        with open(path, "rb") as file:
            block = b""
            while more := file.read(_BLOCK):
                block = block[-_OVERLAP:] + more
                yield block


def _is_in_commit(store: SnapshotStore, commit: str, text: str) -> bool:
    """A test's made-up key, for one, may be on the remote already. Another use of it publishes nothing."""
    return bool(store.git("grep", "-l", "-F", "-f", "-", commit, stdin=text.encode(), ok=(0, 1)))
