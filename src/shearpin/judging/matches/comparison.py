"""`matches`: reconciling a command's output with a reference in JSON, CSV or text, as people save them."""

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
from shearpin.core.text import one_line, plain
from shearpin.core.verdict import ToolResult
from shearpin.judging.matches import table_differences, tables
from shearpin.judging.matches.difference import Difference, UnclearReference, unequal_texts
from shearpin.system.decoding import decode, read_text
from shearpin.toolchains.output.garbage_collection import collector_paused

SIZE_LIMIT = 8_000_000
_MOST_NAMED = 500
_NUMBER = re.compile(r"(?<![\w.])([-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,3})?)(?![\w]|\.\d)")
_ABSENT = object()
_UNREADABLE = (ValueError, ArithmeticError, csv.Error, RecursionError)


@collector_paused()
def reference(path: Path) -> Any:
    """Raises `UsageError` for one that cannot be read."""
    text = plain(read_text(path, SIZE_LIMIT))
    empty = UsageError(f"matches: {path} is empty, so a command that prints nothing would pass")
    if not text.strip():
        raise empty
    if path.suffix.lower() in (".json", *tables.SUFFIXES) and text.lstrip().startswith("```"):
        raise UsageError(f"matches: {path} begins with a Markdown fence; delete that line and its partner")
    try:
        parsed = _parsed(text, path.suffix.lower())
    except _UNREADABLE as error:
        raise UsageError(f"matches: {path} is not valid {path.suffix[1:].upper()}: {_cause(error)}") from None
    if isinstance(parsed, tables.DataTable) and not parsed.rows:
        raise empty
    return parsed


@collector_paused()
def reconcile(printed: bytes, path: Path, tolerance: float) -> ToolResult:
    """The distance is the number of values that differ. Raises `UsageError` if the reference is at fault."""
    wanted = reference(path)
    count, findings = 0, list[Finding]()
    try:
        for where, what, values in _differences(
            wanted, printed, path.suffix.lower(), Decimal(str(tolerance))
        ):
            count += values
            if len(findings) < _MOST_NAMED:
                findings.append(Finding(rule="mismatch", subject=where, message=what))
    except UnclearReference as error:
        raise UsageError(
            f"matches: {path.name} cannot be compared, because {error}. "
            "Save its dates as YYYY-MM-DD, and start a new run"
        ) from None
    except _UNREADABLE as error:
        problem = Finding(
            rule="broken-build", message=f"the output cannot be compared with {path.name}: {_cause(error)}"
        )
        return ToolResult(tool="matches", broken=(problem,))
    return ToolResult(tool="matches", count=count, failures=tuple(findings))


def numbers(path: Path) -> set[float]:
    return numbers_in(read_text(path, SIZE_LIMIT))


def numbers_in(text: str) -> set[float]:
    return {abs(float(number)) for number in _NUMBER.findall(text)}


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    if isinstance(error, json.JSONDecodeError):
        around = error.doc[max(error.pos - 100, 0) : error.pos + 100]
        if error.doc.startswith(("//", "/*", "#"), error.pos) or re.search(r",\s*[]}]", around):
            return f"{error}; JSON has no comments, and no comma before a closing bracket"
    # The errors of `decimal` have no words.
    return "a number in it is out of range" if isinstance(error, ArithmeticError) else str(error)


def _parsed(text: str, kind: str) -> Any:
    text = unicodedata.normalize("NFC", text)
    if kind == ".json":
        return json.loads(text, parse_float=Decimal, parse_constant=str, object_pairs_hook=_unique_keys)
    if kind in tables.SUFFIXES:
        return tables.parse(text)
    return [" ".join(line.split()) for line in text.strip().split("\n") if line.strip()]


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A plain reading keeps the last of two values, and so would hide a record that is printed twice."""
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"one object has the key {key[:80]!r} more than once")
    return found


def _differences(wanted: Any, printed: bytes, kind: str, within: Decimal) -> Iterator[Difference]:
    if len(printed) > SIZE_LIMIT:
        raise ValueError(f"it is larger than the limit of {SIZE_LIMIT // 10**6} MB")
    got = _parsed(plain(decode(printed)), kind)
    if kind == ".json":
        return _json_differences(wanted, got, within)
    if kind in tables.SUFFIXES:
        return table_differences.differences(wanted, got, within)
    return _line_differences(wanted, got, within)


def _json_differences(wanted: Any, got: Any, within: Decimal) -> Iterator[Difference]:
    """In the order of the reference. A stack takes the place of recursion, whose cost grows with the depth."""
    pending = [iter([("$", wanted, got)])]
    while pending:
        pair = next(pending[-1], None)
        if pair is None:
            pending.pop()
            continue
        where, one, other = pair
        if isinstance(one, dict | list) and type(one) is type(other):
            pending.append(_members(where, one, other))
        elif not _same_value(one, other, within):
            yield Difference(where, f"expected {_shown(one)}, got {_shown(other)}", _size(one))


def _members(where: str, wanted: Any, got: Any) -> Iterator[tuple[str, Any, Any]]:
    if len(where) > 300:
        where = "…" + where[-200:]
    if isinstance(wanted, dict):
        for key in {**wanted, **got}:
            yield f"{where}.{key}", wanted.get(key, _ABSENT), got.get(key, _ABSENT)
    else:
        for index, (one, other) in enumerate(zip_longest(wanted, got, fillvalue=_ABSENT)):
            yield f"{where}[{index}]", one, other


def _same_value(one: Any, other: Any, within: Decimal) -> bool:
    if type(one) in (int, Decimal) and type(other) in (int, Decimal):
        return bool(abs(one - other) <= within)
    return type(one) is type(other) and one == other


def _shown(value: Any) -> str:
    if value is _ABSENT:
        return "nothing"
    if type(value) in (int, Decimal):
        return str(value)[:80]
    return one_line(json.dumps(value, default=float, ensure_ascii=False), 80)


def _size(value: Any) -> int:
    """How many values there are in this one, at any depth."""
    size, pending = 0, [value]
    while pending:
        value = pending.pop()
        if value and isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
        else:
            size += 1
    return size


def _line_differences(wanted: list[str], got: list[str], within: Decimal) -> Iterator[Difference]:
    for number, (one, other) in enumerate(zip_longest(wanted, got), 1):
        if other is None:
            yield Difference(f"line {number}", f"is missing: expected {one[:120]!r}")
        elif one is None:
            yield Difference(f"line {number}", f"is one too many: got {other[:120]!r}")
        elif one != other and not _same_but_for_rounding(one, other, within):
            yield Difference(f"line {number}", unequal_texts(one, other))


def _same_but_for_rounding(one: str, other: str, within: Decimal) -> bool:
    left, right = _NUMBER.split(one), _NUMBER.split(other)
    return left[::2] == right[::2] and all(
        abs(Decimal(a) - Decimal(b)) <= within for a, b in zip(left[1::2], right[1::2], strict=True)
    )
