"""This module rewrites paths that lead to the user's files, so that they lead to the workspace's copies."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

_MAX_BYTES_TO_REWRITE = 2_000_000
# An absolute path starts at a slash that does not follow a name. It may also start right after a compiler's
# flag, as in `-I/app/include`.
_START_OF_PATH = r"(?=/)(?:(?<![\w.~-])|(?<=(?<![\w./-])-[A-Z]))"


class _Entry(NamedTuple):
    path: str
    is_link: bool
    should_rewrite_text: bool


class Relocation:
    def __init__(self, moves: Mapping[str, str]) -> None:
        """Take a map from old paths to new paths.

        The longest match wins. So to keep a path unchanged although its parent moves, map the path to itself.
        """
        self._moves = moves
        names = "|".join(map(re.escape, sorted(moves, key=len, reverse=True)))
        # Only whole paths match, so `/app` is found neither in `/srv/app` nor in `/app-data`.
        self._pattern = re.compile(rf"{_START_OF_PATH}(?:{names})(?![\w-]|\.\w)")

    def __call__(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._moves[match[0]], text)

    def fix_copy(self, source: Path, copy: Path) -> None:
        """Rewrite the links and paths in a fresh copy, so that they lead to the workspace and not to `source`."""
        for path, is_link, should_rewrite_text in _walk(copy):
            if is_link:
                self._fix_link(os.path.normpath(source / os.path.relpath(path, copy)), path)
            elif should_rewrite_text:
                self._fix_text(path)

    def _fix_link(self, original: str, link: str) -> None:
        target = os.readlink(link)
        new_target = self(os.path.normpath(os.path.join(os.path.dirname(original), target)))
        if new_target != os.path.normpath(os.path.join(os.path.dirname(link), target)):
            os.unlink(link)
            os.symlink(new_target, link)

    def _fix_text(self, path: str) -> None:
        status = os.stat(path)
        if status.st_size > _MAX_BYTES_TO_REWRITE:
            return
        data = Path(path).read_bytes()
        if b"\0" in data:
            return
        new_data = os.fsencode(self(os.fsdecode(data)))
        if new_data == data:
            return
        # Replace the file rather than write to it, since it may be read-only.
        os.unlink(path)
        Path(path).write_bytes(new_data)
        os.chmod(path, status.st_mode)
        # Add a second, so that a compiled copy of the old text is stale even if the length is the same.
        os.utime(path, (status.st_atime, status.st_mtime + 1))


def _walk(root: Path) -> Iterator[_Entry]:
    """Yield each link and file.

    Among installed packages, only the files that the installer wrote are yielded, since only they hold the
    old path. Reading the rest would be slow, and would mistake a library's `"/app"` for the user's folder.
    """
    if root.is_symlink() or not root.is_dir():
        yield _Entry(str(root), is_link=root.is_symlink(), should_rewrite_text=root.is_file())
        return
    pending = [(str(root), any(part in ("site-packages", "node_modules") for part in root.parent.parts))]
    while pending:
        folder, in_package = pending.pop()
        name = os.path.basename(folder)
        holds_packages = name in ("site-packages", "node_modules")
        written_by_installer = holds_packages or name == ".bin" or not in_package
        with os.scandir(folder) as listing:
            entries = list(listing)
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                pending.append((entry.path, in_package or holds_packages))
            elif entry.is_symlink():
                yield _Entry(entry.path, is_link=True, should_rewrite_text=False)
            elif entry.is_file() and (written_by_installer or entry.name == "direct_url.json"):
                yield _Entry(entry.path, is_link=False, should_rewrite_text=True)
