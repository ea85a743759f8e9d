"""The path patterns of a spec. They are written as in `.gitignore`, from the folder where the run starts."""

import posixpath
from collections.abc import Iterable

from pathspec import GitIgnoreSpec

from shearpin.core.errors import UsageError
from shearpin.system import ignoring


class Patterns:
    def __init__(self, patterns: Iterable[str], folder: str, root: str) -> None:
        lines = [_from_root(pattern, folder, root) for pattern in patterns]
        try:
            self._spec = GitIgnoreSpec.from_lines(lines) if lines else None
        except ValueError as error:
            raise UsageError(f"a path pattern cannot be read: {error}") from None

    def __bool__(self) -> bool:
        return self._spec is not None

    def __contains__(self, path: str) -> bool:
        return self._spec is not None and self._spec.match_file(path)


def _from_root(pattern: str, folder: str, root: str) -> str:
    negation, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    if root and body.startswith(f"{root}/"):
        return negation + body.removeprefix(root)
    # The folder is a name, not a pattern, even where it is called `[id]`.
    start = ignoring.literal(folder).lstrip("/")
    anywhere = "/" not in body.rstrip("/") and body.strip("./")
    path = posixpath.normpath(posixpath.join(start, "**" if anywhere else "", body.lstrip("/")))
    if path.split("/")[0] == "..":
        raise UsageError(f"the pattern {pattern!r} leads out of the repository")
    return f"{negation}/{'**' if path == '.' else path}"
