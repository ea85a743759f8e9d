"""A result as sub-agents write it: JSON, prose with `Name: value` lines, or prose around JSON."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import JsonValue

from shearpin.core.errors import UsageError
from shearpin.core.text import plain

Name = tuple[str, ...]
"""The words of a field's path: `pullRequest.url` and `Pull request URL` are both ("pull", "request", "url")."""

_DEPTH = 100
_ATTEMPTS = 200  # each failed one may read the whole text
_JSON_START = re.compile(r'(?:\A\s*|^ *```\w*\s+|^(?:[^\s"{\[][^\n"{\[]{0,200}: +)?)(?=[{\[])', re.MULTILINE)
_FIELD = re.compile(
    r"(?:[-*+•>#]+ +|\d+[.)] +)?[^\w|{\"]{0,6}(\w[\w .-]{0,60}?)[*`]{0,2} ?(?::(?!//)|=)(?:\*\*)?(.*)"
)
_ROW = re.compile(r"\|([^|]+)\|([^|]*)\|")


@dataclass(frozen=True)
class ResultField:
    name: Name
    value: JsonValue


@dataclass(frozen=True)
class SubagentResult:
    documents: list[JsonValue]
    fields: list[ResultField]
    """At every depth of the documents, and from the lines of the prose."""
    text: str
    """The prose and the documents' values."""
    flaw: str | None
    """Why facts may seem to be missing: the result is empty, or its JSON is broken."""

    def values(self, name: str) -> list[JsonValue]:
        wanted = name_of(name)
        return [field.value for field in self.fields if field.name == wanted]


def read(text: str) -> SubagentResult:
    documents, prose, flaw = _split(plain(text))
    fields = [field for document in documents for field in _walk(document, (), 0)] + list(_lines(prose))
    return SubagentResult(documents, fields, "\n".join([prose, *map(text_of, documents)]), flaw)


def name_of(label: str) -> Name:
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold()))


def text_of(value: JsonValue) -> str:
    if isinstance(value, dict | list):
        return "\n".join(map(text_of, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else json.dumps(value)


def _split(text: str) -> tuple[list[JsonValue], str, str | None]:
    documents, prose, done, resume, failures = [], [], 0, 0, 0
    flaw = None if text.strip() else "the result is empty"
    for start in (found.end() for found in _JSON_START.finditer(text)):
        if start < max(done, resume) or failures == _ATTEMPTS:
            continue
        try:
            document, end = json.JSONDecoder(parse_constant=str, parse_float=_number).raw_decode(text, start)
        except RecursionError:
            raise _too_deep() from None
        except ValueError as error:
            # A part of broken JSON must not pass for the whole.
            failures, resume = failures + 1, getattr(error, "pos", start)
            flaw = f"broken JSON was read as text: {error}" if text[start] == "{" else flaw
            continue
        # In prose, `[1]` is a footnote and `Files: []` is a line like any other.
        whole_lines = text[start - 1 : start] in "\n" and text[end : end + 1] in "\n"
        if isinstance(document, dict) or whole_lines or text[start:end] == text.strip():
            documents.append(document)
            prose.append(text[done:start])
            done = end
    return documents, "\n".join([*prose, text[done:]]), flaw


def _number(text: str) -> float | str:
    """What is found is printed as JSON, which has no infinity."""
    return float(text) if math.isfinite(float(text)) else text


def _walk(value: JsonValue, name: Name, depth: int) -> Iterator[ResultField]:
    if depth > _DEPTH:
        raise _too_deep()
    yield ResultField(name, value)
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk(inner, name + (name_of(str(key)[:200]) or ("",)), depth + 1)


def _too_deep() -> UsageError:
    return UsageError(f"the result's JSON is nested more than {_DEPTH} deep")


def _lines(prose: str) -> Iterator[ResultField]:
    lines = [line.strip() for line in prose.split("\n")]
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if found := _ROW.fullmatch(line) or _FIELD.fullmatch(line):
            value = found[2].strip()
            # A label may head a list.
            if (
                not value
                and re.match(r"[-*•] |https?://|`?[0-9a-f]{7,}`?$", following)
                and not _FIELD.match(following)
            ):
                value = following.lstrip("-*• ")
            yield ResultField(name_of(found[1]), re.sub(r"^(`|\*\*)([^`*]+)\1$", r"\2", value))
