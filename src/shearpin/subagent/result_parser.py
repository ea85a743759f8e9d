"""This module parses a result as sub-agents write it: JSON, prose with `Name: value` lines, or prose around JSON."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import JsonValue

from shearpin.core.errors import UsageError
from shearpin.core.text import strip_controls

Name = tuple[str, ...]
"""The words of a field's path: `pullRequest.url` and `Pull request URL` are both ("pull", "request", "url")."""

_MAX_DEPTH = 100
# Each failed attempt to parse JSON may read the whole text, so the attempts are limited.
_MAX_FAILURES = 200
# This matches up to a `{` or `[` that may start JSON: at the start of the text or of a line, after a code fence,
# or after a label such as `Result: `.
_JSON_START = re.compile(r'(?:\A\s*|^ *```\w*\s+|^(?:[^\s"{\[][^\n"{\[]{0,200}: +)?)(?=[{\[])', re.MULTILINE)
# This captures the name and the value in a line such as `Name: value`, `- **Name:** value` or `1. name = value`.
_FIELD = re.compile(
    r"(?:[-*+•>#]+ +|\d+[.)] +)?[^\w|{\"]{0,6}(\w[\w .-]{0,60}?)[*`]{0,2} ?(?::(?!//)|=)(?:\*\*)?(.*)"
)
# This captures the same from a table's row, `| Name | value |`.
_ROW = re.compile(r"\|([^|]+)\|([^|]*)\|")
# This matches a line that can be the value of the label above it: a list item, a URL or a commit hash.
_VALUE_LINE = re.compile(r"[-*•] |https?://|`?[0-9a-f]{7,}`?$")
# This matches a value in backticks or in bold. The second group is the value itself.
_MARKED_UP_VALUE = re.compile(r"^(`|\*\*)([^`*]+)\1$")


@dataclass(frozen=True)
class ResultField:
    name: Name
    value: JsonValue


@dataclass(frozen=True)
class SubagentResult:
    documents: list[JsonValue]
    """The JSON values that were found in the result."""
    fields: list[ResultField]
    """The fields at every depth of the documents, and those in the lines of the prose."""
    text: str
    """The prose, followed by the values in the documents."""
    flaw: str | None
    """A reason why facts may seem to be missing: the result is empty, or its JSON is broken."""

    def find_values(self, name: str) -> list[JsonValue]:
        wanted = split_name(name)
        return [field.value for field in self.fields if field.name == wanted]


def parse_result(text: str) -> SubagentResult:
    documents, prose, flaw = _split_json_from_prose(strip_controls(text))
    fields = [field for document in documents for field in _walk(document, name=(), depth=0)] + list(
        _parse_prose_fields(prose)
    )
    return SubagentResult(documents, fields, "\n".join([prose, *map(flatten_to_text, documents)]), flaw)


def split_name(label: str) -> Name:
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold()))


def flatten_to_text(value: JsonValue) -> str:
    """Return all the values inside a JSON value, one on each line."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(map(flatten_to_text, value))
    if isinstance(value, str):
        return value
    return json.dumps(value)


def _split_json_from_prose(text: str) -> tuple[list[JsonValue], str, str | None]:
    """Return the JSON documents in a text, the prose around them, and the text's flaw if it has one."""
    documents, prose = [], []
    parsed_until = resume_at = failures = 0
    flaw = None
    if not text.strip():
        flaw = "the result is empty"
    for start in (match.end() for match in _JSON_START.finditer(text)):
        if start < max(parsed_until, resume_at) or failures == _MAX_FAILURES:
            continue
        try:
            document, end = json.JSONDecoder(parse_constant=str, parse_float=_parse_number).raw_decode(
                text, start
            )
        except RecursionError:
            raise _make_depth_error() from None
        except ValueError as error:
            # Resume after the error, so that a valid part of broken JSON does not pass for the whole.
            failures, resume_at = failures + 1, getattr(error, "pos", start)
            if text[start] == "{":
                flaw = f"broken JSON was read as text: {error}"
            continue
        # Accept a list only if it fills whole lines. Within prose, `[1]` is a footnote and `Files: []` is an
        # ordinary `Name: value` line.
        whole_lines = text[start - 1 : start] in ("", "\n") and text[end : end + 1] in ("", "\n")
        if isinstance(document, dict) or whole_lines or text[start:end] == text.strip():
            documents.append(document)
            prose.append(text[parsed_until:start])
            parsed_until = end
    return documents, "\n".join([*prose, text[parsed_until:]]), flaw


def _parse_number(text: str) -> float | str:
    """Return the number, or its text if it overflows. Facts are printed as JSON, which has no infinity."""
    if math.isfinite(float(text)):
        return float(text)
    return text


def _walk(value: JsonValue, name: Name, depth: int) -> Iterator[ResultField]:
    if depth > _MAX_DEPTH:
        raise _make_depth_error()
    yield ResultField(name, value)
    if isinstance(value, list):
        value = {str(index): item for index, item in enumerate(value)}
    if isinstance(value, dict):
        for key, inner in value.items():
            # A key with no letters or digits adds an empty word, so that its field does not take the parent's name.
            yield from _walk(inner, name + (split_name(key[:200]) or ("",)), depth + 1)


def _make_depth_error() -> UsageError:
    return UsageError(f"the result's JSON is nested more than {_MAX_DEPTH} deep")


def _parse_prose_fields(prose: str) -> Iterator[ResultField]:
    lines = [line.strip() for line in prose.split("\n")]
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if match := _ROW.fullmatch(line) or _FIELD.fullmatch(line):
            value = match[2].strip()
            # A label with no value may have its value on the next line, such as the first item of a list.
            if not value and _VALUE_LINE.match(following) and not _FIELD.match(following):
                value = following.lstrip("-*• ")
            yield ResultField(split_name(match[1]), _MARKED_UP_VALUE.sub(r"\2", value))
