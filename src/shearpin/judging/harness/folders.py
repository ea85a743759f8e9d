"""This module works out which folder each command of a script runs in. Folders are relative to the project's root."""

import posixpath
from typing import NamedTuple

from shearpin.core.regex import compile_lazily

_SCRIPT_FOLDER = compile_lazily(
    r"""\$\(dirname (?:-- )?"?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\)|\$\{0%/\*\}"""
)
"""Matches the ways in which a script names its own folder: `$(dirname "$0")`, the same with
`BASH_SOURCE`, and `${0%/*}`.
"""


def join_path(folder: str, path: str, root: str) -> str:
    """Join two paths, and make the result relative if it lies under `root`. Other absolute paths stay absolute.

    `root` is the project's absolute path, or empty if that is not known.
    """
    joined = posixpath.normpath(posixpath.join(folder, path))
    if root and f"{joined}/".startswith(f"{root}/"):
        return joined[len(root) + 1 :]
    if joined == ".":
        return ""
    return joined


class _FolderState(NamedTuple):
    current: str
    previous: str
    pushed: tuple[str, ...] = ()


class FolderTracker:
    """Tracks `cd`, `pushd` and `popd` in one script. A change of folder in a subshell ends with that subshell."""

    def __init__(self, start: str, script_folder: str, root: str) -> None:
        self._states: dict[tuple[int, ...], _FolderState] = {(): _FolderState(start, start)}
        """The state in each scope. A scope lists the offsets of the enclosing subshells, so `()` is the top level."""
        self._script_folder, self._root = script_folder, root

    def get_folder(self, scope: tuple[int, ...]) -> str:
        return self._get_state(scope).current

    def apply_command(self, words: list[str], scope: tuple[int, ...]) -> bool:
        """Follow a command if it changes the folder, and return whether it does."""
        current, previous, pushed = self._get_state(scope)
        match words:
            case ["cd", "-"]:
                state = _FolderState(previous, current, pushed)
            case ["cd", *_, target]:
                state = _FolderState(self._resolve(current, target), current, pushed)
            case ["pushd", *_, target]:
                state = _FolderState(self._resolve(current, target), current, (*pushed, current))
            case ["popd", *_] if pushed:
                state = _FolderState(pushed[-1], current, pushed[:-1])
            case _:
                return False
        self._states[scope] = state
        return True

    def _get_state(self, scope: tuple[int, ...]) -> _FolderState:
        while scope not in self._states:
            scope = scope[:-1]
        return self._states[scope]

    def _resolve(self, folder: str, target: str) -> str:
        """Return the folder that `cd TARGET` leads to.

        If the target has a variable, assume that the folder stays the same.
        """
        start = folder
        if prefix := _SCRIPT_FOLDER.match(target):
            start, target = self._script_folder, target[prefix.end() :].lstrip("/")
        if "$" in target:
            return folder
        return join_path(start, target, self._root)
