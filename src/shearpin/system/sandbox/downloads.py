"""This module saves what the checks of a baseline added to the caches, so that later runs need not fetch it again.

That is safe because the baseline is the user's own code. Nothing is saved from a workspace in which a
turn's code has run.
"""

import os
import stat
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from shearpin.core.digests import digest
from shearpin.system import home
from shearpin.system.files import COPY_COMMAND, remove
from shearpin.system.git.repository import Repository

MAX_REPOSITORIES = 20
# These folders are not saved. They hold a build's results or belong to one checkout's path, so no later run
# can use them.
_NOT_DOWNLOADS = ("bazel", "daemon", "caches/build-cache-1", "pypoetry/virtualenvs", "_logs")
# In the general cache folder, only these entries are saved. Any other could be a result that a check stored.
_PACKAGE_CACHES = (
    *("pip", "uv", "pypoetry", "pdm", "pipenv", "hatch", "pre-commit"),
    *("node", "node-gyp", "pnpm", "yarn", "deno", "go-build", "composer", "coursier", "mise", "bazelisk"),
    *("ms-playwright", "puppeteer", "Cypress", "prisma", "huggingface", "torch", "pyright-python"),
)


def locate_root() -> Path:
    return Path(home.locate_state_folder(), "downloads")


def locate_folder(repo: Repository) -> Path:
    """Return the folder of a repository's saved downloads.

    Clones of one remote share the folder, because a fleet worker makes a new clone for each run.
    """
    folder = locate_root() / digest(repo.settings.get("remote.origin.url") or str(repo.git_dir), length=16)
    # Mark the folder as used now, because `_remove_least_recent` goes by modification time.
    with suppress(OSError):
        os.utime(folder)
    return folder


def save(changes: Path, saved: Path, is_shared_cache: bool) -> None:
    """Add what jobs wrote in one cache to its saved downloads. A failure only costs a later download.

    `is_shared_cache` is True for the cache folder that all tools share, usually `~/.cache`.
    """
    entries = [entry for entry in changes.glob("*") if not is_shared_cache or entry.name in _PACKAGE_CACHES]
    if not entries:
        return
    with suppress(OSError, RecursionError):
        saved.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(dir=saved.parent))
        try:
            if subprocess.run([*COPY_COMMAND, *entries, staging], capture_output=True).returncode == 0:
                for name in _NOT_DOWNLOADS:
                    _remove_within(staging, name)
                _merge(staging, saved)
        finally:
            remove(staging)
        _remove_least_recent()


def _remove_within(folder: Path, name: str) -> None:
    """Remove an entry of `folder`, unless a link on its path leads outside, perhaps to the user's own files."""
    if (folder / name).parent.resolve().is_relative_to(folder.resolve()):
        remove(folder / name)


def _merge(new: Path, saved: Path) -> None:
    """Move the entries of `new` into `saved`. Each appears atomically, since another run may be reading `saved`."""
    # Make both folders writable, because Go makes the folders of its modules read-only.
    new.chmod(0o755)
    saved.chmod(0o755)
    for entry in list(new.iterdir()):
        target, mode = saved / entry.name, entry.lstat().st_mode
        if stat.S_ISDIR(mode) and target.is_dir() and not target.is_symlink():
            _merge(entry, target)
            continue
        remove(target)
        if stat.S_ISDIR(mode):
            entry.chmod(mode | stat.S_IRWXU)
        # Skip a character device, which is only the overlay file system's marker for a deleted file.
        if not stat.S_ISCHR(mode):
            entry.rename(target)


def _remove_least_recent() -> None:
    folders = sorted(locate_root().iterdir(), key=os.path.getmtime, reverse=True)
    for folder in folders[MAX_REPOSITORIES:]:
        remove(folder)
