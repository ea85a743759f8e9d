"""The paths that a document names."""

import re
from typing import NamedTuple
from urllib.parse import unquote

_SUFFIXES = (
    r"py|pyi|[cm]?[jt]sx?|go|rs|rb|java|kt|swift|c|h|cc|cpp|cs|php|sh|sql|md|rst|txt|toml|ya?ml|json|ini|cfg"
    r"|html|css|vue|svelte|proto|csv|tf"
)
_WORD = re.compile(r"""[^\s`'"()\[\],;|]+""")
_PATH = re.compile(
    r"(?:@|\./)?((?:\.\./)*\.?\w[\w.+%-]*(?:/[\w.+%-]+)*/?)(?:(?::\d+|::\w+|#[\w-]+)*)[.:!?]*", re.ASCII
)
_MADE_UP = re.compile(
    r"(^|[/_.-])(foo|bar|baz|xxx?|my|your|some|example|path/to|name|yyyy|nnnn?|feature)([/_.-]|$)|\.\.\.|^\w[\w-]*\.\w+/"
    r"|(^|/)(dist|build|out|target|node_modules|\.?venv|coverage|htmlcov|tmp|\.git|__pycache__|logs?|\.cache)/",
    re.IGNORECASE,
)
_PAST = re.compile(r"\b(removed|deleted|renamed|moved|formerly|no longer|used to|gone)\b", re.IGNORECASE)
_SUPPOSING = re.compile(
    r"\be\.g\b|\b(examples?|such as|like|for instance|creat\w+|generat\w+|writ\w+|produc\w+|outputs?|will|new|add"
    r"|if|optional|never|not|avoid|upstream)\b|n't\b",
    re.IGNORECASE,
)


class Mention(NamedTuple):
    path: str
    line: int
    sure: bool
    """It can hardly be anything but a path that should exist. Otherwise only the history can tell."""


def find_mentions(text: str) -> list[Mention]:
    found: dict[str, Mention] = {}
    fenced = False
    for number, line in enumerate(text.split("\n"), 1):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        words = [word.strip("*") for word in _WORD.findall(line[:2000]) if "/" in word or "." in word[:-1]]
        prose = " ".join(word for word in _WORD.findall(line[:2000]) if "/" not in word)
        for match in filter(None, map(_PATH.fullmatch, () if _PAST.search(prose) else words)):
            path = unquote(match[1].rstrip("."))
            is_file = re.search(rf"\.({_SUFFIXES})$", path)
            is_link = f"]({match[0]})" in line
            shaped = is_link or (
                "/" in path and (is_file or (path.endswith("/") and f"`{match[0]}`" in line))
            )
            sure = bool(shaped) and not (
                fenced or _MADE_UP.search(path) or (not is_link and _SUPPOSING.search(prose))
            )
            if (is_file or "/" in path) and (path not in found or sure > found[path].sure):
                found[path] = Mention(path, number, sure)
    return list(found.values())
