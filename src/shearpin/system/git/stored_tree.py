"""This module reads a snapshot's files from the store, where no check or agent can have changed them."""

import io
import os
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Protocol

from shearpin.system.git.snapshot_store import SnapshotStore


class ProjectFiles(Protocol):
    """A project's files, by their paths from its root."""

    @property
    def blobs(self) -> Collection[str]:
        """The paths of all the files."""

    def __contains__(self, path: str) -> bool: ...

    def text(self, path: str) -> str: ...


class StoredTree:
    """This class reads the files of one commit or tree, whose hash or ref is `name`."""

    def __init__(self, store: SnapshotStore, name: str) -> None:
        self.store, self.name = store, name
        self._texts: dict[str, str] = {}

    @cached_property
    def blobs(self) -> dict[str, str]:
        """Each file's hash, by its path."""
        entries = (
            entry.partition("\t") for entry in self.store.git.read_fields("ls-tree", "-r", "-z", self.name)
        )
        # An entry starts with "MODE TYPE HASH". The mode has six digits, and only a file's type, "blob", starts with b.
        type_start, hash_start = len("100644 "), len("100644 blob ")
        return {path: header[hash_start:] for header, _, path in entries if header[type_start] == "b"}

    def __contains__(self, path: str) -> bool:
        return path in self.blobs

    def text(self, path: str) -> str:
        """Return a file's text, or an empty string if there is no such file."""
        self.load([path])
        return self._texts[path]

    def find_files_with(self, words: Collection[str]) -> list[str]:
        """Return the paths of the text files that hold any of these words, as a whole word."""
        if not words:
            return []
        patterns = [argument for word in words for argument in ("-e", word)]
        # `-I` skips binary files. Exit status 1 means that nothing matched. Each path
        # is printed as "TREE:PATH".
        options = ("--files-with-matches", "--null", "--word-regexp", "--fixed-strings", "-I")
        found = self.store.git.read_fields("grep", *options, *patterns, self.name, "--", ok=(0, 1))
        return [entry.removeprefix(f"{self.name}:") for entry in found]

    def load(self, paths: Iterable[str]) -> None:
        """Read many files into the cache with one git process."""
        new_paths = [path for path in dict.fromkeys(paths) if path not in self._texts]
        self._texts |= dict.fromkeys(new_paths, "")
        # The query has one path to a line, so a file with a newline in its name is left empty.
        new_paths = [path for path in new_paths if "\n" not in path]
        if not new_paths:
            return
        query = b"".join(os.fsencode(f"{self.name}:{path}\n") for path in new_paths)
        output = io.BytesIO(self.store.git("cat-file", "--batch", stdin=query))
        for path in new_paths:
            # git answers "HASH TYPE SIZE", then the content and a newline. For a missing file there is no size.
            header = output.readline().split()
            if not header[-1].isdigit():
                continue
            content = output.read(int(header[-1]))
            output.read(1)
            if header[-2] == b"blob":
                self._texts[path] = content.decode("utf-8-sig", errors="replace")
