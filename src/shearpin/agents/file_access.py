"""This module reads and writes files for an agent, but only inside its workspace and its exchange folder."""

import hashlib
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from shearpin.system.files import read_untrusted

MAX_FILE = 10_000_000
"""The most bytes allowed in a file that is read."""


class FileRequestRefused(Exception):
    """A request for a file was refused. The message is written for the model to read."""


@dataclass(frozen=True)
class FileAccess:
    """Access to the two folders that an agent may use. A relative name starts at the current folder."""

    workspace: Path
    exchange: Path
    """The folder outside the project in which the agent leaves files for Shearpin, such as its notes."""

    def locate(self, name: str) -> Path:
        """Return a file's real path. Raise `FileRequestRefused` if the file is outside the two folders."""
        try:
            path = Path(os.path.realpath(name))
        except ValueError:
            raise FileRequestRefused(f"{name!r} is not a path") from None
        if not any(path.is_relative_to(root.resolve()) for root in (self.workspace, self.exchange)):
            raise FileRequestRefused(f"{name} is outside the workspace, {self.workspace}")
        return path

    def read(self, name: str) -> str:
        path = self.locate(name)
        # Call `stat` only for its error, such as FileNotFoundError, which `read_untrusted` would hide.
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

    def list_files(self) -> list[str]:
        """Return the project's files under the current folder."""
        return _list_git_files("--cached")

    def compute_fingerprint(self) -> bytes:
        """Return a digest that changes whenever the project's files do."""
        digest = hashlib.sha256()
        for name in _list_git_files("--modified"):
            digest.update(os.fsencode(name) + (read_untrusted(Path(name), MAX_FILE) or b""))
        return digest.digest()


def _list_git_files(selection: str) -> list[str]:
    command = ["git", "ls-files", "-z", selection, "--others", "--exclude-standard"]
    output = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout
    return sorted({os.fsdecode(name) for name in output.split(b"\0") if name})
