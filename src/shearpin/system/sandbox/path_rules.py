"""This module turns the mounts that bubblewrap gets into rules, for a sandbox that can only allow or deny a path."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from shearpin.system.sandbox.mounts import Mode, Mount

Access = Literal["write", "read", "none"]
_ACCESS: dict[Mode, Access] = {
    "write": "write",
    "read": "read",
    "hide": "none",
    "seal": "none",
    "scratch": "none",
}


class PathRule(NamedTuple):
    path: Path
    access: Access


def build_rules(mounts: Iterable[Mount]) -> list[PathRule]:
    """Return the rules, with each folder before what is in it.

    Of the rules that cover a path, the last one wins. A path that no rule covers is read-only.
    """
    by_path = {mount.path: _ACCESS[mount.mode] for mount in mounts}
    rules: list[PathRule] = []
    for path, access in sorted(by_path.items()):
        # A writable path is always kept, because `list_pinned_paths` must know of it.
        if access == "write" or access != find_access(rules, path):
            rules.append(PathRule(path, access))
    return rules


def find_access(rules: Sequence[PathRule], path: Path) -> Access:
    # With a final slash, `/a/bc` is not taken to be inside `/a/b`. The root has its slash already.
    inside = f"{path}/"
    covering = (rule for rule in reversed(rules) if inside.startswith(f"{rule.path}/".replace("//", "/")))
    return next((rule.access for rule in covering), "read")


def list_pinned_paths(rules: Sequence[PathRule]) -> list[Path]:
    """Return the writable folders that may not be renamed or removed.

    A rule applies to a path, and not to the file itself. So a job could escape a rule by renaming one of
    the path's parent folders, or by replacing that folder with a link.
    """
    folders = {folder for rule in rules for folder in (rule.path, *rule.path.parents)}
    return sorted(folder for folder in folders if find_access(rules, folder) == "write" and folder.is_dir())
