"""Whether a sub-agent's result holds the facts that its caller needs."""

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
"""Bytes of one result."""


class Handoff(Judgement):
    """The result of `shearpin.handoff`, and the JSON of the command."""

    found: dict[str, JsonValue]
    """Each required fact that is there, by the name that it was asked for."""
    missing: list[str]
    """The names of the others, and the dotted paths that break the schema."""


def handoff(
    result: str | bytes | Mapping[str, Any] | Sequence[Any],
    require: str | Sequence[str] = (),
    *,
    schema: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    repo: str | os.PathLike[str] | None = None,
) -> Handoff:
    """Check that `result`, which is text, JSON or parsed JSON of at most 1 MB, holds each fact in `require`.

    A fact is `url`, `commit` or the name of a field. `schema` is a JSON Schema or its file. A commit must exist in
    `repo`, by default the repository around the current folder. Nothing is fetched. A missing fact is a result;
    `UsageError` means that the question was wrong.
    """
    names = _names(require)
    if not names and schema is None:
        raise UsageError(
            "say what the result must hold, as in `--require url --require commit` or `--schema FILE`"
        )
    git = (
        commits.repository(Path(repo) if repo else None)
        if repo or "commit" in map(str.lower, names)
        else None
    )
    read = result_parser.read(_text(result))
    found, findings = {}, []
    for name in names:
        match name.lower():
            case "url":
                fact = facts.find_url(read)
            case "commit":
                fact = commits.find_commit(read, git)
            case _:
                fact = facts.find_field(read, name)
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
        # jsonschema takes as long to import as all the rest.
        from shearpin.subagent.schemas import violations

        for place, why in violations(read, schema if isinstance(schema, Mapping) else Path(schema)):
            findings.append(
                Finding(rule="schema", subject=place, message=f"{place} breaks the schema: {why}")
            )
    missing = list(dict.fromkeys(each.subject or "" for each in findings if each.severity == "error"))
    if missing and read.flaw:
        findings.append(Finding(rule="unreadable", severity="warning", message=read.flaw))
    return Handoff(passed=not missing, findings=findings, found=found, missing=missing)


def _names(require: str | Sequence[str]) -> list[str]:
    names = [
        name.strip()
        for each in ([require] if isinstance(require, str) else require)
        for name in each.split(",")
    ]
    for name in names:
        if not result_parser.name_of(name):
            raise UsageError(f"{name!r} cannot be required; give url, commit or the name of a field")
    return list(dict.fromkeys(names))


def _text(result: object) -> str:
    if not isinstance(result, str | bytes):
        result = json.dumps(dict(result) if isinstance(result, Mapping) else result, default=str)
    data = result.encode(errors="replace") if isinstance(result, str) else result
    if len(data) > SIZE_LIMIT:
        raise UsageError(f"the result is larger than the limit of {SIZE_LIMIT // 1000:,} KB")
    return decode(data)
