"""The path patterns of a spec. They are written as in `.gitignore`, from the folder where the run starts."""

import posixpath
import re
from collections.abc import Container, Iterable

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from shearpin.core.errors import UsageError
from shearpin.system.git import ignore_rules

# How pathspec writes `*` and `**` in its regular expressions, with the forms that try the shortest match first.
_STAR = {"[^/]*": "[^/]*?"}
_DOUBLE_STAR = {"(?:.+/)?": "(?:.+?/)??", "(?:/.+)?": "(?:/.+?)??"}
_TOKEN = re.compile("|".join([*map(re.escape, _STAR | _DOUBLE_STAR), r"\[\^?+.[^]]*\]", r"\\?."]), re.DOTALL)


class PathPatterns:
    def __init__(self, patterns: Iterable[str], folder: str, root: str) -> None:
        lines = [_from_root(pattern, folder, root) for pattern in patterns]
        try:
            self._spec = GitIgnoreSpec(map(_LinearPattern, lines)) if lines else None
        except (ValueError, re.error) as error:
            raise UsageError(f"a path pattern cannot be read: {error}") from None

    def __bool__(self) -> bool:
        return self._spec is not None

    def __contains__(self, path: str) -> bool:
        return self._spec is not None and self._spec.match_file(path)


class _LinearPattern(GitIgnoreSpecPattern):
    """A pattern whose wildcards do not multiply each other's work, as those of `*a*a*a*a*a*b` would.

    The text between two wildcards may as well match at the first place where it can. So, as in `fnmatch`, it
    goes into an atomic group, and only the last wildcard is left free to try again.
    """

    def __init__(self, pattern: str) -> None:
        regex, include = self.pattern_to_regex(pattern)
        if regex is None:
            super().__init__(None)
            return
        tokens = _first_match_only(_TOKEN.findall(regex), _STAR, ends={"/", *_DOUBLE_STAR})
        tokens = _first_match_only(tokens, _DOUBLE_STAR, followed_by="(?=/)")
        super().__init__(re.compile("".join(tokens)), include)


def _first_match_only(
    tokens: list[str], wildcards: dict[str, str], ends: Container[str] = (), followed_by: str = ""
) -> list[str]:
    """Make an atomic group of each wildcard and all up to the next, unless one of `ends` lies between."""
    result: list[str] = []
    previous = None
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


def _from_root(pattern: str, folder: str, root: str) -> str:
    negation, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    if root and body.startswith(f"{root}/"):
        return negation + body.removeprefix(root)
    # The folder is a name, not a pattern, even where it is called `[id]`.
    start = ignore_rules.literal(folder).lstrip("/")
    anywhere = "/" not in body.rstrip("/") and body.strip("./")
    path = posixpath.normpath(posixpath.join(start, "**" if anywhere else "", body.lstrip("/")))
    if path.split("/")[0] == "..":
        raise UsageError(f"the pattern {pattern!r} leads out of the repository")
    return f"{negation}/{'**' if path == '.' else path}"
