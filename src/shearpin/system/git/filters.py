"""Making the user's git filters, such as git-crypt and LFS, work on the files of a workspace."""

import posixpath
import re
import shlex
from pathlib import Path

from shearpin.system.git.repository import Repository

_COMMAND = re.compile(r"filter\.(?!lfs\.).*\.(clean|smudge|process)")
_MOST_LFS_PATTERNS = 1000
_OUR_VARIABLES = "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM"


def settings(repo: Repository) -> dict[str, str]:
    """The filters' part of the settings of a run's store."""
    found = {key: value for key, value in repo.settings.items() if key.startswith("filter.") and value}
    for key, command in found.items():
        if _COMMAND.fullmatch(key):
            found[key] = _in_users_repository(repo, key) + command
    return found | {
        "lfs.storage": str(repo.git_dir / repo.settings.get("lfs.storage", "lfs")),
        # An object that the user never downloaded stays a pointer, as it is in their checkout.
        "lfs.skipdownloaderrors": "true",
        # This wins over a `.lfsconfig` in the workspace, so no server is asked.
        "lfs.url": repo.git_dir.as_uri(),
    }


def lfs_pointers(repo: Repository) -> list[str]:
    """Patterns for the LFS files that the user has only as pointers."""
    if "filter.lfs.smudge" not in repo.settings or not (repo.git_dir / "lfs").is_dir():
        return []
    # Each line has a hash, then `*` for a real file or `-` for a pointer, then the path.
    rows = [line.split(" ", 2) for line in repo.git.text("lfs", "ls-files", ok=(0, 1, 2)).splitlines()]
    pointers = {row[2] for row in rows if row[1:2] == ["-"]}
    if len(pointers) > _MOST_LFS_PATTERNS:
        # LFS tries every pattern on every file, so a folder with no real file gets one pattern.
        mixed = {str(folder) for row in rows if row[1:2] == ["*"] for folder in Path(row[2]).parents}
        pointers = {_widest_folder(path, mixed) for path in pointers}
    return ["/" + re.sub(r"[,\\\[\]]", "?", path) for path in sorted(pointers)]


def _widest_folder(path: str, mixed: set[str]) -> str:
    while (folder := posixpath.dirname(path)) and folder not in mixed:
        path = folder
    return path


def _in_users_repository(repo: Repository, key: str) -> str:
    """The start of a filter's command. The filter finds its keys and settings there, and it runs the user's own
    version of a script in the project, never one that an agent has edited."""
    root = shlex.quote(str(repo.root))
    if not key.endswith(".process"):
        # git reads a percent sign in these commands as the start of `%f`.
        root = root.replace("%", "%%")
    return f"cd {root} || exit; unset {_OUR_VARIABLES}; "
