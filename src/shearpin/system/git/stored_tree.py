"""Reading a snapshot's files straight from the store, where no check or agent can have touched them."""

import os
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Protocol

from shearpin.system.git.snapshot_store import SnapshotStore


class ProjectFiles(Protocol):
    """A project's files, by their paths from its root."""

    @property
    def blobs(self) -> Collection[str]: ...

    def __contains__(self, path: str) -> bool: ...

    def text(self, path: str) -> str: ...


class StoredTree:
    def __init__(self, store: SnapshotStore, name: str) -> None:
        self.store, self.name = store, name
        self._texts: dict[str, str] = {}

    @cached_property
    def blobs(self) -> dict[str, str]:
        """Each file's hash, by its path."""
        entries = (entry.partition("\t") for entry in self.store.git.fields("ls-tree", "-r", "-z", self.name))
        return {path: meta[12:] for meta, _, path in entries if meta[7] == "b"}

    def __contains__(self, path: str) -> bool:
        return path in self.blobs

    def text(self, path: str) -> str:
        """The file's text, or nothing if there is no such file."""
        self.load([path])
        return self._texts[path]

    def load(self, paths: Iterable[str]) -> None:
        """Read many files with one process."""
        wanted = [path for path in dict.fromkeys(paths) if path not in self._texts]
        self._texts |= dict.fromkeys(wanted, "")
        if not (wanted := [path for path in wanted if "\n" not in path]):
            return
        asked = b"".join(os.fsencode(f"{self.name}:{path}\n") for path in wanted)
        data, at = self.store.git("cat-file", "--batch", stdin=asked), 0
        for path in wanted:
            header = data[at : (at := data.index(b"\n", at) + 1)].split()
            if header[-1].isdigit():
                body = data[at : (at := at + int(header[-1]) + 1) - 1]
                self._texts[path] = (
                    body.decode("utf-8-sig", errors="replace") if header[-2] == b"blob" else ""
                )
