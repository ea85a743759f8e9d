"""This module matches the path patterns of a spec, which are written as in a `.gitignore` in the
folder where the run starts.
"""

import posixpath
import re
from collections.abc import Container, Iterable

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from shearpin.core.errors import UsageError
from shearpin.core.regex import compile_lazily
from shearpin.system.git import ignore_rules

# These map pathspec's regular expressions for `*` and `**` to forms that try the shortest match first.
_STAR = {"[^/]*": "[^/]*?"}
_DOUBLE_STAR = {"(?:.+/)?": "(?:.+?/)??", "(?:/.+)?": "(?:/.+?)??"}
_TOKEN = compile_lazily(
    "|".join([*map(re.escape, _STAR | _DOUBLE_STAR), r"\[\^?+.[^]]*\]", r"\\?."]), re.DOTALL
)
"""Splits such a regular expression into wildcards, character classes and single characters."""


class PathPatterns:
    """A list of patterns. `path in patterns` tests a path from the repository's root, and an empty list is false."""

    def __init__(self, patterns: Iterable[str], folder: str = "", root: str = "") -> None:
        """`folder` is where relative patterns start, and `root` is the repository's path, for absolute patterns."""
        lines = [_anchor_at_root(pattern, folder, root) for pattern in patterns]
        self._spec: GitIgnoreSpec | None = None
        try:
            if lines:
                self._spec = GitIgnoreSpec(map(_LinearPattern, lines))
        except (ValueError, re.error) as error:
            raise UsageError(f"a path pattern cannot be read: {error}") from None

    def __bool__(self) -> bool:
        return self._spec is not None

    def __contains__(self, path: str) -> bool:
        return self._spec is not None and self._spec.match_file(path)


class _LinearPattern(GitIgnoreSpecPattern):
    """A path pattern that avoids the exponential backtracking of a pattern such as `*a*a*a*a*a*b`.

    The text between two wildcards can always be matched at its first occurrence. So, as in
    `fnmatch`, each wildcard goes into an atomic group with the text after it, and only the last
    wildcard is left free to backtrack.
    """

    def __init__(self, pattern: str) -> None:
        regex, include = self.pattern_to_regex(pattern)
        if regex is None:
            super().__init__(None)
            return
        # Group each `*` within its part of the path first, and then each `**` across the parts.
        tokens = _make_atomic(_TOKEN.findall(regex), _STAR, ends={"/", *_DOUBLE_STAR})
        tokens = _make_atomic(tokens, _DOUBLE_STAR, followed_by="(?=/)")
        super().__init__(re.compile("".join(tokens)), include)


def _make_atomic(
    tokens: list[str], wildcards: dict[str, str], ends: Container[str] = (), followed_by: str = ""
) -> list[str]:
    """Put each wildcard in an atomic group with the tokens up to the next one, unless one of `ends` lies between.

    `wildcards` maps each wildcard to its shortest-first form. `followed_by` is a lookahead that closes
    each group.
    """
    result: list[str] = []
    previous = None  # The index in `result` of the latest wildcard that is not in a group yet.
    for token in tokens:
        if token in wildcards:
            if previous is not None:
                wildcard, *between = result[previous:]
                result[previous:] = [f"(?>{wildcards[wildcard]}{''.join(between)}{followed_by})"]
            previous = len(result)
        elif token in ends:
            previous = None
        result.append(token)
    return result


def _anchor_at_root(pattern: str, folder: str, root: str) -> str:
    """Rewrite a pattern that is relative to `folder`, or absolute, as one that starts at the repository's root."""
    negation, body = "", pattern
    if pattern.startswith("!"):
        negation, body = "!", pattern[1:]
    if root and body.startswith(f"{root}/"):
        return negation + body.removeprefix(root)
    # Escape the folder's name, so that a folder called `[id]` is not read as a pattern.
    start = ignore_rules.build_literal_pattern(folder).lstrip("/")
    matches_at_any_depth = "/" not in body.rstrip("/") and body.strip("./")
    if matches_at_any_depth:
        start = posixpath.join(start, "**")
    path = posixpath.normpath(posixpath.join(start, body.lstrip("/")))
    if path.split("/")[0] == "..":
        raise UsageError(f"the pattern {pattern!r} leads out of the repository")
    if path == ".":
        path = "**"
    return f"{negation}/{path}"
