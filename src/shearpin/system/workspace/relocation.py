"""Turning paths that lead to the user's files into the same paths in a checkout."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

_TEXT_LIMIT = 2_000_000


class Relocation:
    def __init__(self, moves: Mapping[str, str]) -> None:
        """The longest match wins, so a path that maps to itself is an exception to its parent's move."""
        self._moves = moves
        names = "|".join(map(re.escape, sorted(moves, key=len, reverse=True)))
        # Whole paths only: `/app` is not in `/srv/app`, nor in `/app-data`.
        self._pattern = re.compile(rf"(?<![\w.~-])(?:{names})(?![\w-]|\.\w)")

    def __call__(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._moves[match[0]], text)

    def mend(self, source: Path, copy: Path) -> None:
        """Make a fresh copy lead to itself and to the checkout, not to where it came from."""
        for path, is_link, rewritable in _walk(copy):
            if is_link:
                self._mend_link(os.path.normpath(source / os.path.relpath(path, copy)), path)
            elif rewritable:
                self._mend_text(path)

    def _mend_link(self, original: str, link: str) -> None:
        target = os.readlink(link)
        wanted = self(os.path.normpath(os.path.join(os.path.dirname(original), target)))
        if wanted != os.path.normpath(os.path.join(os.path.dirname(link), target)):
            os.unlink(link)
            os.symlink(wanted, link)

    def _mend_text(self, path: str) -> None:
        before = os.stat(path)
        if before.st_size > _TEXT_LIMIT:
            return
        data = Path(path).read_bytes()
        if b"\0" in data or (mended := os.fsencode(self(os.fsdecode(data)))) == data:
            return
        os.unlink(path)
        Path(path).write_bytes(mended)
        os.chmod(path, before.st_mode)
        # One second on, so that a compiled copy of the old text is stale even at the same length.
        os.utime(path, (before.st_atime, before.st_mtime + 1))


def _walk(root: Path) -> Iterator[tuple[str, bool, bool]]:
    """Each link and file, and whether a file is one that may hold the old path.

    Among installed packages only the installer's own files do. Reading the rest would be slow, and would
    take a library's `"/app"` for the user's folder.
    """
    if root.is_symlink() or not root.is_dir():
        yield str(root), root.is_symlink(), root.is_file()
        return
    pending = [(str(root), any(part in ("site-packages", "node_modules") for part in root.parent.parts))]
    while pending:
        folder, in_package = pending.pop()
        name = os.path.basename(folder)
        holds_packages = name in ("site-packages", "node_modules")
        by_installer = holds_packages or name == ".bin" or not in_package
        with os.scandir(folder) as listing:
            entries = list(listing)
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                pending.append((entry.path, in_package or holds_packages))
            elif entry.is_symlink():
                yield entry.path, True, False
            elif entry.is_file() and (by_installer or entry.name == "direct_url.json"):
                yield entry.path, False, True
