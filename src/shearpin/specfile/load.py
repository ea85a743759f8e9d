"""A spec from a file, from flags, or from both: the flags override the file."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from shearpin.core.errors import UsageError
from shearpin.core.spec import FOR_AUDIT, Budget, Spec
from shearpin.specfile.errors import explain, unknown_key
from shearpin.specfile.positions import Location, key_lines, line_of
from shearpin.system.decoding import read_text

SIZE_LIMIT = 256_000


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


def parse(text: str, path: Path | None) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise UsageError(f"{path}: this is nested too deeply to be a spec") from None
    except ValueError as error:
        problem, _, place = str(error).partition(" (at ")
        lines = text.rstrip().split("\n")
        number = min(int(found[1]) if (found := re.match(r"line (\d+)", place)) else len(lines), len(lines))
        raise UsageError(
            f"{path}:{number}: this is not valid TOML: {problem}{_hint(lines[number - 1])}"
        ) from None


def _hint(line: str) -> str:
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        return "; the line has curly quotes, and TOML needs straight ones"
    if re.search("[\u00a0\u200b\u3000]", line):
        return "; the line has a special space, and TOML needs a plain one"
    if re.search(r'=\s*"[^"]*\\', line):
        return "; put text that has a backslash in 'single quotes'"
    return "; text and durations need quotes" if re.search(r"=\s*[\w./]", line) else ""


def _override(data: dict[str, Any], flags: Flags) -> None:
    tables = {"": data}
    if any(key[0] == "agent" for key in flags):
        data["agent"] = _agents(data.get("agent", {}), flags)
        tables["agent"] = data["agent"][0]
    for (*within, key), flag in flags.items():
        name = "".join(within)
        table = tables[name] if name in tables else data.setdefault(name, {})
        if isinstance(table, dict):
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
        keys = tuple(part for part in problem["loc"] if isinstance(part, str))
        fallback = keys[:1] == ("agent",) and problem["loc"][1:2] not in ((), (0,))
        if not fallback and (flag := flags.get(keys[:2]) or flags.get(keys[:1])):
            said.append(explain(problem, flag.name))
        else:
            line = line_of(lines, problem["loc"])
            place = f"{path}:{line}: " if line else f"{path}: " if path else ""
            said.append(place + explain(problem, ".".join(keys)))
    return "\n".join(said)
