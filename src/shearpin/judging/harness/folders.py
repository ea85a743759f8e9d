"""Which folder each command of a script runs in. Folders are named from the root of the tree."""

import posixpath
import re
from typing import NamedTuple

_BESIDE_THE_SCRIPT = re.compile(
    r"""\$\(dirname (?:-- )?"?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\)|\$\{0%/\*\}"""
)


def join(folder: str, path: str, root: str) -> str:
    """`root` is the tree's own absolute path, where that is known. Any other stays absolute."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    if root and f"{joined}/".startswith(f"{root}/"):
        return joined[len(root) + 1 :]
    return "" if joined == "." else joined


class _Place(NamedTuple):
    now: str
    before: str
    pushed: tuple[str, ...] = ()


class FolderTracker:
    """One script's moves. Those of a subshell end with it."""

    def __init__(self, start: str, beside: str, root: str) -> None:
        """`beside` is the folder that holds the script."""
        self._places: dict[tuple[int, ...], _Place] = {(): _Place(start, start)}
        self._beside, self._root = beside, root

    def at(self, scope: tuple[int, ...]) -> str:
        return self._place(scope).now

    def moved(self, words: list[str], scope: tuple[int, ...]) -> bool:
        """Follow a command, if it is one that changes the folder."""
        now, before, pushed = self._place(scope)
        match words:
            case ["cd", "-"]:
                place = _Place(before, now, pushed)
            case ["cd", *_, target]:
                place = _Place(self._reached(now, target), now, pushed)
            case ["pushd", *_, target]:
                place = _Place(self._reached(now, target), now, (*pushed, now))
            case ["popd", *_] if pushed:
                place = _Place(pushed[-1], now, pushed[:-1])
            case _:
                return False
        self._places[scope] = place
        return True

    def _place(self, scope: tuple[int, ...]) -> _Place:
        while scope not in self._places:
            scope = scope[:-1]
        return self._places[scope]

    def _reached(self, folder: str, target: str) -> str:
        """Where a variable hides the way, the folder is taken to stay as it is."""
        own = _BESIDE_THE_SCRIPT.match(target)
        start, way = (self._beside, target[own.end() :].lstrip("/")) if own else (folder, target)
        return folder if "$" in way else join(start, way, self._root)
