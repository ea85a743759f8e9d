"""This module parses TOML, and adds a hint to the errors that people commonly make in typing it."""

import re
from pathlib import Path
from tomllib import TOMLDecodeError
from typing import Any

from shearpin.core import pasted_text, toml
from shearpin.core.errors import UsageError


def parse_toml(text: str, path: Path | None) -> dict[str, Any]:
    try:
        return toml.loads(text)
    except ValueError as error:
        # The message ends in "(at line 3, column 5)" or "(at end of document)".
        problem, _, position = str(error).partition(" (at ")
        lines = text.rstrip().split("\n")
        number = len(lines)
        if match := re.match(r"line (\d+)", position):
            number = min(int(match[1]), number)
        if isinstance(error, TOMLDecodeError) and (hint := _find_hint(lines[number - 1])):
            problem += f"; {hint}"
        raise UsageError(f"{path}:{number}: this is not valid TOML: {problem}") from None


def _find_hint(line: str) -> str | None:
    if paste_problem := pasted_text.find_mistake_in_line(line):
        return paste_problem
    if re.search(r'=\s*"[^"]*\\', line):
        return "put text that has a backslash in 'single quotes'"
    if re.search(r"=\s*[\w./]", line):
        return "text and durations need quotes"
    return None
