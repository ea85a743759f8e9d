"""A spec from a file, from flags, or from both: the flags override the file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from shearpin.core.errors import UsageError
from shearpin.core.spec import FOR_AUDIT, Budget, Spec
from shearpin.specfile.errors import explain, explain_in_file, keys_of, unknown_key
from shearpin.specfile.positions import Location, key_lines
from shearpin.specfile.syntax import parse
from shearpin.system.decoding import read_text

SIZE_LIMIT = 256_000
UNSET = object()
"""The value of a flag that removes its key, so that the default applies."""


class Flag(NamedTuple):
    name: str
    value: object


Flags = Mapping[tuple[str, ...], Flag]
"""By the key that each overrides."""


def load(path: Path | None, flags: Flags, *, for_audit: bool = False) -> Spec:
    """`for_audit` lets a spec with no check through, to be refused under the audit's rules."""
    text = read_text(path, SIZE_LIMIT) if path else ""
    data = parse(text, path)
    if "source" in data:
        raise UsageError(f"{path}:{key_lines(text)[('source',)]}: {unknown_key(('source',))}")
    _override(data, flags)
    try:
        return Spec.model_validate(
            data | {"source": str(path.resolve()) if path else None}, context=FOR_AUDIT if for_audit else None
        )
    except ValidationError as error:
        raise UsageError(_describe(error, path, key_lines(text), flags)) from None


def with_budget(budget: Budget, flags: Flags) -> Budget:
    """The budget with new totals, for a resume."""
    data = {"budget": budget.model_dump()}
    _override(data, flags)
    try:
        return Budget.model_validate(data["budget"])
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(explain(first, flags[("budget", str(first["loc"][0]))].name)) from None


def _override(data: dict[str, Any], flags: Flags) -> None:
    tables = {"": data}
    if any(key[0] == "agent" for key in flags):
        data["agent"] = _agents(data.get("agent", {}), flags)
        tables["agent"] = data["agent"][0]
    for (*within, key), flag in flags.items():
        name = "".join(within)
        table = tables[name] if name in tables else data.setdefault(name, {})
        if isinstance(table, dict) and flag.value is UNSET:
            table.pop(key, None)
        elif isinstance(table, dict):
            table[key] = flag.value


def _agents(written: object, flags: Flags) -> list[Any]:
    """Those of the file that the flags leave. The flags then go to the first."""
    agents: list[Any] = [
        {"use": a} if isinstance(a, str) else a for a in (written if isinstance(written, list) else [written])
    ]
    if ("agent", "command") in flags or ("agent", "acp") in flags:
        return [{}]
    if named := flags.get(("agent", "use")):
        # One agent's model and arguments mean nothing to another.
        tables = (a for a in agents if isinstance(a, dict) and not {"command", "acp"} & set(a))
        agents = [table for table in tables if table.get("use", named.value) == named.value][:1]
    return agents or [{}]


def _describe(error: ValidationError, path: Path | None, lines: dict[Location, int], flags: Flags) -> str:
    problems = error.errors()
    # A misspelt key also shows as a missing one, and a bad check as an empty list of them.
    problems = [p for p in problems if p["type"] not in ("missing", "too_short")] or problems[:1]
    said = []
    for problem in problems[:5]:
        keys = keys_of(problem)
        fallback = keys[:1] == ("agent",) and problem["loc"][1:2] not in ((), (0,))
        if not fallback and (flag := flags.get(keys[:2]) or flags.get(keys[:1])):
            said.append(explain(problem, flag.name))
        else:
            said.append(explain_in_file(problem, path, lines))
    return "\n".join(said)
