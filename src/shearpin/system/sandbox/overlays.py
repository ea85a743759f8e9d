"""Private folders made with Linux's overlay file system: a job reads the user's files, and writes beside them.

Each has a folder of its own in the workspace:

    changes    what jobs wrote
    original   a link to the user's folder
    saved      for a cache, a link to the downloads of earlier runs, which show where the user's folder has nothing
    work       for the kernel's use
    merged     where `mount` puts the result
"""

import os
import shlex
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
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
    """The user's folder, and where a job sees it."""
    storage: Path
    saved: Path | None = None

    @property
    def changes(self) -> Path:
        return self.storage / "changes"

    @property
    def layers(self) -> list[Path]:
        """What a job reads, with the one that wins first."""
        return [self.path, self.saved] if self.saved else [self.path]


def is_possible(path: Path) -> bool:
    """An overlay cannot show a file system that is mounted within the folder."""
    within = os.fsencode(str(path).replace(" ", "\\040"))
    return path.is_dir() and b" " + within + b"/" not in Path("/proc/self/mounts").read_bytes()


def prepare(folder: PrivateFolder) -> None:
    for name in ("changes", "work", "merged"):
        (folder.storage / name).mkdir(parents=True)
    folder.changes.chmod(stat.S_IMODE(folder.path.stat().st_mode) | stat.S_IRWXU)
    # The options of `mount` name these links, since they cannot hold a path with a comma or a colon.
    for name, layer in zip(("original", "saved"), folder.layers, strict=False):
        (folder.storage / name).symlink_to(layer)


def find_method(
    program: str, folders: list[PrivateFolder], chosen: Method | None
) -> tuple[Method | None, list[PrivateFolder]]:
    """The method to use, unless one is `chosen` already, and those of the prepared folders that it can mount."""

    def works(method: Method, tried: list[PrivateFolder]) -> bool:
        layout = [mount_for(method, folder) for folder in tried]
        return not mounts.try_to_start(command(program, method, tried, layout))

    if not folders:
        return chosen, []
    methods = (chosen,) if chosen else METHODS
    for method in methods:
        if works(method, folders):
            return method, folders
    # Some file systems cannot be part of an overlay, so each folder is tried alone.
    for method in methods:
        if usable := [folder for folder in folders if works(method, [folder])]:
            return method, usable
    return chosen, []


def mount_for(method: Method, folder: PrivateFolder) -> Mount:
    if method == "mount":
        return Mount(folder.path, "private", options=("--bind", str(folder.storage / "merged")))
    sources = [word for layer in reversed(folder.layers) for word in ("--overlay-src", str(layer))]
    overlay = ("--overlay", str(folder.changes), str(folder.storage / "work"))
    return Mount(folder.path, "private", options=(*sources, *overlay))


def command(
    program: str, method: Method | None, folders: Sequence[PrivateFolder], layout: list[Mount]
) -> list[str]:
    """The command line that starts one job in the sandbox, up to the job's own words."""
    for folder in folders:
        # The kernel leaves a mark there, and will not mount the overlay again while it stands.
        with suppress(FileNotFoundError):
            (folder.storage / "work/work").chmod(0o700)
        remove(folder.storage / "work")
        (folder.storage / "work").mkdir()
        if folder.saved:
            # Another run may have removed it to make room.
            folder.saved.mkdir(parents=True, exist_ok=True)
    sandbox = [*mounts.arguments(layout), "--"]
    if method != "mount" or not folders:
        return [program, *sandbox]
    # An outer bubblewrap only gives `mount` a namespace in which it may work. The inner one is the sandbox.
    outer = [program, "--dev-bind", "/", "/", "--die-with-parent", "--cap-add", "ALL"]
    inner = [program]
    if os.getuid() != 0:
        outer += ["--unshare-user", "--uid", "0", "--gid", "0"]
        inner += ["--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid())]
    return [*outer, "/bin/sh", "-c", _mount_script(folders), "sh", *inner, *sandbox]


def _mount_script(folders: Sequence[PrivateFolder]) -> str:
    """One call of `mount` makes all the overlays, from a table."""
    parent = folders[0].storage.parent
    (parent / "fstab").write_text("".join(map(_table_row, folders)))
    program = shutil.which("mount", path=f"{os.defpath}:/sbin:/usr/sbin") or "mount"
    mount = f"cd {shlex.quote(str(parent))} && exec {program} --no-mtab --all --fstab fstab"
    # A failure starts with the same word as bubblewrap's own, by which it is told from a job that fails.
    return f'error=$({mount} 2>&1) || {{ echo "bwrap: $error" >&2; exit 1; }}; exec "$@"'


def _table_row(folder: PrivateFolder) -> str:
    name = folder.storage.name
    lower = f"{name}/original:{name}/saved" if folder.saved else f"{name}/original"
    options = f"lowerdir={lower},upperdir={name}/changes,workdir={name}/work,userxattr,volatile"
    return f"overlay {folder.storage}/merged overlay {options} 0 0\n"
