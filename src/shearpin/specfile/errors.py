"""What is wrong with a spec, in the words of someone who wrote it rather than of the validator."""

import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from shearpin.core.spec import Spec
from shearpin.core.text import one_line
from shearpin.specfile.positions import Location, line_of

_MISSING = {
    "goal": 'there is no goal; say what you want done, as in `goal = "Fix the failing tests"`',
    "done": 'there is no check; name a command that succeeds when the goal is met, as in --done "pytest -q"',
}
_KINDS = {
    "string_type": "text in quotes",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "tuple_type": "text in quotes, or a list of such",
    "model_type": "a table",
    "dict_type": "a table",
}


def explain(error: ErrorDetails, name: str, root: type[BaseModel] = Spec) -> str:
    """One sentence. `name` is what the user calls the value: its key, or the flag that gave it."""
    kind, location = error["type"], error["loc"]
    if kind == "extra_forbidden":
        return unknown_key(location, root)
    if kind in ("missing", "too_short"):
        return _MISSING.get(name, f"{name} is missing")
    if kind in _KINDS:
        return f"{name} must be {_KINDS[kind]}, not {one_line(repr(error['input']), 60)}"
    return (
        f"{name}: {one_line(error['msg'].removeprefix('Value error, ').replace('Input should', 'must'), 300)}"
    )


def explain_in_file(
    error: ErrorDetails, path: Path | None, lines: dict[Location, int], root: type[BaseModel] = Spec
) -> str:
    line = line_of(lines, error["loc"])
    place = f"{path}:{line}: " if line else f"{path}: " if path else ""
    return place + explain(error, ".".join(keys_of(error)), root)


def keys_of(error: ErrorDetails) -> tuple[str, ...]:
    """The way to the value, without places in lists, or the mark that pydantic puts after a bad key."""
    return tuple(part for part in error["loc"] if isinstance(part, str) and part != "[key]")


def unknown_key(location: Location, root: type[BaseModel] = Spec) -> str:
    *tables, key = (part for part in location if isinstance(part, str))
    here, keys = ".".join(tables), dict(_keys(root))
    said = f"unknown key `{one_line(key, 60)}`" + (f" in {_heading(here)}" if here else "")
    spelt = key.lower().replace("-", "_")
    for table in (here, *keys):
        if spelt in keys[table] and table != here:
            return f"{said}; it belongs " + (f"under {_heading(table)}" if table else "above the first table")
        if spelt in keys[table]:
            break
    for table in (here, *keys):
        if nearest := difflib.get_close_matches(spelt, keys[table], n=1):
            where = (
                "" if table == here else f" under {_heading(table)}" if table else " above the first table"
            )
            return f"{said}; did you mean `{nearest[0]}`{where}?"
    return f"{said}; the keys there are {', '.join(keys[here])}"


def _keys(model: type[BaseModel], table: str = "") -> Iterator[tuple[str, list[str]]]:
    """The keys of a table, and of each table within it."""
    yield table, [name for name in model.model_fields if name != "source"]
    for name, field in model.model_fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from _keys(kind, f"{table}.{name}" if table else name)


def _heading(table: str) -> str:
    return f"[[{table}]]" if table in ("done", "keep") else f"[{table}]"
