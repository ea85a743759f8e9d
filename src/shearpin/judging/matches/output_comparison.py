"""This module compares a command's output with a reference in JSON, CSV or text, in the forms in which people save them."""

import csv
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from itertools import zip_longest
from pathlib import Path
from typing import Any

from shearpin.core.errors import UsageError
from shearpin.core.findings import Finding
from shearpin.core.garbage_collection import pause_collector
from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line, strip_controls
from shearpin.core.verdict import ToolResult
from shearpin.judging.matches import table_differences, tables
from shearpin.judging.matches.difference import (
    QUOTED_LINE_LENGTH,
    QUOTED_VALUE_LENGTH,
    Difference,
    UnclearReference,
    describe_unequal_texts,
)
from shearpin.system.decoding import decode, read_text

SIZE_LIMIT = 8_000_000
"""The reference and the output may each have at most this many bytes."""
_MAX_FINDINGS = 500
_NUMBER = compile_lazily(r"(?<![\w.])([-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,3})?)(?![\w]|\.\d)")
"""Matches a number such as `-1.5e3`, but not digits inside a word or a version such as `1.2.3`."""
_ABSENT = object()
"""Marks a key or a list item that only the other side has. None cannot do that, because it is JSON's `null`."""
_PARSE_ERRORS = (ValueError, ArithmeticError, csv.Error, RecursionError)


@pause_collector()
def load_reference(path: Path) -> Any:
    """Read and parse a reference file. Raise `UsageError` if it is empty or cannot be read."""
    text = strip_controls(read_text(path, SIZE_LIMIT))
    empty_error = UsageError(f"matches: {path} is empty, so a command that prints nothing would pass")
    if not text.strip():
        raise empty_error
    if path.suffix.lower() in (".json", *tables.SUFFIXES) and text.lstrip().startswith("```"):
        raise UsageError(
            f"matches: {path} begins with a Markdown fence; delete that line and the closing fence"
        )
    try:
        parsed = _parse(text, path.suffix.lower())
    except _PARSE_ERRORS as error:
        raise UsageError(
            f"matches: {path} is not valid {path.suffix[1:].upper()}: {_explain_parse_error(error)}"
        ) from None
    if isinstance(parsed, tables.DataTable) and not parsed.rows:
        raise empty_error
    return parsed


@pause_collector()
def compare_output(printed: bytes, path: Path, tolerance: float) -> ToolResult:
    """Return a result whose count is the number of values that differ. Raise `UsageError` if the reference is at fault."""
    expected = load_reference(path)
    count, findings = 0, list[Finding]()
    try:
        for location, message, value_count in _find_differences(
            expected, printed, path.suffix.lower(), Decimal(str(tolerance))
        ):
            count += value_count
            if len(findings) < _MAX_FINDINGS:
                findings.append(Finding(rule="mismatch", subject=location, message=message))
    except UnclearReference as error:
        raise UsageError(
            f"matches: {path.name} cannot be compared, because {error}. "
            "Save its dates as YYYY-MM-DD, and start a new run"
        ) from None
    except _PARSE_ERRORS as error:
        problem = Finding(
            rule="broken-build",
            message=f"the output cannot be compared with {path.name}: {_explain_parse_error(error)}",
        )
        return ToolResult(tool="matches", broken=(problem,))
    return ToolResult(tool="matches", count=count, failures=tuple(findings))


def read_numbers(path: Path) -> set[float]:
    return find_numbers(read_text(path, SIZE_LIMIT))


def find_numbers(text: str) -> set[float]:
    return {abs(float(number)) for number in _NUMBER.findall(text)}


