"""This module finds the folders whose last tracked file a turn has deleted.

A new clone would not have such a folder, but the judge's checkout still has it if the user's ignored files are
in it. So the folder is removed from the fresh checkout. If the baseline too fails without those ignored files,
they are part of the user's environment, and the folder stays.
"""

from collections.abc import Iterable
from pathlib import PurePosixPath

from shearpin.judging.diff import Diff
from shearpin.system.files import is_folder
from shearpin.system.workspace.workspace import Workspace


def find_emptied_folders(workspace: Workspace, diff: Diff) -> list[str]:
    """Return the outermost emptied folders in the checkout.

    A folder is left out if it has a submodule, or an ignored path that the spec's `carry` asks to be copied.
    """
    emptied = _list_parent_folders(path for path, change in diff.changes.items() if not change.new)
    if not emptied:
        return []
    kept_paths = (*workspace.carried, *workspace.submodules)
    emptied -= _list_parent_folders([*diff.new.blobs, *kept_paths])
    outermost = []
    for folder in sorted(emptied):
        is_outermost = emptied.isdisjoint(_list_parent_folders([folder]))
        is_kept = any(map(PurePosixPath(folder).is_relative_to, kept_paths))
        if is_outermost and not is_kept and is_folder(workspace.root / folder):
            outermost.append(folder)
    return outermost


def _list_parent_folders(paths: Iterable[str]) -> set[str]:
    nearest = {path.rpartition("/")[0] for path in paths}
    folders = {str(parent) for folder in nearest for parent in PurePosixPath(folder).parents}
    return (nearest | folders) - {"", "."}
