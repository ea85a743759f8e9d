"""This module makes private folders with Linux's overlay file system.

A job, such as a check or the agent, reads the user's files in such a folder, but its writes go elsewhere. Each
private folder has a storage folder in the workspace, with these entries:

    changes    what jobs wrote
    original   a link to the user's folder
    saved      for a cache, a link to the downloads of earlier runs; the user's files take priority over these
    work       for the kernel's use
    merged     where `mount` puts the result
"""

import os
import shlex
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from shearpin.system.files import remove
from shearpin.system.sandbox import mounts
from shearpin.system.sandbox.mounts import Mount

Method = Literal["mount", "bubblewrap"]
METHODS: tuple[Method, ...] = ("mount", "bubblewrap")
"""The program that mounts the overlays, in order of preference.

`mount` works with any bubblewrap, and can skip the flush of the whole disk that otherwise ends each job. Ubuntu's
AppArmor rules forbid it, and there bubblewrap 0.11 or later does the work.
"""


@dataclass(frozen=True)
class PrivateFolder:
    path: Path
    """The user's folder. A job sees the private folder at the same path."""
    storage: Path
    """The folder in the workspace that has the entries listed at the top of this module."""
    saved: Path | None = None
    """For a cache, the folder with the downloads of earlier runs."""

    @property
    def changes(self) -> Path:
        return self.storage / "changes"

    @property
    def layers(self) -> list[Path]:
        """The folders that a job reads from. If both have a file, the first folder wins."""
        if self.saved:
            return [self.path, self.saved]
        return [self.path]


@dataclass
class OverlaySupport:
    """Which overlays work on this machine, as found by trying them.

    A run's workspaces share this record, so that a folder that works is tried only once.
    """

    method: Method | None = None
    paths: set[Path] = field(default_factory=set)
    """The user's folders that the method can mount."""


def can_overlay(path: Path) -> bool:
    """Return True for a folder with no file system mounted within it, since an overlay cannot show one."""
    # The kernel's table of mounts writes a space in a path as an octal escape.
    escaped = os.fsencode(str(path).replace(" ", "\\040"))
    return path.is_dir() and b" " + escaped + b"/" not in Path("/proc/self/mounts").read_bytes()


def prepare(folder: PrivateFolder) -> None:
    for name in ("changes", "work", "merged"):
        (folder.storage / name).mkdir(parents=True)
    folder.changes.chmod(stat.S_IMODE(folder.path.stat().st_mode) | stat.S_IRWXU)
    # The options of `mount` cannot hold a path with a comma or a colon, so they name these links instead.
    for name, layer in zip(("original", "saved"), folder.layers, strict=False):
        (folder.storage / name).symlink_to(layer)


def find_method(
    program: str, folders: list[PrivateFolder], chosen: Method | None
) -> tuple[Method | None, list[PrivateFolder]]:
    """Return a method that works, and those of the prepared folders that it can mount.

    `program` is the path of bubblewrap. If a method has been `chosen` already, no other is tried.
    """

    def can_mount(method: Method, candidates: list[PrivateFolder]) -> bool:
        layout = [build_mount(method, folder) for folder in candidates]
        error = mounts.try_to_start(build_command(program, method, candidates, layout))
        return not error

    if not folders:
        return chosen, []
    methods = (chosen,) if chosen else METHODS
    for method in methods:
        if can_mount(method, folders):
            return method, folders
    # Some file systems cannot be part of an overlay, so each folder is tried alone.
    for method in methods:
        if usable := [folder for folder in folders if can_mount(method, [folder])]:
            return method, usable
    return chosen, []


def build_mount(method: Method, folder: PrivateFolder) -> Mount:
    if method == "mount":
        return Mount(folder.path, "private", options=("--bind", str(folder.storage / "merged")))
    sources = [word for layer in reversed(folder.layers) for word in ("--overlay-src", str(layer))]
    overlay = ("--overlay", str(folder.changes), str(folder.storage / "work"))
    return Mount(folder.path, "private", options=(*sources, *overlay))


def build_command(
    program: str,
    method: Method | None,
    folders: Sequence[PrivateFolder],
    layout: list[Mount],
    options: Sequence[str] = (),
) -> list[str]:
    """Return the command line that starts a job in the sandbox. The caller appends the job's own arguments."""
    for folder in folders:
        # The kernel leaves a marker in the work folder, and will not mount the overlay again while it is there.
        with suppress(FileNotFoundError):
            (folder.storage / "work/work").chmod(0o700)
        remove(folder.storage / "work/work/incompat")
        if folder.saved:
            # Recreate the folder, because another run may have removed the saved downloads to make room.
            folder.saved.mkdir(parents=True, exist_ok=True)
    sandbox = [*options, *mounts.build_arguments(layout), "--"]
    if method != "mount" or not folders:
        return [program, *sandbox]
    # An outer bubblewrap only gives `mount` a namespace in which it may work. The inner one is the sandbox.
    outer = [program, "--dev-bind", "/", "/", "--die-with-parent", "--cap-add", "ALL"]
    inner = [program]
    if os.getuid() != 0:
        outer += ["--unshare-user", "--uid", "0", "--gid", "0"]
        inner += ["--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid())]
    return [*outer, "/bin/sh", "-c", _prepare_mount_script(folders), "sh", *inner, *sandbox]


def _prepare_mount_script(folders: Sequence[PrivateFolder]) -> str:
    """Write a table of the overlays, and return a script that makes them all with one call of `mount`."""
    parent = folders[0].storage.parent
    (parent / "fstab").write_text("".join(map(_format_fstab_row, folders)))
    program = shutil.which("mount", path=f"{os.defpath}:/sbin:/usr/sbin") or "mount"
    mount = f"cd {shlex.quote(str(parent))} && exec {program} --no-mtab --all --fstab fstab"
    # Start the error with "bwrap:", like bubblewrap's own errors, so that `Workspace.diagnose` does not
    # mistake it for the output of a failing job.
    return f'error=$({mount} 2>&1) || {{ echo "bwrap: $error" >&2; exit 1; }}; exec "$@"'


def _format_fstab_row(folder: PrivateFolder) -> str:
    name = folder.storage.name
    lower = f"{name}/original"
    if folder.saved:
        lower += f":{name}/saved"
    options = f"lowerdir={lower},upperdir={name}/changes,workdir={name}/work,userxattr,volatile"
    return f"overlay {folder.storage}/merged overlay {options} 0 0\n"