def _explain_parse_error(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    if isinstance(error, json.JSONDecodeError):
        context = error.doc[max(error.pos - 100, 0) : error.pos + 100]
        if error.doc.startswith(("//", "/*", "#"), error.pos) or re.search(r",\s*[]}]", context):
            return f"{error}; JSON has no comments, and no comma before a closing bracket"
    if isinstance(error, ArithmeticError):
        # Use a fixed text, because the errors of `decimal` have no readable message.
        return "a number in it is out of range"
    return str(error)


def _parse(text: str, suffix: str) -> Any:
    text = unicodedata.normalize("NFC", text)
    if suffix == ".json":
        return json.loads(text, parse_float=Decimal, parse_constant=str, object_pairs_hook=_build_object)
    if suffix in tables.SUFFIXES:
        return tables.parse(text)
    return [" ".join(line.split()) for line in text.strip().split("\n") if line.strip()]


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse a repeated key. By default `json` keeps the last value, which would hide a record that is printed twice."""
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"one object has the key {key[:QUOTED_VALUE_LENGTH]!r} more than once")
    return members


def _find_differences(expected: Any, printed: bytes, suffix: str, tolerance: Decimal) -> Iterator[Difference]:
    if len(printed) > SIZE_LIMIT:
        raise ValueError(f"it is larger than the limit of {SIZE_LIMIT // 10**6} MB")
    actual = _parse(strip_controls(decode(printed)), suffix)
    if suffix == ".json":
        return _compare_json(expected, actual, tolerance)
    if suffix in tables.SUFFIXES:
        return table_differences.compare_tables(expected, actual, tolerance)
    return _compare_lines(expected, actual, tolerance)


def _compare_json(expected: Any, actual: Any, tolerance: Decimal) -> Iterator[Difference]:
    """Yield the differences in the reference's order.

    A stack is used because nested generators slow down with depth.
    """
    # A location is written as in JSONPath, where `$` is the root.
    pending = [iter([("$", expected, actual)])]
    while pending:
        pair = next(pending[-1], None)
        if pair is None:
            pending.pop()
            continue
        location, expected_item, actual_item = pair
        if isinstance(expected_item, dict | list) and type(expected_item) is type(actual_item):
            pending.append(_pair_members(location, expected_item, actual_item))
        elif not _is_same_value(expected_item, actual_item, tolerance):
            yield Difference(
                location,
                f"expected {_format_value(expected_item)}, got {_format_value(actual_item)}",
                _count_values(expected_item),
            )


def _pair_members(location: str, expected: Any, actual: Any) -> Iterator[tuple[str, Any, Any]]:
    # Truncate the location in deeply nested data, so that it does not grow with every level.
    if len(location) > 300:
        location = "…" + location[-200:]
    if isinstance(expected, dict):
        for key in {**expected, **actual}:
            yield f"{location}.{key}", expected.get(key, _ABSENT), actual.get(key, _ABSENT)
    else:
        for index, (expected_item, actual_item) in enumerate(
            zip_longest(expected, actual, fillvalue=_ABSENT)
        ):
            yield f"{location}[{index}]", expected_item, actual_item


def _is_same_value(expected: Any, actual: Any, tolerance: Decimal) -> bool:
    if type(expected) in (int, Decimal) and type(actual) in (int, Decimal):
        return bool(abs(expected - actual) <= tolerance)
    return type(expected) is type(actual) and expected == actual


def _format_value(value: Any) -> str:
    if value is _ABSENT:
        return "nothing"
    if type(value) in (int, Decimal):
        return str(value)[:QUOTED_VALUE_LENGTH]
    return one_line(json.dumps(value, default=float, ensure_ascii=False), QUOTED_VALUE_LENGTH)


def _count_values(value: Any) -> int:
    """Count the values in a JSON value, at any depth. An empty list or object counts as one."""
    count, pending = 0, [value]
    while pending:
        value = pending.pop()
        if value and isinstance(value, dict):
            pending += value.values()
        elif value and isinstance(value, list):
            pending += value
        else:
            count += 1
    return count


def _compare_lines(expected: list[str], actual: list[str], tolerance: Decimal) -> Iterator[Difference]:
    for number, (expected_line, actual_line) in enumerate(zip_longest(expected, actual), 1):
        if actual_line is None:
            yield Difference(f"line {number}", f"is missing: expected {expected_line[:QUOTED_LINE_LENGTH]!r}")
        elif expected_line is None:
            yield Difference(f"line {number}", f"is one too many: got {actual_line[:QUOTED_LINE_LENGTH]!r}")
        elif expected_line != actual_line and not _is_same_within_tolerance(
            expected_line, actual_line, tolerance
        ):
            yield Difference(f"line {number}", describe_unequal_texts(expected_line, actual_line))


def _is_same_within_tolerance(expected: str, actual: str, tolerance: Decimal) -> bool:
    # Splitting puts the text at the even indexes and the numbers at the odd indexes.
    expected_parts, actual_parts = _NUMBER.split(expected), _NUMBER.split(actual)
    return expected_parts[::2] == actual_parts[::2] and all(
        abs(Decimal(a) - Decimal(b)) <= tolerance
        for a, b in zip(expected_parts[1::2], actual_parts[1::2], strict=True)
    )
