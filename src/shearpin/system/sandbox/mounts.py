"""This module turns a list of mounts into bubblewrap's arguments. Any path without a mount is read-only."""

import os
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shearpin.core.text import one_line

Mode = Literal["write", "read", "private", "hide", "seal", "scratch"]
"""What a job may do with a path.

A `private` folder shows the user's files, but keeps a job's writes apart from them. The last three modes
show an empty folder: `hide` is read-only, `seal` cannot even be listed, and `scratch` is writable and is
discarded after the job.
"""

ISOLATION = (
    *("--unshare-pid", "--unshare-ipc", "--new-session", "--die-with-parent", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
"""The options that every job gets: processes of its own, no privileges, and a read-only view of the machine.
"""
_PERMISSIONS = {"hide": "0755", "seal": "0111", "scratch": "0700"}


@dataclass(frozen=True)
class Mount:
    path: Path
    mode: Mode
    source: Path | None = None
    """The file or folder to show at `path`, if that is not `path` itself."""
    options: tuple[str, ...] = ()
    """The bubblewrap options that mount a `private` folder. The path is added after them."""

    @property
    def shows_users_files(self) -> bool:
        return self.mode in ("read", "write", "private") and not self.source


def build_arguments(mounts: Iterable[Mount]) -> list[str]:
    """Return bubblewrap's arguments. The deepest mount over a path wins, and of two on one path the later wins."""
    by_path = {str(mount.path): mount for mount in mounts if os.path.exists(mount.source or mount.path)}
    mounted = {"/": Mount(Path("/"), "read"), "/dev": Mount(Path("/dev"), "scratch")}
    words, remounts = list(ISOLATION), []
    for path, mount in sorted(by_path.items()):
        folders_between = []
        parent = os.path.dirname(path)
        while parent not in mounted:
            folders_between.append(parent)
            parent = os.path.dirname(parent)
        enclosing = mounted[parent]
        if _is_redundant(mount, enclosing):
            continue
        if enclosing.shows_users_files and enclosing.mode == "write":
            # Make each folder on the way a mount point, which cannot be renamed. Otherwise a job could rename
            # the folder, together with everything that is protected in it.
            for folder in reversed(folders_between):
                words += ["--bind", folder, folder]
                mounted[folder] = enclosing
        mounted[path] = mount
        words += [*_build_options(mount), path]
        if mount.mode in ("hide", "seal") and os.path.isdir(path):
            remounts += ["--remount-ro", path]
    return words + remounts


def find_innermost(mounts: Sequence[Mount], path: Path) -> Mount | None:
    """Return the deepest mount that covers a path."""
    by_path = {str(mount.path): mount for mount in mounts}
    innermost_first = map(str, (path, *path.parents))
    return next((by_path[candidate] for candidate in innermost_first if candidate in by_path), None)


def try_to_start(sandbox_command: Sequence[str]) -> str | None:
    """Run an empty job in a sandbox. Return the error if the sandbox does not start, or else None."""
    return try_to_run([*sandbox_command, "/bin/sh", "-c", ":"])


def try_to_run(argv: Sequence[str]) -> str | None:
    """Return the error of a command that fails, or else None."""
    try:
        process = subprocess.run(argv, cwd="/", input="", capture_output=True, errors="replace", timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return one_line(str(error), 160)
    if process.returncode:
        return one_line(process.stderr, 160) or f"exit status {process.returncode}"
    return None


def start_through_shell(argv: Sequence[str]) -> list[str]:
    """Wrap a command in a shell, which exits with 126 or 127 if the program cannot start.

    The sandbox's own status for that would look like an ordinary failure.
    """
    if argv[0] == "/bin/sh":
        return list(argv)
    return ["/bin/sh", "-c", 'exec "$@"', "sh", *argv]


def make_folders(paths: Iterable[Path]) -> None:
    """Make the folders that are missing, because only what exists can be mounted and a job cannot make them.

    A name such as `x.json` is taken for a file, and is skipped.
    """
    for folder in (path for path in paths if not path.suffix[1:].isalpha()):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)


def resolve_path(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def _is_redundant(mount: Mount, enclosing: Mount) -> bool:
    if mount.mode == "hide":
        return not enclosing.shows_users_files
    return mount.mode == enclosing.mode == "read" and not mount.source


def _build_options(mount: Mount) -> Sequence[str]:
    source = str(mount.source or mount.path)
    if mount.mode == "private":
        return mount.options
    if mount.mode == "read":
        # Use the `-try` form, because a temporary file or a socket may be deleted
        # before bubblewrap mounts it.
        return "--ro-bind-try", source
    if mount.mode == "write":
        if source.startswith("/dev/"):
            return "--dev-bind", source
        return "--bind", source
    # The remaining modes cover a folder with an empty one, and a file with /dev/null.
    if mount.path.is_dir():
        return "--perms", _PERMISSIONS[mount.mode], "--tmpfs"
    return "--dev-bind", os.devnull
