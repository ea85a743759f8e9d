"""From what a job may do with each path to bubblewrap's arguments. All else is read-only."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Mode = Literal["write", "read", "hide", "seal", "scratch"]
"""The last three are empty: read-only; not even listable; writable, and gone after the job."""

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
        real = around.mode in ("read", "write") and not around.source
        if (mount.mode == "hide" and not real) or (mount.mode == around.mode == "read" and not mount.source):
            continue
        if real and around.mode == "write":
            # A mount point cannot be renamed. Any other folder could be, with all that is guarded in it.
            for folder in reversed(between):
                words += ["--bind", folder, folder]
                made[folder] = around
        made[path] = mount
        if mount.mode in ("read", "write"):
            bind = (
                "--ro-bind"
                if mount.mode == "read"
                else "--dev-bind"
                if path.startswith("/dev/")
                else "--bind"
            )
            words += [bind, str(mount.source or path), path]
        elif os.path.isdir(path):
            words += ["--perms", _PERMISSIONS[mount.mode], "--tmpfs", path]
            last += [] if mount.mode == "scratch" else ["--remount-ro", path]
        else:
            words += ["--dev-bind", os.devnull, path]
    return words + last
