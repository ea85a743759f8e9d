"""This module makes the user's git filters, such as git-crypt and LFS, work on the files of a workspace."""

import posixpath
import re
import shlex
from pathlib import Path

from shearpin.system.git.repository import Repository

_FILTER_COMMAND_KEY = re.compile(r"filter\.(?!lfs\.).*\.(clean|smudge|process)")
"""This matches the setting that holds a filter's command, such as `filter.git-crypt.clean`, except for LFS's."""
_MAX_LFS_PATTERNS = 1000
_STORE_VARIABLES = "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM"
"""These variables point git at a run's store, the private repository that holds the run's snapshots.

They are unset for a filter, which runs in the user's repository.
"""


def build_settings(repo: Repository) -> dict[str, str]:
    """Return the git settings that make the user's filters work in a run's store."""
    filter_settings = {
        key: value for key, value in repo.settings.items() if key.startswith("filter.") and value
    }
    for key, command in filter_settings.items():
        if _FILTER_COMMAND_KEY.fullmatch(key):
            filter_settings[key] = _build_command_prefix(repo, key) + command
    return filter_settings | {
        "lfs.storage": str(repo.git_dir / repo.settings.get("lfs.storage", "lfs")),
        # Leave an object that the user never downloaded as a pointer, as it is in the user's checkout.
        "lfs.skipdownloaderrors": "true",
        # This setting overrides a `.lfsconfig` in the workspace, so that LFS contacts no server.
        "lfs.url": repo.git_dir.as_uri(),
    }


def list_pointer_patterns(repo: Repository) -> list[str]:
    """Return patterns for the LFS files that the user has only as pointers."""
    if "filter.lfs.smudge" not in repo.settings or not (repo.git_dir / "lfs").is_dir():
        return []
    # Accept the exit statuses of a failure too, as when Git LFS is not installed.
    listing = repo.git.text("lfs", "ls-files", ok=(0, 1, 2))
    # Each line has a hash, then `*` for a real file or `-` for a pointer, then the path.
    rows = [line.split(" ", 2) for line in listing.splitlines()]
    pointers = {row[2] for row in rows if row[1:2] == ["-"]}
    if len(pointers) > _MAX_LFS_PATTERNS:
        # Use one pattern for each folder that holds only pointers, because LFS tries every
        # pattern on every file.
        folders_with_real_files: set[str] = set()
        for row in rows:
            if row[1:2] == ["*"]:
                folders_with_real_files.update(map(str, Path(row[2]).parents))
        pointers = {_widen_to_folder(path, folders_with_real_files) for path in pointers}
    # Replace the characters that are special in a list of LFS patterns with `?`, which matches any character.
    return ["/" + re.sub(r"[,\\\[\]]", "?", path) for path in sorted(pointers)]


def _widen_to_folder(path: str, folders_with_real_files: set[str]) -> str:
    """Return the outermost folder around `path` that holds only pointers, or else `path` itself."""
    while (folder := posixpath.dirname(path)) and folder not in folders_with_real_files:
        path = folder
    return path


def _build_command_prefix(repo: Repository, key: str) -> str:
    """Return the shell commands that make a filter run in the user's repository.

    The filter finds its keys and settings there. If the filter is a script in the project, the user's own
    version runs, never a version that an agent has edited.
    """
    root = shlex.quote(str(repo.root))
    if not key.endswith(".process"):
        # Escape percent signs, because git expands placeholders such as `%f` in
        # `clean` and `smudge` commands.
        root = root.replace("%", "%%")
    return f"cd {root} || exit; unset {_STORE_VARIABLES}; "
