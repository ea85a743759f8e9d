"""This module adds and removes values in the text of a JSON file, and leaves every other character as it is.

The text may have comments and trailing commas, and must already be known to parse.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

KeyPath = Sequence[str | int]
"""The keys and indexes that lead to a value."""

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/|[{}\[\],:]|[^\s{}\[\],:"/]+', re.DOTALL)
"""This matches a string, a comment, a mark of punctuation, or a word such as `true` or `1.5`."""
_FIRST_INDENT = re.compile(r'^([ \t]+)"', re.MULTILINE)
"""This captures the indentation before a key."""


@dataclass
class _JsonValue:
    start: int
    """Where the value begins or, in an object, where its key does."""
    opening: int
    """The position of the value's own first character, such as its `{`."""
    end: int
    comma: int | None = None
    """The position of the comma that follows the value."""
    children: dict[str | int, "_JsonValue"] = field(default_factory=dict)


def append(text: str, path: KeyPath, value: object, key: str | None = None) -> str:
    """Add a value to the end of the list at `path` or, under `key`, to the object there."""
    parent = _locate(text, path)
    last = next(reversed(parent.children.values()), None)
    label = "" if key is None else f"{json.dumps(key)}: "
    inside = text[parent.opening + 1 : parent.end - 1]
    position = parent.opening + 1 + len(inside.rstrip())
    # Stay on one line if the parent has its values on one line, or lies inside a file that is all on one line.
    if "\n" not in inside and (last or (path and "\n" not in text.strip())):
        addition = (" " if last else "") + label + json.dumps(value, ensure_ascii=False)
    else:
        addition = _lay_out(text, parent, label, value, needs_closing_line="\n" not in inside)
    if last is None:
        return text[:position] + addition + text[position:]
    if last.comma is not None:
        return text[:position] + addition + "," + text[position:]
    return text[: last.end] + "," + text[last.end : position] + addition + text[position:]


def remove(text: str, path: KeyPath) -> str:
    """Remove the value at `path`, with its key and one comma."""
    parent = _locate(text, path[:-1])
    siblings, value = list(parent.children.values()), parent.children[path[-1]]
    before, after = text[: value.start], text[value.end :]
    if value.comma is not None:
        after = text[value.end : value.comma] + text[value.comma + 1 :]
    elif len(siblings) > 1:
        comma = siblings[-2].comma
        assert comma
        before = text[:comma] + text[comma + 1 : value.start]
    was_only_value = before.rstrip().endswith(("{", "[")) and after.lstrip().startswith(("}", "]"))
    follows_comment = "/" in text[parent.opening : value.start]
    if was_only_value and not follows_comment:
        return before.rstrip() + after.lstrip()
    # The line break before the value may end a comment, so remove it only if another one follows.
    if after.lstrip(" \t").startswith(("\n", "\r")):
        return before.rstrip() + after
    return before.rstrip(" \t") + after


def is_blank(text: str, path: KeyPath) -> bool:
    """Return whether the object or list at `path` holds neither a value nor a comment."""
    value = _locate(text, path)
    return not text[value.opening + 1 : value.end - 1].strip()


def _lay_out(text: str, parent: _JsonValue, label: str, value: object, *, needs_closing_line: bool) -> str:
    """Return a new value on lines of its own, with the file's indentation and line endings."""
    first_indent = _FIRST_INDENT.search(text)
    step = first_indent[1] if first_indent else "  "
    line = text[text.rfind("\n", 0, parent.opening) + 1 :]
    outer = line[: len(line) - len(line.lstrip(" \t"))]
    lines = (label + json.dumps(value, indent=step, ensure_ascii=False)).split("\n")
    addition = "".join(f"\n{outer}{step}{line}" for line in lines)
    if needs_closing_line:
        addition += f"\n{outer}"
    if "\r\n" in text:
        return addition.replace("\n", "\r\n")
    return addition


def _locate(text: str, path: KeyPath) -> _JsonValue:
    tokens = (token for token in _TOKEN.finditer(text) if not token[0].startswith("/"))
    value = _parse_value(next(tokens), tokens)
    for key in path:
        value = value.children[key]
    return value


def _parse_value(first: re.Match[str], tokens: Iterator[re.Match[str]]) -> _JsonValue:
    value = _JsonValue(first.start(), first.start(), first.end())
    if first[0] not in ("{", "["):
        return value
    child = value
    while (token := next(tokens))[0] not in ("}", "]"):
        if token[0] == ",":
            child.comma = token.start()
        elif first[0] == "[":
            child = value.children[len(value.children)] = _parse_value(token, tokens)
        else:
            _colon = next(tokens)
            child = value.children[json.loads(token[0])] = _parse_value(next(tokens), tokens)
            child.start = token.start()
    value.end = token.end()
    return value
