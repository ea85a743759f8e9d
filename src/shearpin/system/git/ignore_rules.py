"""This module lists the files that are never part of a snapshot, even in a repository with no `.gitignore`."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import translate

CACHES = (
    *("__pycache__", "*.pyc", "*.pyo", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
    *(".import_linter_cache", ".tox", ".nox", ".coverage", ".coverage.*", ".nyc_output", ".eslintcache"),
    *("*.tsbuildinfo", ".turbo", ".parcel-cache", ".DS_Store", ".gradle", ".wireit", ".testmondata*"),
)
"""These files never count as a change, and are not copied to a checkout."""

ENVIRONMENT_PATHS = ("node_modules", ".venv", "*.egg-info", ".env", ".env.local")
"""These files are copied to the checkouts, but count as a change only if they are tracked."""

_MARKER_FILES = ("pyvenv.cfg", "CACHEDIR.TAG")
_CACHE = re.compile("|".join(map(translate, CACHES)))


def is_cache(path: str) -> bool:
    return any(_CACHE.match(part) for part in path.split("/"))


def find_marked_folders(untracked: Iterable[str]) -> tuple[str, ...]:
    """Return the virtual environments and build caches, each with a final slash. A marker file identifies each."""
    parts = map(posixpath.split, untracked)
    return tuple(f"{folder}/" for folder, name in parts if folder and name in _MARKER_FILES)


def build_literal_pattern(path: str) -> str:
    """Return an ignore pattern that matches only this path."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path.rstrip("/")).replace("\n", "?")
