"""This module formats a new spec as TOML, with its comments."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Value = str | int | float | Sequence[str] | Mapping[str, str | Sequence[str]] | None
_COMMENT_COLUMN = 32
_MAX_LINE_LENGTH = 110


class TemplateKey(NamedTuple):
    name: str
    value: Value
    """If this is None or an empty list, the key is left out."""
    comment: str = ""
    is_commented_out: bool = False
    """True if the key is written as a comment, for the reader to switch on."""


class TemplateTable(NamedTuple):
    heading: str
    keys: Sequence[TemplateKey]
    comment: str = ""


@dataclass(frozen=True)
class SpecTemplate:
    header: str
    """The comment at the top of the file."""
    keys: Sequence[TemplateKey]
    tables: Sequence[TemplateTable] = ()
    notes: Sequence[str] = ()
    """What the person must do or know before the first run."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Other files that the loop needs, to be written if they do not exist."""

    @property
    def text(self) -> str:
        lines = [*(f"# {line}" for line in self.header.splitlines()), "", *_format_keys(self.keys)]
        for table in self.tables:
            lines += ["", _add_comment(table.heading, table.comment), *_format_keys(table.keys)]
        return "\n".join(lines) + "\n"


def _format_keys(keys: Sequence[TemplateKey]) -> list[str]:
    lines = []
    for key in keys:
        if key.value in (None, (), []):
            continue
        code = f"{key.name} = {_format_value(key.value)}"
        if key.is_commented_out:
            code = f"# {code}"
        lines.append(_add_comment(code, key.comment))
    return lines


def _add_comment(code: str, comment: str) -> str:
    """Add a comment to a line of TOML.

    The comment is aligned at `_COMMENT_COLUMN` if the code is short enough. Otherwise it follows the code
    directly or, if that line would be too long, stands on the line above.
    """
    if not comment:
        return code
    if len(code) < _COMMENT_COLUMN:
        return f"{code:<{_COMMENT_COLUMN}} # {comment}"
    if len(code + comment) < _MAX_LINE_LENGTH:
        return f"{code}  # {comment}"
    return f"# {comment}\n{code}"


def _format_value(value: Value) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{name} = {_format_value(item)}' for name, item in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_value, value))}]"
    # Write text that has a backslash or a double quote as a TOML literal string, which needs no escapes.
    if isinstance(value, str) and re.search(r'[\\"]', value) and value.isprintable() and "'''" not in value:
        if "'" in value:
            return f"'''{value}'''"
        return f"'{value}'"
    # JSON's escapes are valid in TOML too, but JSON leaves DEL unescaped, which TOML does not allow.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
