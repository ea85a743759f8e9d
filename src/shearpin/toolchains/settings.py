"""Finding the files that a tool loads as settings, and reading one tool's part of a shared file."""

import configparser
import json
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from shearpin.core import jsonc, toml
from shearpin.toolchains.registry import TOOLS_BY_NAME, tool_names

Keys = tuple[str, ...]
"""The way to a table in a file. Empty for the whole file."""

FOLLOWED_TOOLS = tool_names(lambda tool: tool.settings or tool.runs_as_module)
"""The tools that load some file of the project, so that the judge must know when a check runs them."""


def parts(path: str, tools: Iterable[str]) -> Iterator[Keys]:
    """The parts of this file that the tools would load as settings, or run in their own place."""
    for tool in filter(None, map(TOOLS_BY_NAME.get, tools)):
        shadowing = rf"(^|^src/)(_?{tool.name}(\.py$|/)|(site|user)customize\.py$)"
        if tool.runs_as_module and re.search(shadowing, path):
            yield ()
        for place in tool.settings:
            name, _, keys = place.partition(":")
            if fnmatchcase("/".join(path.split("/")[-1 - name.count("/") :]), name):
                yield tuple(keys.split("/")) if keys else ()


def part(path: str, text: str, keys: Keys) -> object:
    """The settings under `keys`, in a form that is equal when only layout or comments differ."""
    found: Any = parsed(path, text)
    if found is None:
        return text
    for key in keys:
        table = found if isinstance(found, dict) else {}
        found = (
            {k: v for k, v in table.items() if fnmatchcase(k, key)} or None if "*" in key else table.get(key)
        )
    return found


def spliced(path: str, text: str, donor: str, wanted: list[Keys]) -> str | None:
    """`text` with these parts as they are in `donor`. None where only the whole file can be taken."""
    tables, others = parsed(path, text), parsed(path, donor)
    if not tables or others is None or not all(wanted) or not path.endswith((".toml", ".json")):
        return None
    for *way, last in wanted:
        table, other = tables, others
        for key in way:
            table, other = table.setdefault(key, {}), other.get(key, {})
            if not isinstance(table, dict) or not isinstance(other, dict):
                return None
        for key in [key for key in table if fnmatchcase(key, last)]:
            del table[key]
        table.update({key: value for key, value in other.items() if fnmatchcase(key, last)})
    if path.endswith(".json"):
        return json.dumps(tables, indent=2)
    import tomlkit

    return tomlkit.dumps(_without_empty(tables))


def _without_empty(table: dict[str, Any]) -> dict[str, Any]:
    """An empty `[lib]` that only the splice made would mean something to cargo."""
    return {key: value for key, value in table.items() if value != {} or key == "workspace"}


def parsed(path: str, text: str) -> dict[str, Any] | None:
    """The file as tables, or None when it is code or cannot be read."""
    try:
        if path.endswith(".toml"):
            return toml.loads(text)
        if path.endswith((".json", ".jsonc")):
            found = json.loads(jsonc.to_json(text) or "{}")
            return found if isinstance(found, dict) else None
        if path.endswith((".ini", ".cfg", ".coveragerc", ".flake8")):
            ini = configparser.ConfigParser(interpolation=None, strict=False)
            ini.read_string(text)
            return {name: dict(ini[name]) for name in ini.sections()}
    except (ValueError, configparser.Error, RecursionError):
        pass
    return None
