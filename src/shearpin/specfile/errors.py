"""This module turns pydantic's errors into messages for the person who wrote the spec."""

import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from shearpin.core.spec import Spec
from shearpin.core.text import one_line
from shearpin.specfile.positions import Location, find_line

NO_CHECK = 'there is no check; name a command that succeeds when the goal is met, as in --done "pytest -q"'
_MISSING_MESSAGES = {
    "measure.run": 'there is no benchmark; name its command with `run` under [measure], or with --measure "COMMAND"',
    "goal": 'there is no goal; say what you want done, as in `goal = "Fix the failing tests"`',
}
_EXPECTED_TYPES = {
    "string_type": "text in quotes",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "tuple_type": "text in quotes, or a list of such",
    "model_type": "a table",
    "dict_type": "a table",
}


def explain_error(error: ErrorDetails, name: str, root: type[BaseModel] = Spec) -> str:
    """Return one sentence about an error. `name` is what the user calls the value: its key, or the flag that gave it."""
    kind, location = error["type"], error["loc"]
    if kind == "extra_forbidden":
        return describe_unknown_key(location, root)
    if kind in ("missing", "too_short"):
        return _MISSING_MESSAGES.get(name, f"{name} is missing")
    if kind in _EXPECTED_TYPES:
        return f"{name} must be {_EXPECTED_TYPES[kind]}, not {one_line(repr(error['input']), 60)}"
    return (
        f"{name}: {one_line(error['msg'].removeprefix('Value error, ').replace('Input should', 'must'), 300)}"
    )


def explain_in_file(
    error: ErrorDetails, path: Path | None, lines: dict[Location, int], root: type[BaseModel] = Spec
) -> str:
    message = explain_error(error, ".".join(get_keys(error)), root)
    if line := find_line(lines, error["loc"]):
        return f"{path}:{line}: {message}"
    if path:
        return f"{path}: {message}"
    return message


def get_keys(error: ErrorDetails) -> tuple[str, ...]:
    """Return the keys that lead to the bad value, without list indexes or pydantic's `[key]` marker for a bad key."""
    return tuple(part for part in error["loc"] if isinstance(part, str) and part != "[key]")


def describe_unknown_key(location: Location, root: type[BaseModel] = Spec) -> str:
    """Say that a key is unknown, and suggest its proper table or spelling."""
    *tables, key = (part for part in location if isinstance(part, str))
    current_table, keys = ".".join(tables), dict(_list_keys(root))
    problem = f"unknown key `{one_line(key, 60)}`"
    if current_table:
        problem += f" in {_format_heading(current_table)}"
    normalized = key.lower().replace("-", "_")
    if normalized not in keys[current_table]:
        for table in keys:
            if normalized in keys[table]:
                return f"{problem}; it belongs {_describe_location(table)}"
    for table in (current_table, *keys):
        if nearest := difflib.get_close_matches(normalized, keys[table], n=1):
            if table == current_table:
                return f"{problem}; did you mean `{nearest[0]}`?"
            return f"{problem}; did you mean `{nearest[0]}` {_describe_location(table)}?"
    return f"{problem}; the keys there are {', '.join(keys[current_table])}"


def _describe_location(table: str) -> str:
    if table:
        return f"under {_format_heading(table)}"
    return "above the first table"


def _list_keys(model: type[BaseModel], table: str = "") -> Iterator[tuple[str, list[str]]]:
    """Yield a table's name and keys, and then the same for each table within it.

    The top level has an empty name. `source` is left out, because it is not a key of the file.
    """
    yield table, [name for name in model.model_fields if name != "source"]
    for name, field in model.model_fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from _list_keys(kind, f"{table}.{name}".removeprefix("."))


def _format_heading(table: str) -> str:
    is_array_of_tables = table in ("done", "keep")
    if is_array_of_tables:
        return f"[[{table}]]"
    return f"[{table}]"
