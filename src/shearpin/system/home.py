"""The state folder. `stop` imports this, so it uses `os.path` and nothing heavier."""

import os
import sys

from shearpin.core.errors import UsageError

KINDS = ("run", "loop", "guard")


def home() -> str:
    if chosen := os.environ.get("SHEARPIN_HOME"):
        return os.path.abspath(os.path.expanduser(chosen))
    return usual_home()


def usual_home() -> str:
    if sys.platform == "darwin":
        return os.path.expanduser("~/Library/Application Support/shearpin")
    return os.path.join(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "shearpin")


def kind_of(name: str) -> str:
    """What an id names: a `run`, a standing `loop` or a `guard`. The last two start with that word."""
    return next((kind for kind in KINDS if name.startswith(f"{kind}-")), "run")


def run_folder(name: str) -> str:
    return os.path.join(home(), f"{kind_of(name)}s", name)


def fleet_folder() -> str:
    """A worker's clones are there."""
    return os.path.realpath(os.path.join(home(), "fleet"))


def run_ids(kind: str = "run") -> list[str]:
    try:
        return sorted(
            name for name in os.listdir(os.path.join(home(), f"{kind}s")) if not name.startswith(".")
        )
    except (FileNotFoundError, NotADirectoryError):
        return []


def find_run(prefix: str) -> str:
    """The id that `prefix` is, or starts. A run's branch name will do too."""
    prefix = prefix.removeprefix("shearpin/")
    found = [run for kind in KINDS for run in run_ids(kind) if prefix and run.startswith(prefix)]
    if prefix in found:
        return prefix
    if not found and f"guard-{prefix}" in run_ids("guard"):
        return f"guard-{prefix}"
    if not found:
        raise UsageError(f"there is no run {prefix!r}; `shearpin status` lists the runs")
    if len(found) > 1:
        raise UsageError(f"{prefix!r} could be any of {len(found)} runs, such as {' or '.join(found[-2:])}")
    return found[0]


def enclosing_repository() -> str | None:
    """The root of the checkout around the current folder, found without starting git."""
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        return None
    # An empty `.git` folder, such as some sandboxes leave behind, is no repository.
    while not any(os.path.isfile(os.path.join(folder, name)) for name in (".git", ".git/HEAD")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder
