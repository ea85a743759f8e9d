"""The line of each key in a TOML text. `tomllib` reads the values but keeps no positions."""

import re
from collections import Counter

from shearpin.core import toml

Location = tuple[str | int, ...]

_STRING = r"""(?s:"{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5})|"(?:\\.|[^"\\\n])*"|'[^'\n]*'"""
_TOKEN = re.compile(rf"{_STRING}|#.*|[\w-]+|[\n\[\]{{}}=.]")


def key_lines(text: str) -> dict[Location, int]:
    """Where each table and each key outside an inline table starts. The text must be valid TOML."""
    lines: dict[Location, int] = {}
    table: Location = ()
    repeats: Counter[Location] = Counter()
    line, depth = 1, 0
    start, tokens = 1, []
    for token in (*_TOKEN.findall(text), "\n"):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        line += token.count("\n")
        if token != "\n" or depth:
            tokens += [] if token.startswith("#") else [token]
            continue
        words = tokens[: tokens.index("=")] if "=" in tokens else tokens
        keys = tuple(word.strip("\"'") for word in words if word not in ("[", "]", "."))
        if tokens[:1] == ["["]:
            table = (*keys, repeats[keys]) if tokens[1] == "[" else keys
            repeats[keys] += 1
        place = table if tokens[:1] == ["["] else (*table, *keys)
        for length in range(1, len(place) + 1):
            lines.setdefault(place[:length], start)
        start, tokens = line, []
    return lines


def line_of(lines: dict[Location, int], location: Location) -> int | None:
    """The line of a key or, failing that, of the nearest table around it."""
    # `[done]` and `done = {…}` stand for a list of one.
    for place in (location, tuple(part for part in location if part != 0)):
        if place in lines:
            return lines[place]
    return line_of(lines, location[:-1]) if location else None


class Positions:
    """Where a file has the values of a spec that was read from it."""

    def __init__(self, text: str) -> None:
        try:
            self._data = toml.loads(text)
        except ValueError:
            # It has been edited since it was read.
            self._data, text = {}, ""
        self._keys, self._lines = key_lines(text), text.split("\n")

    def line(self, location: Location, value: str | None) -> int | None:
        """The line of `value` under a key or, with none, of the key. None if the file has no such value."""
        start = line_of(self._keys, location) or 1
        if value is None:
            return start
        if not _holds(self._data.get(str(location[0])), value):
            return None
        end = min((line for line in self._keys.values() if line > start), default=len(self._lines) + 1)
        first = value.strip().partition("\n")[0]
        lines = [n for n in range(start, end) if not self._lines[n - 1].lstrip().startswith("#")]
        # One entry of a list may be part of another.
        spellings = (f'"{first}"', f"'{first}'", first.replace('"', '\\"'), first)
        return next((n for text in spellings for n in lines if text in self._lines[n - 1]), start)


def _holds(data: object, value: str) -> bool:
    if isinstance(data, dict | list):
        return any(_holds(each, value) for each in (data.values() if isinstance(data, dict) else data))
    return isinstance(data, str) and value in data
