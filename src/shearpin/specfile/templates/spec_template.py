"""A spec on its way to a file, with its comments."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Value = str | int | float | Sequence[str] | Mapping[str, str | Sequence[str]] | None
_COMMENT_COLUMN = 32


class TemplateKey(NamedTuple):
    name: str
    value: Value
    """With None or an empty list, the key is left out."""
    comment: str = ""
    off: bool = False
    """Written as a comment, for the reader to switch on."""


class TemplateTable(NamedTuple):
    heading: str
    keys: Sequence[TemplateKey]
    comment: str = ""


@dataclass(frozen=True)
class SpecTemplate:
    about: str
    keys: Sequence[TemplateKey]
    tables: Sequence[TemplateTable] = ()
    notes: Sequence[str | None] = ()
    """What the person must do or know before the first run."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Other files that the loop needs, to be written if they do not exist."""

    @property
    def text(self) -> str:
        lines = [*(f"# {line}" for line in self.about.splitlines()), "", *_lines(self.keys)]
        for table in self.tables:
            lines += ["", _commented(table.heading, table.comment), *_lines(table.keys)]
        return "\n".join(lines) + "\n"


def _lines(keys: Sequence[TemplateKey]) -> list[str]:
    given = (key for key in keys if key.value not in (None, (), []))
    return [_commented(f"{'# ' * key.off}{key.name} = {_toml(key.value)}", key.comment) for key in given]


def _commented(code: str, comment: str) -> str:
    if not comment:
        return code
    if len(code) < _COMMENT_COLUMN:
        return f"{code:<{_COMMENT_COLUMN}} # {comment}"
    return f"{code}  # {comment}" if len(code + comment) < 110 else f"# {comment}\n{code}"


def _toml(value: Value) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{name} = {_toml(each)}' for name, each in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, str) and re.search(r'[\\"]', value) and value.isprintable() and "'''" not in value:
        return f"'''{value}'''" if "'" in value else f"'{value}'"
    # JSON's escapes are TOML's too, but it lets one control code through.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
