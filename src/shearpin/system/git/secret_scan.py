"""This module finds the secrets in a run's commits, before a push or an HTML page publishes them."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.redactor import Redactor

_SECRETS_REF = "refs/shearpin-secrets"
_MAX_POINTER_BYTES = 1024
_LFS_POINTER = re.compile(rb"^oid sha256:([0-9a-f]{64})$", re.MULTILINE)
"""This captures the digest in the small file that git stores in place of a large one."""
_BLOCK_BYTES, _OVERLAP_BYTES = 8_000_000, 20_000
"""A large file is searched in blocks, which overlap so that no secret is split between two blocks."""


def adds_a_secret(store: SnapshotStore, redactor: Redactor, published: str, commit: str) -> bool:
    """Return True if a commit after `published` holds a secret that the files of `published` do not.

    `published` is a commit that the remote has. Every later commit counts, since a push also publishes
    what one turn added and a later turn took out.
    """
    secrets: set[str] = set()
    for data in _read_additions(store, published, commit):
        # Removing the zero bytes makes UTF-16 text searchable too.
        secrets |= redactor.find(data.replace(b"\0", b"").decode(errors="replace"))
    lines = {line for secret in secrets for line in secret.splitlines()}
    return not all(_is_in_commit(store, published, line) for line in lines)


def remember_secrets(store: SnapshotStore, redactor: Redactor, commit: str) -> None:
    """Save the secrets in a snapshot's diff, so that an HTML page can redact them after they leave the environment.

    The secrets are saved as an object in the store. That exposes nothing new, since the
    store holds the snapshot.
    """
    # Include the unchanged lines around each change, since a page shows some of those too.
    patch = store.diff(f"{commit}^", commit, "--patch", "--unified=20")
    if secrets := redactor.find(patch.decode(errors="replace")):
        data = json.dumps(sorted({*secrets, *load_remembered_secrets(store)})).encode()
        store.git("update-ref", _SECRETS_REF, store.git.text("hash-object", "-w", "--stdin", stdin=data))


def load_remembered_secrets(store: SnapshotStore) -> list[str]:
    # git exits with 128 if the ref does not exist, which means that no secret was saved.
    secrets: list[str] = json.loads(store.git("cat-file", "blob", _SECRETS_REF, ok=(0, 128)) or "[]")
    return secrets


def list_lfs_objects(store: SnapshotStore, revisions: Sequence[str]) -> list[Path]:
    """Return the local Git LFS objects that some commits point to. `revisions` are as for `git rev-list`."""
    objects = Path(store.git.text("config", "--default=lfs", "lfs.storage"), "objects")
    if not (store.path / objects).is_dir():
        return []
    small_blob_options = ("--objects", "--no-object-names", f"--filter=blob:limit={_MAX_POINTER_BYTES}")
    names = store.git("rev-list", *small_blob_options, *revisions)
    digests = {
        digest.decode() for digest in _LFS_POINTER.findall(store.git("cat-file", "--batch", stdin=names))
    }
    paths = (store.path / objects / locate_lfs_object(digest) for digest in sorted(digests))
    return [path for path in paths if path.is_file()]


def locate_lfs_object(digest: str) -> Path:
    """Return the path of a Git LFS object within the folder of LFS objects."""
    return Path(digest[:2], digest[2:4], digest)


def _read_additions(store: SnapshotStore, published: str, commit: str) -> Iterator[bytes]:
    """Yield the commits' authors and messages, their new file names, their new lines, and their LFS files."""
    commit_range = f"{published}..{commit}"
    yield store.git("log", "--format=%an %ae%n%cn %ce%n%B", commit_range)
    names = store.git(
        "log", "--format=", "-m", "--name-only", "-z", "--no-renames", "--diff-filter=A", commit_range
    )
    yield names.replace(b"\0", b"\n")
    patch = store.git(
        "log", "--format=", "-m", "-p", "-U0", "-M", "--text", "--no-ext-diff", "--no-textconv", "--no-prefix",
        "--output-indicator-new=>", commit_range,
    )  # fmt: skip
    # Added lines are marked with `>` rather than `+`, which also starts the `+++` header of each file.
    yield b"\n".join(line[1:] for line in patch.split(b"\n") if line.startswith(b">"))
    for path in list_lfs_objects(store, [commit_range]):
        with open(path, "rb") as file:
            block = b""
            while chunk := file.read(_BLOCK_BYTES):
                block = block[-_OVERLAP_BYTES:] + chunk
                yield block


def _is_in_commit(store: SnapshotStore, commit: str, text: str) -> bool:
    """Return True if a file of the commit contains the text.

    A secret, such as a test's made-up key, may be on the remote already. Using it
    again publishes nothing new.
    """
    return bool(store.git("grep", "-l", "-F", "-f", "-", commit, stdin=text.encode(), ok=(0, 1)))
