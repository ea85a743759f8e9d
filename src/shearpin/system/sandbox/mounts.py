"""From what a job may do with each path to bubblewrap's arguments. All else is read-only."""

import os
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shearpin.core.text import one_line

Mode = Literal["write", "read", "private", "hide", "seal", "scratch"]
"""A `private` folder shows the user's files, but keeps a job's writes apart from them.

The last three are empty: read-only; not even listable; writable, and gone after the job.
"""

ISOLATION = (
    *("--unshare-pid", "--unshare-ipc", "--new-session", "--die-with-parent", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
_PERMISSIONS = {"hide": "0755", "seal": "0111", "scratch": "0700"}


@dataclass(frozen=True)
class Mount:
    path: Path
    mode: Mode
    source: Path | None = None
    """What to show there, if not the path itself."""
    options: tuple[str, ...] = ()
    """For a `private` folder: bubblewrap's options that mount it, up to the path."""

    @property
    def shows_users_files(self) -> bool:
        return self.mode in ("read", "write", "private") and not self.source


def arguments(mounts: Iterable[Mount]) -> list[str]:
    """The deepest mount decides about a path and, of two on one path, the later."""
    wanted = {str(mount.path): mount for mount in mounts if os.path.exists(mount.source or mount.path)}
    made = {"/": Mount(Path("/"), "read"), "/dev": Mount(Path("/dev"), "scratch")}
    words, last = list(ISOLATION), []
    for path, mount in sorted(wanted.items()):
        between = []
        parent = os.path.dirname(path)
        while parent not in made:
            between.append(parent)
            parent = os.path.dirname(parent)
        around = made[parent]
        if _is_redundant(mount, around):
            continue
        if around.shows_users_files and around.mode == "write":
            # A mount point cannot be renamed. Any other folder could be, with all that is guarded in it.
            for folder in reversed(between):
                words += ["--bind", folder, folder]
                made[folder] = around
        made[path] = mount
        words += [*_options(mount), path]
        if mount.mode in ("hide", "seal") and os.path.isdir(path):
            last += ["--remount-ro", path]
    return words + last


def innermost(mounts: Sequence[Mount], path: Path) -> Mount | None:
    """The mount that decides about a path."""
    by_path = {str(mount.path): mount for mount in mounts}
    return next((by_path[place] for place in map(str, (path, *path.parents)) if place in by_path), None)


def try_to_start(sandbox_command: Sequence[str]) -> str | None:
    """Run an empty job in a sandbox. Returns the error, if it does not start."""
    argv = [*sandbox_command, "/bin/sh", "-c", ":"]
    try:
        tried = subprocess.run(argv, cwd="/", input="", capture_output=True, errors="replace", timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return one_line(str(error), 160)
    if tried.returncode:
        return one_line(tried.stderr, 160) or f"exit status {tried.returncode}"
    return None


def make_folders(paths: Iterable[Path]) -> None:
    """Only what exists can be mounted, and a job cannot make it. A name like `x.json` is no folder."""
    for folder in (path for path in paths if not path.suffix[1:].isalpha()):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)


def real_path(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def _is_redundant(mount: Mount, around: Mount) -> bool:
    if mount.mode == "hide":
        return not around.shows_users_files
    return mount.mode == around.mode == "read" and not mount.source


def _options(mount: Mount) -> Sequence[str]:
    source = str(mount.source or mount.path)
    if mount.mode == "private":
        return mount.options
    if mount.mode == "read":
        # A temporary file or a socket may go before bubblewrap gets to it.
        return "--ro-bind-try", source
    if mount.mode == "write":
        return "--dev-bind" if source.startswith("/dev/") else "--bind", source
    if mount.path.is_dir():
        return "--perms", _PERMISSIONS[mount.mode], "--tmpfs"
    return "--dev-bind", os.devnull
