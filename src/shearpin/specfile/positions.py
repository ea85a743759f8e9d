"""This module finds the line of each key in a TOML text. `tomllib` reads the values, but keeps no positions."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from shearpin.core import toml

Location = tuple[str | int, ...]
"""The path to a value, in pydantic's form. `("done", 1, "run")` is `run` in the second `[[done]]`."""

# This matches a TOML string of any of the four kinds: in triple or single quotes, with `"` or with `'`.
_STRING = r"""(?s:"{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5})|"(?:\\.|[^"\\\n])*"|'[^'\n]*'"""
# A token is a string, a comment, a bare word, a newline, a bracket, `=` or a dot.
_TOKEN = re.compile(rf"{_STRING}|#.*|[\w-]+|[\n\[\]{{}}=.]")


def find_key_lines(text: str) -> dict[Location, int]:
    """Return the line of each table, and of each key outside an inline table. The text must be valid TOML."""
    lines: dict[Location, int] = {}
    table: Location = ()
    table_counts: Counter[Location] = Counter()
    for line, tokens in _split_statements(text):
        words = takewhile(lambda token: token != "=", tokens)
        keys = tuple(word.strip("\"'") for word in words if word not in ("[", "]", "."))
        if tokens[:1] == ["["]:
            table = keys
            if tokens[1] == "[":
                # `[[name]]` adds an entry to a list, so add the entry's index to the location.
                table = (*keys, table_counts[keys])
            table_counts[keys] += 1
            location = table
        else:
            location = (*table, *keys)
        for length in range(1, len(location) + 1):
            lines.setdefault(location[:length], line)
    return lines


def _split_statements(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line and the tokens of each heading, assignment or blank line, without comments."""
    line, start, depth = 1, 1, 0
    tokens: list[str] = []
    for token in (*_TOKEN.findall(text), "\n"):
        if token in ("[", "{"):
            depth += 1
        elif token in ("]", "}"):
            depth -= 1
        line += token.count("\n")
        if token == "\n" and depth == 0:
            yield start, tokens
            start, tokens = line, []
        elif not token.startswith("#"):
            tokens.append(token)


def find_line(lines: dict[Location, int], location: Location) -> int | None:
    """Return the line of a key or, failing that, of the nearest table around it."""
    # Also try the location without the index 0, because `[done]` and `done = {…}` are read as a list of one.
    for candidate in (location, tuple(part for part in location if part != 0)):
        if candidate in lines:
            return lines[candidate]
    if location:
        return find_line(lines, location[:-1])
    return None


class Positions:
    """Finds the lines of a spec's values in the file that the spec was read from."""

    def __init__(self, text: str) -> None:
        try:
            self._data = toml.loads(text)
        except ValueError:
            # Treat the file as empty. It must have been edited since the spec was read from it.
            self._data, text = {}, ""
        self._keys, self._lines = find_key_lines(text), text.split("\n")

    def find_value_line(self, location: Location, value: str | None) -> int | None:
        """Return the line of `value` under a key, or of the key itself if `value` is None.

        Return None if the file has no such value.
        """
        start = find_line(self._keys, location) or 1
        if value is None:
            return start
        if not _contains_text(self._data.get(str(location[0])), value):
            return None
        end = min((line for line in self._keys.values() if line > start), default=len(self._lines) + 1)
        first_line = value.strip().partition("\n")[0]
        lines = [
            number for number in range(start, end) if not self._lines[number - 1].lstrip().startswith("#")
        ]
        # Try the quoted spellings first, because one entry of a list may be part of another.
        spellings = (f'"{first_line}"', f"'{first_line}'", first_line.replace('"', '\\"'), first_line)
        for spelling in spellings:
            for number in lines:
                if spelling in self._lines[number - 1]:
                    return number
        return start


def _contains_text(data: object, value: str) -> bool:
    if isinstance(data, dict):
        data = list(data.values())
    if isinstance(data, list):
        return any(_contains_text(item, value) for item in data)
    return isinstance(data, str) and value in data
