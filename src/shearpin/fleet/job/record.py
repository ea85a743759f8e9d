"""Keep a run's record under one hidden ref on its repository's remote, so that any worker can resume the run.

An attempt is one worker's try at the run. The secret is the key that the workers share through Temporal.

Each version of the record is a commit whose parent is the version before. A run's first version also has
the run's baseline as a parent. No push is forced. So if two attempts start from one version, only one can
add the next, and the other learns that it has lost the run.

| File | Holds |
| --- | --- |
| `note.json` | The `RecordHeader`, which is all that can be read without the secret |
| `index` | The `RecordIndex`, encrypted |
| `chunks/NAME` | An encrypted piece of one of the run's files, or of a git pack with its snapshots |

Format 1 was not encrypted: `note.json` was the whole `RecordNote`, the files were beside it, and the
snapshots were parents.

A tick is one round of a standing loop, which is a spec that repeats.
"""

import io
import json
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated

from cryptography.exceptions import InvalidTag
from pydantic import Field

from shearpin.core.causes import StopCause
from shearpin.core.errors import MachineError
from shearpin.core.record import Record, omitted_by_default
from shearpin.core.summary import Run, RunStatus
from shearpin.fleet.job.encryption import RecordCipher, name_chunk
from shearpin.fleet.job.remote import PUSH_RETRY_PAUSES, Remote
from shearpin.standing.state import LoopState
from shearpin.system import versioned_records
from shearpin.system.git import secret_scan
from shearpin.system.git.snapshot_store import SnapshotStore

VERSION = 2
_UNENCRYPTED_VERSION = 1
_HEADER, _INDEX = "note.json", "index"
_RUN_FILE_NAME = re.compile(
    r"journal\.jsonl|notes\.md|exam\.json|verdicts/[\w-]+\.(json|log)|turns/[\w-]+-notes\.md"
)
_REMEDY = "delete that ref, and the run starts afresh"

# A run's id looks like `0105-1432-k3x9`.
RunId = Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{4}-[a-z0-9]{4}$")]
Chunks = list[Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]]
"""The names of the chunks that make up a file, in order."""


class RecordNote(Record):
    """What a record says about the repository's run or standing loop."""

    execution: str = ""
    """Temporal's id of the batch or tick that wrote the record."""
    run: RunId | None = None
    """The run whose files are in the record."""
    result: Run | None = None
    """The final run, once that batch or tick has finished with the repository."""
    stop: str | None = None
    """The reason for the stop, if a person has stopped that batch or tick. No later attempt may undo it."""
    stop_cause: StopCause | None = omitted_by_default(None)
    """The code for `stop`."""
    unpushed: bool = False
    """True if the run has ended and the remote did not take its branch."""
    branches: dict[str, str] = {}
    """The branch that was pushed for each run."""
    memory: LoopState | None = None
    """A standing loop's state."""
    acceptance: str | None = None
    """The `acceptance` token of the last tick. A new token means that a person approved the loop again."""


class RecordHeader(Record):
    """The readable part of a record. It keeps a spec from running twice, even when the secret is lost."""

    sealed_with: str
    """The secret's fingerprint."""
    execution: str
    run: str | None
    outcome: RunStatus | None
    branch: str | None


