"""This module locates the state folder and the runs in it.

`stop` imports this module and must start fast, so the module uses `os.path` and nothing heavier.
"""

import os
import sys

from shearpin.core.errors import UsageError

ID_KINDS = ("run", "loop", "guard")
"""What an id can name: a run, a standing loop or a guard."""


def locate_state_folder() -> str:
    """Return the state folder: SHEARPIN_HOME if that is set, or else the platform's default."""
    if override := os.environ.get("SHEARPIN_HOME"):
        return os.path.abspath(os.path.expanduser(override))
    return locate_default_folder()


def locate_default_folder() -> str:
    if sys.platform == "darwin":
        return os.path.expanduser("~/Library/Application Support/shearpin")
    return os.path.join(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "shearpin")


def classify_id(name: str) -> str:
    """Return "run", "loop" or "guard" for an id. The id of a standing loop or a guard starts with its kind."""
    return next((kind for kind in ID_KINDS if name.startswith(f"{kind}-")), "run")


def locate_run_folder(name: str) -> str:
    return os.path.join(locate_state_folder(), f"{classify_id(name)}s", name)


def locate_fleet_folder() -> str:
    """Return the folder in which a fleet worker keeps its clones."""
    return os.path.realpath(os.path.join(locate_state_folder(), "fleet"))


def list_ids(kind: str = "run") -> list[str]:
    try:
        return sorted(
            name
            for name in os.listdir(os.path.join(locate_state_folder(), f"{kind}s"))
            if not name.startswith(".")
        )
    except (FileNotFoundError, NotADirectoryError):
        return []


def find_run(prefix: str) -> str:
    """Return the full id for an id, the start of an id, or the name of a run's branch."""
    prefix = prefix.removeprefix("shearpin/")
    matches: list[str] = []
    for kind in ID_KINDS:
        matches += [run for run in list_ids(kind) if prefix and run.startswith(prefix)]
    if prefix in matches:
        return prefix
    if not matches and f"guard-{prefix}" in list_ids("guard"):
        return f"guard-{prefix}"
    if not matches:
        raise UsageError(f"there is no run {prefix!r}; `shearpin status` lists the runs")
    if len(matches) > 1:
        raise UsageError(
            f"{prefix!r} could be any of {len(matches)} runs, such as {' or '.join(matches[-2:])}"
        )
    return matches[0]


def find_enclosing_repository() -> str | None:
    """Return the root of the repository that contains the current folder, without starting git."""
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        return None
    # Look for a `.git` file or for `.git/HEAD`, because some sandboxes leave an empty `.git` folder behind.
    while not any(os.path.isfile(os.path.join(folder, name)) for name in (".git", ".git/HEAD")):
        parent = os.path.dirname(folder)
        if parent == folder:
            return None
        folder = parent
    return folder
