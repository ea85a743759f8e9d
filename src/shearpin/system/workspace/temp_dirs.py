"""This module makes, finds and removes the temporary folders that hold workspaces.

Each workspace has a private folder, apart from other workspaces, the user's files and the state folder.
"""

import os
import re
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from shearpin.core.errors import MachineError
from shearpin.core.network_entries import NetworkEntry
from shearpin.system.files import remove

# This matches a path with no space, no character that is special to a shell, and no folder that starts with a dot.
_PLAIN_PATH = re.compile(r"(/[\w+=,@-][\w+=,@.-]*)+", re.ASCII)


@dataclass(frozen=True)
class Role:
    """Whose workspace this is, and what its jobs may see."""

    name: str
    """The name of the link from the run's folder to the workspace. No two roles of a run share a name."""
    trusted: bool
    """True if no agent works in the workspace. Only then may its jobs' downloads be kept for later runs."""
    hidden: Sequence[Path] = ()
    """The paths that a sandbox hides from the workspace's jobs."""
    providers: Collection[str] = ()
    """The providers whose credentials a sandbox shows to the workspace's jobs."""
    model_hosts: Mapping[str, Sequence[NetworkEntry]] = field(default_factory=dict)
    """Maps an agent's name to the hosts that it may reach in addition to those in the spec's `network`."""


AGENT = Role("agent", trusted=False)
JUDGE = Role("judge", trusted=True)
EXAMINER = Role("examiner", trusted=False)
EXAM = Role("exam", trusted=False)
"""The workspace in which the judge runs the exam. Nothing of it is kept, because a cache could show the tests."""


def name_agent_role(attempt: int | None) -> str:
    """Name an attempt's workspace. The first attempt uses the same one as a turn without attempts."""
    if attempt in (None, 1):
        return AGENT.name
    return f"{AGENT.name}-{attempt}"


def choose_base_folder(repo: Path | None = None) -> Path:
    """Return the temporary folder in which workspaces are made.

    Its path has no space and no dot-folder, because those break shebang lines and the file filters of tools.
    """
    # /var/tmp is preferred because /tmp is often in memory and is emptied by a restart.
    for candidate in (os.environ.get("SHEARPIN_WORK"), os.environ.get("TMPDIR"), "/var/tmp", "/tmp"):
        path = Path(candidate or "/nonexistent").resolve()
        if repo and path.is_relative_to(repo):
            continue
        if _PLAIN_PATH.fullmatch(str(path)) and path.is_dir() and os.access(path, os.W_OK):
            return path
    raise MachineError(
        "there is no folder for checkouts; set SHEARPIN_WORK to a writable one outside the repository, "
        "with no space or dot-folder in its path"
    )


def locate_workspaces_folder(folder: Path) -> Path:
    """Return the one folder that holds all of a user's workspaces, so that a sandbox can hide later ones too."""
    return folder / f"shearpin-{os.getuid()}"


def create(run_folder: Path, role: str, repo: Path) -> Path:
    """Make a folder for a workspace. Link to it from the run's folder, so that it can be found after a crash."""
    discard(run_folder, role)
    parent, workspace_dir = locate_workspaces_folder(choose_base_folder(repo)), None
    while workspace_dir is None:
        # Try again if the parent folder vanishes, because another run removes that folder
        # whenever it is empty.
        with suppress(FileNotFoundError):
            with suppress(FileExistsError):
                parent.mkdir(mode=0o700)
            if parent.is_symlink() or parent.stat().st_uid != os.getuid():
                raise MachineError(f"{parent} is not your own folder; set SHEARPIN_WORK to one that is")
            workspace_dir = Path(tempfile.mkdtemp(prefix=f"{run_folder.name}-", dir=parent))
    try:
        (run_folder / role).symlink_to(workspace_dir)
    except OSError:
        workspace_dir.rmdir()
        raise
    return workspace_dir


def find(run_folder: Path, role: str) -> Path | None:
    with suppress(OSError):
        workspace_dir = (run_folder / role).readlink()
        # Check the owner, because after a reboot another user may have made a folder of that name.
        if not workspace_dir.is_symlink() and workspace_dir.stat().st_uid == os.getuid():
            return workspace_dir
    return None


def discard(run_folder: Path, role: str) -> None:
    """Remove a role's workspace, the link to it, and the git index of its checkout."""
    if workspace_dir := find(run_folder, role):
        remove(workspace_dir)
        with suppress(OSError):
            workspace_dir.parent.rmdir()
    (run_folder / role).unlink(missing_ok=True)
    (run_folder / f"{role}.index").unlink(missing_ok=True)


def list_leftovers(run_folder: Path) -> list[str]:
    """Return each role whose workspace is still linked from the run's folder, whatever roles the run had."""
    names = []
    for link in run_folder.glob("*"):
        # Take only links to a folder that is named after the run. Any other link is not Shearpin's, and its
        # target must never be removed.
        if link.is_symlink() and link.readlink().name.startswith(f"{run_folder.name}-"):
            names.append(link.name)
    return sorted(names)


def discard_all(run_folder: Path) -> None:
    for role in list_leftovers(run_folder):
        discard(run_folder, role)


def locate_checkout(workspace_dir: Path, repo: Path) -> Path:
    """Return the path of a workspace's checkout.

    The checkout is named like the user's folder, because some tools take the project's name from the folder.
    """
    return (
        workspace_dir / "tree" / (re.sub(r"[^\w.-]", "_", repo.name, flags=re.ASCII).lstrip(".") or "project")
    )