class RecordIndex(Record):
    """The note, and the chunks that make up each file of the record."""

    note: RecordNote = RecordNote()
    files: dict[str, Chunks] = {}
    packs: list[Chunks] = []
    """Git packs of snapshots. Each builds on those before it, and on the baseline."""
    packed: list[str] = []
    """The commits that the packs and the baseline hold."""
    large_files: dict[Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")], Chunks] = {}
    """The snapshots' Git LFS objects, by their SHA-256 digests."""

    @property
    def chunks(self) -> set[str]:
        files = [*self.files.values(), *self.packs, *self.large_files.values()]
        return {name for names in files for name in names}


class RemoteRecord:
    def __init__(self, remote: Remote, series: str, secret: str) -> None:
        """Fetch the record's latest version. `series` is the id that all batches of one spec share."""
        self._remote, self._git, self.ref = remote, remote.repo.git, f"refs/shearpin/{series}"
        self._cipher = RecordCipher(secret, series)
        self._tip = remote.fetch(self.ref)
        self._header, self._index = self._read_version(self._tip)

    @property
    def exists(self) -> bool:
        return self._tip is not None

    @property
    def note(self) -> RecordNote:
        return self._index.note

    @property
    def foreign_header(self) -> RecordHeader | None:
        """The header, if the record was encrypted with another secret. `note` then holds only the execution."""
        if self._header and self._header.sealed_with != self._cipher.fingerprint:
            return self._header
        return None

    def read_files(self) -> dict[str, bytes]:
        """Return the run's files.

        Only files with known names are returned, because anyone who can push to the remote could forge a
        record in the unencrypted format 1.
        """
        assert self._tip
        is_format_1 = self._header is None
        if is_format_1:
            names = filter(
                _RUN_FILE_NAME.fullmatch,
                self._git.read_fields("ls-tree", "-r", "-z", "--name-only", self._tip),
            )
            return {name: self._read_blob(self._tip, name) for name in names}
        return {
            name: self._decrypt_file(chunks)
            for name, chunks in self._index.files.items()
            if _RUN_FILE_NAME.fullmatch(name)
        }

    def unpack_snapshots(self) -> None:
        """Add the run's snapshots to this attempt's clone."""
        for pack in self._index.packs:
            self._git("unpack-objects", "-q", stdin=self._decrypt_file(pack))
        for digest, chunks in self._index.large_files.items():
            path = self._remote.repo.git_dir / "lfs/objects" / secret_scan.locate_lfs_object(digest)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self._decrypt_file(chunks))

    def fetch_latest_note(self) -> RecordNote:
        """Return the note that the remote has now, after another attempt has moved the ref."""
        _, index = self._read_version(self._remote.fetch(self.ref))
        return index.note

    def write(
        self,
        note: RecordNote,
        files: Mapping[str, bytes],
        snapshots: Iterable[str] = (),
        store: SnapshotStore | None = None,
    ) -> None:
        """Push a new version. `snapshots` are commits in `store`, the baseline first.

        Raise `RefMovedError` if another attempt has pushed first, and `RemoteFailedError` if the remote fails.
        """
        index = self._index
        if note.run != self.note.run:
            index = RecordIndex()
        chunks: dict[str, bytes] = {}
        parents = []
        if self._tip:
            parents.append(self._tip)
        new_commits = [commit for commit in dict.fromkeys(snapshots) if commit not in index.packed]
        if new_commits and not index.packed:
            # Make the baseline a parent instead of packing it, because the remote has it already. Being a
            # parent also keeps it on the remote if its branch is rewritten.
            parents.append(new_commits[0])
            index = index.model_copy(update={"packed": [new_commits.pop(0)]})
        if new_commits:
            assert store
            index = self._add_snapshots(index, new_commits, store, chunks)
        encrypted_files = {name: self._encrypt_file(data, chunks) for name, data in files.items()}
        index = index.model_copy(update={"note": note, "files": encrypted_files})
        header = RecordHeader(
            sealed_with=self._cipher.fingerprint,
            execution=note.execution,
            run=note.run,
            outcome=note.result.outcome if note.result else None,
            branch=note.result.branch if note.result else None,
        )
        commit = self._make_commit(parents, header, index, chunks)
        # Retry only if a record exists. Before the first version, no paid work can be lost.
        self._remote.push(commit, self.ref, PUSH_RETRY_PAUSES if self.exists else ())
        self._tip, self._header, self._index = commit, header, index

    def _add_snapshots(
        self, index: RecordIndex, new_commits: list[str], store: SnapshotStore, chunks: dict[str, bytes]
    ) -> RecordIndex:
        """Return the index with a pack of the new commits and with their LFS files. Add their chunks to `chunks`."""
        revisions = [*new_commits, *(f"^{commit}" for commit in index.packed)]
        # To git, `^COMMIT` means "but nothing that this commit holds".
        wanted = "\n".join([*revisions, ""]).encode()
        pack = store.git("pack-objects", "--revs", "--thin", "--stdout", "--quiet", stdin=wanted)
        large = {
            path.name: self._encrypt_file(path.read_bytes(), chunks)
            for path in secret_scan.list_lfs_objects(store, revisions)
        }
        return RecordIndex(
            packs=[*index.packs, self._encrypt_file(pack, chunks)],
            packed=[*index.packed, *new_commits],
            large_files=index.large_files | large,
        )

    def _encrypt_file(self, data: bytes, chunks: dict[str, bytes]) -> Chunks:
        """Encrypt the data, add its chunks to `chunks`, and return their names."""
        encrypted = self._cipher.encrypt_chunks(data)
        chunks.update((name_chunk(chunk), chunk) for chunk in encrypted)
        return [name_chunk(chunk) for chunk in encrypted]

    def _decrypt_file(self, names: Chunks) -> bytes:
        query = "".join(f"{self._tip}:chunks/{name}\n" for name in names)
        output = io.BytesIO(self._git("cat-file", "--batch=%(objectsize)", stdin=query.encode()))
        with self._explain_damage():
            # For each chunk, git prints its size on one line, then its bytes, then a newline.
            chunks = [output.read(int(output.readline()) + 1)[:-1] for _ in names]
            if [name_chunk(chunk) for chunk in chunks] != names:
                raise InvalidTag
            return self._cipher.decrypt_chunks(chunks)

    def _make_commit(
        self, parents: list[str], header: RecordHeader, index: RecordIndex, chunks: Mapping[str, bytes]
    ) -> str:
        """Write the next version with `git fast-import`, and return its commit."""
        stored = self._index.chunks
        files = {f"chunks/{name}": chunks[name] for name in index.chunks - stored}
        files[_HEADER] = versioned_records.dump(header, "fleet", VERSION)
        # Pass the header as the index's "purpose", so that decryption fails if someone alters the header.
        files[_INDEX] = self._cipher.encrypt(versioned_records.dump(index, "fleet", VERSION), files[_HEADER])
        script = [
            f"reset {self.ref}\ncommit {self.ref}\nmark :1\n".encode(),
            f"committer Shearpin <shearpin@localhost> {int(time.time())} +0000\n".encode(),
            _format_data_command(f"The record of {header.run or 'a standing loop'}\n".encode()),
            *(f"from {commit}\n".encode() for commit in parents[:1]),
            *(f"merge {commit}\n".encode() for commit in parents[1:]),
            # With no chunks to keep, start from an empty tree, and not from the first parent's files.
            b"" if stored else b"deleteall\n",
            *(f"D chunks/{name}\n".encode() for name in stored - index.chunks),
            *(
                f"M 100644 inline {name}\n".encode() + _format_data_command(data)
                for name, data in files.items()
            ),
            b"\nget-mark :1\n",
        ]
        return self._git.text("fast-import", "--quiet", "--force", stdin=b"".join(script))

    def _read_version(self, tip: str | None) -> tuple[RecordHeader | None, RecordIndex]:
        if tip is None:
            return None, RecordIndex()
        text = self._read_blob(tip, _HEADER)
        with self._explain_damage():
            if json.loads(text)["shearpin-fleet"] == _UNENCRYPTED_VERSION:
                return None, RecordIndex(
                    note=versioned_records.load(
                        RecordNote, text, "fleet", _UNENCRYPTED_VERSION, self.ref, _REMEDY
                    )
                )
            header = versioned_records.load(RecordHeader, text, "fleet", VERSION, self.ref, _REMEDY)
            if header.sealed_with != self._cipher.fingerprint:
                return header, RecordIndex(note=RecordNote(execution=header.execution))
            index = self._cipher.decrypt(self._read_blob(tip, _INDEX), text)
        return header, versioned_records.load(RecordIndex, index, "fleet", VERSION, self.ref, _REMEDY)

    def _read_blob(self, tip: str, name: str) -> bytes:
        """Return a file of the record, or no bytes if the file is missing (for which git exits with 128)."""
        return self._git("cat-file", "blob", f"{tip}:{name}", ok=(0, 128))

    @contextmanager
    def _explain_damage(self) -> Iterator[None]:
        try:
            yield
        except (InvalidTag, ValueError, KeyError, TypeError):
            raise MachineError(f"{self.ref} is damaged; {_REMEDY}") from None


def _format_data_command(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)
