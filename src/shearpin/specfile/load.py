"""This module loads a spec from a file, from flags, or from both. The flags override the file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from shearpin.core.errors import UsageError
from shearpin.core.spec import Budget, Spec
from shearpin.specfile.errors import NO_CHECK, describe_unknown_key, explain_error, explain_in_file, get_keys
from shearpin.specfile.positions import Location, find_key_lines
from shearpin.specfile.syntax import parse_toml
from shearpin.system.decoding import read_text

SIZE_LIMIT = 256_000
_MAX_PROBLEMS_SHOWN = 5
UNSET = object()
"""The value of a flag that removes its key, so that the default applies."""


class Flag(NamedTuple):
    name: str
    value: object


Flags = Mapping[tuple[str, ...], Flag]
"""The flags, by the spec key that each overrides."""


def load(path: Path | None, flags: Flags, *, for_audit: bool = False) -> Spec:
    """Load a spec, or raise `UsageError`. `for_audit` lets a spec with no check through, so that the audit can refuse it."""
    text = read_text(path, SIZE_LIMIT) if path else ""
    data = parse_toml(text, path)
    # `source` is a field of `Spec` that is set below, so a file may not have that key.
    if "source" in data:
        raise UsageError(f"{path}:{find_key_lines(text)[('source',)]}: {describe_unknown_key(('source',))}")
    _apply_flags(data, flags)
    data["source"] = None
    if path:
        data["source"] = str(path.resolve())
    try:
        spec = Spec.model_validate(data)
    except ValidationError as error:
        raise UsageError(_describe_errors(error, path, find_key_lines(text), flags)) from None
    if spec.lacks_check and not for_audit:
        raise UsageError(f"{path}: {NO_CHECK}" if path else NO_CHECK)
    return spec


def override_budget(budget: Budget, flags: Flags) -> Budget:
    """Return the budget with the new totals that the flags of `resume` give."""
    data = {"budget": budget.model_dump()}
    _apply_flags(data, flags)
    try:
        return Budget.model_validate(data["budget"])
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(explain_error(first, flags[("budget", str(first["loc"][0]))].name)) from None


def override_spec(spec: Spec, flags: Flags) -> Spec:
    """Return the spec with the values that the flags give."""
    data = spec.model_dump(exclude_defaults=True)
    _apply_flags(data, flags)
    try:
        return Spec.model_validate(data)
    except ValidationError as error:
        raise UsageError(_describe_errors(error, None, {}, flags)) from None


def _apply_flags(data: dict[str, Any], flags: Flags) -> None:
    """Write each flag's value into the parsed file. A flag's key is like `("goal",)` or `("budget",
    "max_turns")`.
    """
    # The top level has the empty name. The agent's flags go to the first agent of the list.
    tables = {"": data}
    if any(key[0] == "agent" for key in flags):
        data["agent"] = _select_agents(data.get("agent", {}), flags)
        tables["agent"] = data["agent"][0]
    for (*parents, key), flag in flags.items():
        name = "".join(parents)
        table = tables[name] if name in tables else data.setdefault(name, {})
        if isinstance(table, dict) and flag.value is UNSET:
            table.pop(key, None)
        elif isinstance(table, dict):
            table[key] = flag.value


def _select_agents(value: object, flags: Flags) -> list[Any]:
    """Return the tables of the agents to use. The caller writes the agent's flags into the first table.

    `value` is the file's `agent`. A flag that gives a command, or an ACP agent, discards all of the
    file's agents. A flag that names a preset keeps only the file's table for that preset. Other flags
    keep them all.
    """
    if ("agent", "command") in flags or ("agent", "acp") in flags:
        return [{}]
    entries = value if isinstance(value, list) else [value]
    agents: list[Any] = [{"use": entry} if isinstance(entry, str) else entry for entry in entries]
    if use := flags.get(("agent", "use")):
        # One agent's model and arguments mean nothing to another, so keep only the named agent's table.
        presets = (
            agent for agent in agents if isinstance(agent, dict) and not {"command", "acp"} & set(agent)
        )
        agents = [agent for agent in presets if agent.get("use", use.value) == use.value][:1]
    return agents or [{}]


def _describe_errors(
    error: ValidationError, path: Path | None, lines: dict[Location, int], flags: Flags
) -> str:
    problems = error.errors()
    # Hide the errors about missing values if there are other errors, because a misspelt key also shows as a
    # missing key, and a bad check as an empty list of checks.
    problems = [
        problem for problem in problems if problem["type"] not in ("missing", "too_short")
    ] or problems[:1]
    messages = []
    for problem in problems[:_MAX_PROBLEMS_SHOWN]:
        keys = get_keys(problem)
        # Blame a flag if one gave the bad value. Flags set only agent 0, so a later agent comes from the file.
        location = problem["loc"]
        is_about_fallback_agent = keys[:1] == ("agent",) and len(location) > 1 and location[1] != 0
        if not is_about_fallback_agent and (flag := flags.get(keys[:2]) or flags.get(keys[:1])):
            # `--count` reaches the spec inside the value of `--done`.
            messages.append(explain_error(problem, "--count" if keys == ("done", "count") else flag.name))
        else:
            messages.append(explain_in_file(problem, path, lines))
    return "\n".join(messages)
