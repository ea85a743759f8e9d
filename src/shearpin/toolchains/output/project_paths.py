"""Turning the paths that tools print into paths from the root of the repository."""

import copy
import os
from functools import cached_property
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from shearpin.system.files import read_untrusted

_INSTALLED = frozenset({"node_modules", "site-packages", "dist-packages"})
_NOT_PROJECTS = _INSTALLED | {"target", "vendor", "venv", "build", "dist", "__pycache__"}
_MOST_FOLDERS = 500
_MOST_PROBES = 200_000
_MOST_NAMES = 100_000
"""Each new name costs a look at the disk. Beyond this many, a name is taken as it is written."""


class Tree:
    """The checkout as seen from one folder. It remembers its answers, and bounds its searches."""

    def __init__(self, root: Path, cwd: Path) -> None:
        self.root = os.path.realpath(root)
        self._prefixes = (f"{self.root}/", f"{root}/")
        self._cwd = os.path.realpath(cwd)
        self._known: dict[str, str | None] = {}
        self._own: dict[str, str | None] = {}
        self._probes = iter(range(_MOST_PROBES))

    def at(self, cwd: str) -> "Tree":
        moved = copy.copy(self)
        moved._cwd, moved._known, moved._own = os.path.join(self.root, cwd), {}, {}
        return moved

    def exact(self, name: str) -> str | None:
        """The path, if it is inside the checkout. It need not exist."""
        name = unquote(name[7:]) if name.startswith("file://") else name
        path = os.path.normpath(os.path.join(self._cwd, name)) + "/"
        return next((path[len(top) : -1] or "." for top in self._prefixes if path.startswith(top)), None)

    def own(self, name: str) -> str | None:
        """The path, if it is a file of the project and not of a library."""
        if name not in self._own:
            path = self.exact(name)
            is_own = path and _INSTALLED.isdisjoint(path.split("/")) and self._is_file(path)
            self._own[name] = path if is_own else None
        return self._own[name]

    def find(self, name: str) -> str | None:
        """The file that is meant, also when the tool ran in another folder or in a container."""
        if name not in self._known:
            if len(self._known) >= _MOST_NAMES:
                return None
            self._known[name] = self._search(name) if len(name) < 1000 else None
        return self._known[name]

    def name(self, name: str) -> str:
        """The best that can be said of a path that may not exist."""
        return self.find(name) or self.exact(name) or name

    def everywhere(self, name: str) -> list[str]:
        """Each file that a relative path could mean, the nearest first."""
        paths = (self.exact(os.path.join(folder, name)) for folder in (self._cwd, *self._folders))
        within_budget = (path for path, _ in zip(paths, self._probes, strict=False))
        return list(dict.fromkeys(path for path in within_budget if path and self._is_file(path)))

    def text(self, path: str) -> str:
        return (read_untrusted(Path(self.root, path), 2 << 20) or b"").decode(errors="replace")

    def portable(self, text: str) -> str:
        """The text without the checkout's own path."""
        for prefix in self._prefixes:
            text = text.replace(f"file://{prefix}", "").replace(prefix, "")
        return text

    def _search(self, name: str) -> str | None:
        if (path := self.exact(name)) and self._is_file(path):
            return path
        if not name.startswith(("/", "file://")):
            found = self.everywhere(name)
            return found[0] if len(found) == 1 or os.path.normpath(name) in found[:1] else None
        parts = name.split("/")
        if path or not _INSTALLED.isdisjoint(parts):
            return None
        endings = (
            self.own(os.path.join(self.root, *parts[start:])) for start in range(2, min(len(parts), 12))
        )
        return next(filter(None, endings), None)

    def _is_file(self, path: str) -> bool:
        return os.path.isfile(f"{self.root}/{path}")

    @cached_property
    def _folders(self) -> list[str]:
        """Where a command may have gone with `cd`, the shallowest first."""
        folders = [self.root]
        for folder in folders:
            try:
                with os.scandir(folder) as entries:
                    inner = [entry for entry in islice(entries, 5000) if entry.is_dir(follow_symlinks=False)]
            except OSError:
                continue
            folders += sorted(e.path for e in inner if e.name[0] != "." and e.name not in _NOT_PROJECTS)
            if len(folders) >= _MOST_FOLDERS:
                break
        return folders[:_MOST_FOLDERS]
