"""The files that an agent may read and write through Shearpin: its workspace and its exchange folder."""

import hashlib
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from shearpin.system.files import read_untrusted

MAX_FILE = 10_000_000
"""Bytes."""


class FileRequestRefused(Exception):
    """Says what was wrong with a request, in words for the model."""


@dataclass(frozen=True)
class FileAccess:
    """A relative name starts at the current folder."""

    workspace: Path
    exchange: Path

    def locate(self, name: str) -> Path:
        try:
            path = Path(os.path.realpath(name))
        except ValueError:
            raise FileRequestRefused(f"{name!r} is not a path") from None
        if not any(path.is_relative_to(root.resolve()) for root in (self.workspace, self.exchange)):
            raise FileRequestRefused(f"{name} is outside the workspace, {self.workspace}")
        return path

    def read(self, name: str) -> str:
        path = self.locate(name)
        path.stat()
        data = read_untrusted(path, MAX_FILE + 1)
        if data is None or len(data) > MAX_FILE:
            raise FileRequestRefused(f"{name} is not a readable file of at most {MAX_FILE:,} bytes")
        try:
            return data.decode()
        except UnicodeDecodeError:
            raise FileRequestRefused(f"{name} is not UTF-8 text") from None

    def write(self, name: str, text: str) -> None:
        path = self.locate(name)
        if path.exists() and not path.is_file():
            raise FileRequestRefused(f"{name} is not a regular file")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="replace"))

    def names(self) -> list[str]:
        """The project's files under the current folder."""
        return _listed("--cached")

    def fingerprint(self) -> bytes:
        """Differs when the project's files do."""
        digest = hashlib.sha256()
        for name in _listed("--modified"):
            digest.update(os.fsencode(name) + (read_untrusted(Path(name), MAX_FILE) or b""))
        return digest.digest()


def _listed(which: str) -> list[str]:
    command = ["git", "ls-files", "-z", which, "--others", "--exclude-standard"]
    found = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout
    return sorted({os.fsdecode(name) for name in found.split(b"\0") if name})
