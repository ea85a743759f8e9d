"""This module finds the files that a tool loads as settings, and reads one tool's part of a shared file."""

import configparser
import json
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from shearpin.core import jsonc, toml
from shearpin.toolchains.registry import TOOLS_BY_NAME, select_tool_names
from shearpin.toolchains.tool import Tool

KeyPath = tuple[str, ...]
"""The keys that lead to a table in a file. The empty tuple means the whole file."""

_WHOLE_FILE: KeyPath = ()

FOLLOWED_TOOLS = select_tool_names(lambda tool: tool.settings or tool.runs_as_module)
"""The tools that load some file of the project, so that the judge must know when a check runs them."""


def find_parts(path: str, tools: Iterable[str]) -> Iterator[KeyPath]:
    """Yield the key path of each part of a file that one of the tools loads as settings.

    The whole file is yielded if it could run in place of a tool's own code, as a `pytest.py` could.
    """
    for tool in filter(None, map(TOOLS_BY_NAME.get, tools)):
        # A file such as `pytest.py` or `sitecustomize.py`, at the top or in `src`, can replace or patch the tool.
        shadowing = rf"(^|^src/)(_?{tool.name}(\.py$|/)|(site|user)customize\.py$)"
        if tool.runs_as_module and re.search(shadowing, path):
            yield _WHOLE_FILE
        for location in tool.settings:
            # A location is a file, such as `ruff.toml`, or a table in one, such as `pyproject.toml:tool/ruff`.
            name, _, keys = location.partition(":")
            # Compare as many trailing parts of the path as the name has, as for `.cargo/config.toml`.
            depth = name.count("/") + 1
            if fnmatchcase("/".join(path.split("/")[-depth:]), name):
                yield tuple(keys.split("/")) if keys else _WHOLE_FILE


def find_build_tool(path: str) -> Tool | None:
    """Return the tool whose build file this is, if it is one."""
    name = path.rpartition("/")[2]
    for tool in TOOLS_BY_NAME.values():
        if tool.build_file and any(fnmatchcase(name, pattern) for pattern in tool.build_file.names):
            return tool
    return None


def read_part(path: str, text: str, keys: KeyPath) -> object:
    """Return the settings under `keys`, in a form that stays equal when only layout or comments change."""
    value: Any = parse_tables(path, text)
    if value is None:
        return text
    for key in keys:
        if not isinstance(value, dict):
            return None
        if "*" in key:
            value = {name: item for name, item in value.items() if fnmatchcase(name, key)} or None
        else:
            value = value.get(key)
    return value


def splice(path: str, text: str, donor: str, wanted: list[KeyPath]) -> str | None:
    """Return `text` with the `wanted` parts replaced by those of `donor`, which is another version of the same file.

    Return None if only the whole file can be replaced.
    """
    tables, donor_tables = parse_tables(path, text), parse_tables(path, donor)
    wants_whole_file = _WHOLE_FILE in wanted
    can_be_written = path.endswith((".toml", ".json"))
    if not tables or donor_tables is None or wants_whole_file or not can_be_written:
        return None
    for *parent_keys, last_key in wanted:
        table, donor_table = tables, donor_tables
        for key in parent_keys:
            table, donor_table = table.setdefault(key, {}), donor_table.get(key, {})
            if not isinstance(table, dict) or not isinstance(donor_table, dict):
                return None
        for key in [key for key in table if fnmatchcase(key, last_key)]:
            del table[key]
        table.update({key: value for key, value in donor_table.items() if fnmatchcase(key, last_key)})
    if path.endswith(".json"):
        return json.dumps(tables, indent=2)
    import tomlkit

    return tomlkit.dumps(_drop_empty_tables(tables))


def _drop_empty_tables(table: dict[str, Any]) -> dict[str, Any]:
    """Drop the empty top-level tables, because cargo would act on an empty `[lib]` that only the splice made.

    An empty `[workspace]` is kept, because a project may have one on purpose.
    """
    return {key: value for key, value in table.items() if value != {} or key == "workspace"}


def parse_tables(path: str, text: str) -> dict[str, Any] | None:
    """Parse a settings file into tables. Return None if the file is code or cannot be parsed."""
    try:
        if path.endswith(".toml"):
            return toml.loads(text)
        if path.endswith((".json", ".jsonc")):
            document = json.loads(jsonc.to_json(text) or "{}")
            if isinstance(document, dict):
                return document
        if path.endswith((".ini", ".cfg", ".coveragerc", ".flake8")):
            ini = configparser.ConfigParser(interpolation=None, strict=False)
            ini.read_string(text)
            return {name: dict(ini[name]) for name in ini.sections()}
    except (ValueError, configparser.Error, RecursionError):
        pass
    return None
