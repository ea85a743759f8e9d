"""This module finds the paths that a document names."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from shearpin.core.regex import compile_lazily

_MAX_LINE_LENGTH = 2000
_SUFFIXES = (
    r"py|pyi|[cm]?[jt]sx?|go|rs|rb|java|kt|swift|c|h|cc|cpp|cs|php|sh|sql|md|rst|txt|toml|ya?ml|json|ini|cfg"
    r"|html|css|vue|svelte|proto|csv|tf"
)
_WORD = compile_lazily(r"""[^\s`'"()\[\],;|]+""")
_PATH = compile_lazily(
    r"(?:@|\./)?((?:\.\./)*\.?\w[\w.+%-]*(?:/[\w.+%-]+)*/?)(?:(?::\d+|::\w+|#[\w-]+)*)[.:!?]*", re.ASCII
)
"""Matches a word such as `./src/app.py:12`. The group is the path, without a line, `::test`, `#anchor` or
full stop.
"""
_EXAMPLE_OR_GENERATED_PATH = compile_lazily(
    # A made-up name, as in `path/to/foo.py`.
    r"(^|[/_.-])(foo|bar|baz|xxx?|my|your|some|example|path/to|name|yyyy|nnnn?|feature)([/_.-]|$)|\.\.\."
    # A web address, as in `github.com/owner`.
    r"|^\w[\w-]*\.\w+/"
    # A folder that a build or a tool makes.
    r"|(^|/)(dist|build|out|target|node_modules|\.?venv|coverage|htmlcov|tmp|\.git|__pycache__|logs?|\.cache)/",
    re.IGNORECASE,
)
_ABOUT_THE_PAST = compile_lazily(
    r"\b(removed|deleted|renamed|moved|formerly|no longer|used to|gone)\b", re.IGNORECASE
)
_HYPOTHETICAL = compile_lazily(
    r"\be\.g\b|\b(examples?|such as|like|for instance|creat\w+|generat\w+|writ\w+|produc\w+|outputs?|will|new|add"
    r"|if|optional|never|not|avoid|upstream)\b|n't\b",
    re.IGNORECASE,
)
"""Matches a word which suggests that a path in the same line is an example, is yet to be made, or should not exist."""


class Mention(NamedTuple):
    path: str
    line: int
    is_certain: bool
    """True if this is almost surely a path that should exist.

    An uncertain mention is reported as stale only if git's history shows that the path once existed.
    """


def find_mentions(text: str) -> list[Mention]:
    """Return each path once, at its first certain mention or else at its first mention."""
    mentions: dict[str, Mention] = {}
    is_in_fence = False
    for number, line in enumerate(text.split("\n"), 1):
        if line.lstrip().startswith(("```", "~~~")):
            is_in_fence = not is_in_fence
        for path, is_certain in _find_paths_in_line(line):
            mention = Mention(path, number, is_certain and not is_in_fence)
            if path not in mentions or (mention.is_certain and not mentions[path].is_certain):
                mentions[path] = mention
    return list(mentions.values())


def _find_paths_in_line(line: str) -> Iterator[tuple[str, bool]]:
    words = _WORD.findall(line[:_MAX_LINE_LENGTH])
    prose = " ".join(word for word in words if "/" not in word)
    if _ABOUT_THE_PAST.search(prose):
        return
    candidates = [word.strip("*") for word in words if "/" in word or "." in word[:-1]]
    for match in filter(None, map(_PATH.fullmatch, candidates)):
        path = unquote(match[1].rstrip("."))
        if _has_file_suffix(path) or "/" in path:
            yield path, _is_certainly_a_path(path, match[0], line, prose)


def _is_certainly_a_path(path: str, word: str, line: str, prose: str) -> bool:
    """Return whether a mention is certain.

    `word` is the path as it is written, and `prose` is the line without its paths.
    """
    if _EXAMPLE_OR_GENERATED_PATH.search(path):
        return False
    is_link = f"]({word})" in line
    if is_link:
        return True
    is_quoted_folder = path.endswith("/") and f"`{word}`" in line
    return "/" in path and (_has_file_suffix(path) or is_quoted_folder) and not _HYPOTHETICAL.search(prose)


def _has_file_suffix(path: str) -> bool:
    return bool(re.search(rf"\.({_SUFFIXES})$", path))
