"""From text to TOML's tables, with a hint at the slips that people make in typing it."""

import re
from pathlib import Path
from tomllib import TOMLDecodeError
from typing import Any

from shearpin.core import pasted_text, toml
from shearpin.core.errors import UsageError


def parse(text: str, path: Path | None) -> dict[str, Any]:
    try:
        return toml.loads(text)
    except ValueError as error:
        problem, _, place = str(error).partition(" (at ")
        lines = text.rstrip().split("\n")
        number = min(int(found[1]) if (found := re.match(r"line (\d+)", place)) else len(lines), len(lines))
        hint = _hint(lines[number - 1]) if isinstance(error, TOMLDecodeError) else ""
        raise UsageError(f"{path}:{number}: this is not valid TOML: {problem}{hint}") from None


def _hint(line: str) -> str:
    if slip := pasted_text.in_line(line):
        return f"; {slip}"
    if re.search(r'=\s*"[^"]*\\', line):
        return "; put text that has a backslash in 'single quotes'"
    return "; text and durations need quotes" if re.search(r"=\s*[\w./]", line) else ""
