"""This module turns the paths that tools print into paths from the root of the repository."""

import copy
import os
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from shearpin.system.files import read_untrusted

_LIBRARY_FOLDERS = frozenset({"node_modules", "site-packages", "dist-packages"})
_SKIPPED_FOLDERS = _LIBRARY_FOLDERS | {"target", "vendor", "venv", "build", "dist", "__pycache__"}
_MAX_PATH_LENGTH = 1000
_MAX_PATH_PARTS = 12
"""A tool in a container prints paths with another prefix. This limits how many leading folders are dropped
in the search for such a file in the checkout."""
_MAX_FILE_BYTES = 2 * 1024 * 1024
_MAX_ENTRIES_PER_FOLDER = 5000
_MAX_FOLDERS = 500
_MAX_LOOKUPS = 200_000
_MAX_INDEXED_FILES = 200_000
_MAX_NAMES = 100_000
"""Each new name costs a disk access, so `find` gives up after this many different names."""


class PathResolver:
    """This class resolves paths in the checkout, as seen from one folder. It caches answers and limits searches."""

    def __init__(self, root: Path, cwd: Path) -> None:
        self.root = os.path.realpath(root)
        self._prefixes = (f"{self.root}/", f"{root}/")
        self._cwd = os.path.realpath(cwd)
        self._find_cache: dict[str, str | None] = {}
        self._project_file_cache: dict[str, str | None] = {}
        self._lookup_budget = iter(range(_MAX_LOOKUPS))
        """Each lookup in `find_all` uses up one item. The copies made by `with_cwd` share this iterator."""

    def with_cwd(self, cwd: str) -> "PathResolver":
        """Return a resolver for a tool that ran in another folder."""
        moved = copy.copy(self)
        moved._cwd, moved._find_cache, moved._project_file_cache = os.path.join(self.root, cwd), {}, {}
        return moved

    def resolve(self, name: str) -> str | None:
        """Return the path from the root, or None if it is outside the checkout. The file need not exist."""
        if name.startswith("file://"):
            name = unquote(name.removeprefix("file://"))
        path = os.path.normpath(os.path.join(self._cwd, name)) + "/"
        for prefix in self._prefixes:
            if path.startswith(prefix):
                return path[len(prefix) : -1] or "."
        return None

    def resolve_project_file(self, name: str) -> str | None:
        """Return the path from the root if it names a file of the project, and not of a library."""
        if name not in self._project_file_cache:
            path = self.resolve(name)
            is_project_file = path and _LIBRARY_FOLDERS.isdisjoint(path.split("/")) and self._is_file(path)
            self._project_file_cache[name] = path if is_project_file else None
        return self._project_file_cache[name]

    def find(self, name: str) -> str | None:
        """Find the file that a tool means, even if the tool ran in another folder or in a container."""
        if name not in self._find_cache:
            if len(self._find_cache) >= _MAX_NAMES:
                return None
            self._find_cache[name] = self._search(name) if len(name) < _MAX_PATH_LENGTH else None
        return self._find_cache[name]

    def find_or_guess(self, name: str) -> str:
        """Return the best available path for a file that may not exist."""
        return self.find(name) or self.resolve(name) or name

    def find_all(self, name: str) -> list[str]:
        """Return each file that a relative path could mean, nearest first."""
        paths = (self.resolve(os.path.join(folder, name)) for folder in (self._cwd, *self._folders))
        # `zip` stops when the budget is used up.
        within_budget = (path for path, _ in zip(paths, self._lookup_budget, strict=False))
        return list(dict.fromkeys(path for path in within_budget if path and self._is_file(path)))

    @cached_property
    def files_by_name(self) -> dict[str, list[str]]:
        """The paths of the project's own files, by their names. Libraries and build outputs are left out."""
        files: dict[str, list[str]] = {}
        for path in islice(self._walk(), _MAX_INDEXED_FILES):
            files.setdefault(os.path.basename(path), []).append(path)
        return files

    def _walk(self) -> Iterator[str]:
        for parent, children, names in os.walk(self.root):
            prefix = f"{parent}/"[len(self.root) + 1 :]
            # Below `src`, a folder called `build` or `target` is a package like any other.
            skipped = _LIBRARY_FOLDERS if "/src/" in f"/{prefix}" else _SKIPPED_FOLDERS
            children[:] = sorted(name for name in children if name[0] != "." and name not in skipped)
            yield from (prefix + name for name in sorted(names))

    def read_text(self, path: str) -> str:
        return (read_untrusted(Path(self.root, path), _MAX_FILE_BYTES) or b"").decode(errors="replace")

    def strip_root(self, text: str) -> str:
        """Remove the checkout's own path from a text."""
        for prefix in self._prefixes:
            text = text.replace(f"file://{prefix}", "").replace(prefix, "")
        return text

    def _search(self, name: str) -> str | None:
        if (path := self.resolve(name)) and self._is_file(path):
            return path
        if not name.startswith(("/", "file://")):
            candidates = self.find_all(name)
            # Accept the only candidate, or the nearest one if it is exactly this path from the root.
            if len(candidates) == 1 or os.path.normpath(name) in candidates[:1]:
                return candidates[0]
            return None
        parts = name.split("/")
        # Give up on an absolute path that is inside the checkout, where it names no file, or that is a library's.
        if path or not _LIBRARY_FOLDERS.isdisjoint(parts):
            return None
        # The tool may have run in a container, where the project has another path. So drop leading folders one by
        # one, until the rest names a file of the project.
        endings = (
            self.resolve_project_file(os.path.join(self.root, *parts[start:]))
            for start in range(2, min(len(parts), _MAX_PATH_PARTS))
        )
        return next(filter(None, endings), None)

    def _is_file(self, path: str) -> bool:
        return os.path.isfile(f"{self.root}/{path}")

    @cached_property
    def _folders(self) -> list[str]:
        """The folders that a command may have entered with `cd`, shallowest first."""
        folders = [self.root]
        # The list grows during the loop, which makes this a breadth-first walk.
        for folder in folders:
            try:
                with os.scandir(folder) as entries:
                    subfolders = [
                        entry
                        for entry in islice(entries, _MAX_ENTRIES_PER_FOLDER)
                        if entry.is_dir(follow_symlinks=False)
                    ]
            except OSError:
                continue
            folders += sorted(
                entry.path
                for entry in subfolders
                if entry.name[0] != "." and entry.name not in _SKIPPED_FOLDERS
            )
            if len(folders) >= _MAX_FOLDERS:
                break
        return folders[:_MAX_FOLDERS]
