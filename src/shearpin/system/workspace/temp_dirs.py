"""Where checkouts live: private folders, apart from each other, from the user's tree and from the state."""

import os
import re
import tempfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.errors import MachineError
from shearpin.system.files import remove


@dataclass(frozen=True)
class Role:
    """Whose workspace an area holds."""

    name: str
    """The name of the link to the area in the run's folder, which no two roles of a run share."""
    trusted: bool
    """No agent works in the area. Only then may what its jobs download be kept for later runs."""
    hidden: Sequence[Path] = ()
    """The paths that its jobs cannot see, in a sandbox."""
    providers: Collection[str] = ()
    """The providers whose credentials its jobs can see, in a sandbox."""


AGENT = Role("agent", trusted=False)
JUDGE = Role("judge", trusted=True)


def base(repo: Path | None = None) -> Path:
    """A folder with no space and no dot-folder in its path, which break shebangs and tools' filters."""
    # /var/tmp before /tmp, which is often memory and is emptied by a restart.
    for candidate in (os.environ.get("SHEARPIN_WORK"), os.environ.get("TMPDIR"), "/var/tmp", "/tmp"):
        path = Path(candidate or "/nonexistent").resolve()
        plain = re.fullmatch(r"(/[\w+=,@-][\w+=,@.-]*)+", str(path), re.ASCII)
        if plain and path.is_dir() and os.access(path, os.W_OK) and not (repo and path.is_relative_to(repo)):
            return path
    raise MachineError(
        "there is no folder for checkouts; set SHEARPIN_WORK to a writable one outside the repository, "
        "with no space or dot-folder in its path"
    )


def yard(folder: Path) -> Path:
    """One folder holds all of a user's areas, so that a sandbox can hide those made after it starts."""
    return folder / f"shearpin-{os.getuid()}"


def create(run_folder: Path, role: str, repo: Path) -> Path:
    """A new area, and a link to it from the run's folder, by which it is found after a crash."""
    discard(run_folder, role)
    parent, area = yard(base(repo)), None
    while area is None:
        # Another run may remove the empty yard at any step.
        with suppress(FileNotFoundError):
            with suppress(FileExistsError):
                parent.mkdir(mode=0o700)
            if parent.is_symlink() or parent.stat().st_uid != os.getuid():
                raise MachineError(f"{parent} is not your own folder; set SHEARPIN_WORK to one that is")
            area = Path(tempfile.mkdtemp(prefix=f"{run_folder.name}-", dir=parent))
    try:
        (run_folder / role).symlink_to(area)
    except OSError:
        area.rmdir()
        raise
    return area


def find(run_folder: Path, role: str) -> Path | None:
    with suppress(OSError):
        area = (run_folder / role).readlink()
        # After a restart, someone else may have made a folder of that name.
        if not area.is_symlink() and area.stat().st_uid == os.getuid():
            return area
    return None


def discard(run_folder: Path, role: str) -> None:
    if area := find(run_folder, role):
        remove(area)
        with suppress(OSError):
            area.parent.rmdir()
    (run_folder / role).unlink(missing_ok=True)
    (run_folder / f"{role}.index").unlink(missing_ok=True)


def list_leftovers(run_folder: Path) -> list[str]:
    """Name each role that has an area linked from the run's folder, whatever roles the run had."""
    names = []
    for link in run_folder.glob("*"):
        # Any other link is not Shearpin's, and what it leads to must never be removed.
        if link.is_symlink() and link.readlink().name.startswith(f"{run_folder.name}-"):
            names.append(link.name)
    return sorted(names)


def discard_all(run_folder: Path) -> None:
    for role in list_leftovers(run_folder):
        discard(run_folder, role)


def checkout_in(area: Path, repo: Path) -> Path:
    """Named like the user's folder, since some tools take the project's name from it."""
    return area / "tree" / (re.sub(r"[^\w.-]", "_", repo.name, flags=re.ASCII).lstrip(".") or "project")
