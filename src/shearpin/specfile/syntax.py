"""From text to TOML's tables, with a hint at the slips that people make in typing it."""

import re
from pathlib import Path
from typing import Any

from shearpin.core import toml
from shearpin.core.errors import UsageError


def parse(text: str, path: Path | None) -> dict[str, Any]:
    try:
        return toml.loads(text)
    except ValueError as error:
        problem, _, place = str(error).partition(" (at ")
        lines = text.rstrip().split("\n")
        number = min(int(found[1]) if (found := re.match(r"line (\d+)", place)) else len(lines), len(lines))
        raise UsageError(
            f"{path}:{number}: this is not valid TOML: {problem}{_hint(lines[number - 1])}"
        ) from None


def _hint(line: str) -> str:
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        return "; the line has curly quotes, and TOML needs straight ones"
    if re.search("[\u00a0\u200b\u3000]", line):
        return "; the line has a special space, and TOML needs a plain one"
    if re.search(r'=\s*"[^"]*\\', line):
        return "; put text that has a backslash in 'single quotes'"
    return "; text and durations need quotes" if re.search(r"=\s*[\w./]", line) else ""
