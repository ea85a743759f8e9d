"""This module decides whether a sub-agent's result holds the facts that its caller needs."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from shearpin.core.errors import UsageError
from shearpin.core.findings import Finding
from shearpin.core.verdict import Judgement
from shearpin.subagent import commits, facts, result_parser
from shearpin.system.decoding import decode

SIZE_LIMIT = 1_000_000
"""The most bytes allowed in one result."""


class Handoff(Judgement):
    """The result of `shearpin.handoff`, and the JSON of the command."""

    found: dict[str, JsonValue]
    """The value of each required fact that is present, under the name by which it was required."""
    missing: list[str]
    """The names of the required facts that are absent, and the dotted paths that break the schema."""


def handoff(
    result: str | bytes | Mapping[str, Any] | Sequence[Any],
    require: str | Sequence[str] = (),
    *,
    schema: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    repo: str | os.PathLike[str] | None = None,
) -> Handoff:
    """Check that `result`, which is text, JSON or parsed JSON of at most 1 MB, holds each fact in `require`.

    A fact is `url`, `commit` or the name of a field. `schema` is a JSON Schema or its file. A commit must exist in
    `repo`, by default the repository around the current folder. Nothing is fetched. A missing fact is reported;
    `UsageError` means that the arguments were wrong.
    """
    names = _parse_required_names(require)
    if not names and schema is None:
        raise UsageError(
            "say what the result must hold, as in `--require url --require commit` or `--schema FILE`"
        )
    git = None
    if repo:
        git = commits.open_repository(Path(repo))
    elif "commit" in map(str.lower, names):
        git = commits.open_repository(repo=None)
    parsed = result_parser.parse_result(_to_text(result))
    found, findings = {}, []
    for name in names:
        match name.lower():
            case "url":
                fact = facts.find_url(parsed)
            case "commit":
                fact = commits.find_commit(parsed, git)
            case _:
                fact = facts.find_field(parsed, name)
        if isinstance(fact, facts.MissingFact):
            findings.append(
                Finding(rule="missing-fact", subject=name, message=f"{name} is missing: {fact.why}")
            )
            continue
        found[name] = fact.value
        if fact.caveat:
            findings.append(
                Finding(rule="unverified", severity="warning", subject=name, message=f"{name}: {fact.caveat}")
            )
    if schema is not None:
        # This is imported here because jsonschema takes as long to load as everything else together.
        from shearpin.subagent.schemas import find_violations

        if not isinstance(schema, Mapping):
            schema = Path(schema)
        for path, why in find_violations(parsed, schema):
            findings.append(Finding(rule="schema", subject=path, message=f"{path} breaks the schema: {why}"))
    missing = list(
        dict.fromkeys(finding.subject or "" for finding in findings if finding.severity == "error")
    )
    if missing and parsed.flaw:
        # The result is empty or its JSON is broken, which may be why the facts seem to be missing.
        findings.append(Finding(rule="unreadable", severity="warning", message=parsed.flaw))
    return Handoff(passed=not missing, findings=findings, found=found, missing=missing)


def _parse_required_names(require: str | Sequence[str]) -> list[str]:
    if isinstance(require, str):
        require = [require]
    names = [name.strip() for group in require for name in group.split(",")]
    for name in names:
        if not result_parser.split_name(name):
            raise UsageError(f"{name!r} cannot be required; give url, commit or the name of a field")
    return list(dict.fromkeys(names))


def _to_text(result: object) -> str:
    if isinstance(result, Mapping):
        result = dict(result)
    if not isinstance(result, str | bytes):
        result = json.dumps(result, default=str)
    data = result.encode(errors="replace") if isinstance(result, str) else result
    if len(data) > SIZE_LIMIT:
        raise UsageError(f"the result is larger than the limit of {SIZE_LIMIT // 1000:,} KB")
    return decode(data)
