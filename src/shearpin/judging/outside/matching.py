"""`matches`: reconciling a command's output with a reference in JSON, CSV or text, as people save them."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from itertools import zip_longest
from pathlib import Path
from typing import Any

from shearpin.core.errors import UsageError
from shearpin.core.findings import Finding
from shearpin.core.text import one_line, plain
from shearpin.core.verdict import Reading
from shearpin.judging.outside import tables
from shearpin.system.decoding import decode, read_text

SIZE_LIMIT = 8_000_000
_MOST_NAMED = 500
_NUMBER = re.compile(r"(?<![\w.])([-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,3})?)(?![\w]|\.\d)")
_ABSENT = object()
_UNREADABLE = (ValueError, ArithmeticError, csv.Error, RecursionError)
Difference = tuple[str, str]
"""Where, and what."""


def reference(path: Path) -> Any:
    """Raises `UsageError` for one that cannot be read."""
    text = read_text(path, SIZE_LIMIT, fallback="cp1252")
    if not text.strip():
        raise UsageError(f"matches: {path} is empty, so a command that prints nothing would pass")
    try:
        return _parsed(text, path.suffix.lower())
    except _UNREADABLE as error:
        raise UsageError(f"matches: {path} is not valid {path.suffix[1:].upper()}: {_cause(error)}") from None


def reconcile(printed: bytes, path: Path, tolerance: float) -> Reading:
    """The distance is the number of values that differ."""
    wanted, kind, within = reference(path), path.suffix.lower(), Decimal(str(tolerance))
    try:
        if len(printed) > SIZE_LIMIT:
            raise ValueError(f"it is larger than the limit of {SIZE_LIMIT // 10**6} MB")
        got = _parsed(plain(decode(printed, fallback="cp1252")), kind)
        compare = _values if kind == ".json" else tables.differences if kind in tables.SUFFIXES else _lines
        differences = list(compare(wanted, got, within))
    except _UNREADABLE as error:
        problem = Finding(
            rule="broken-build", message=f"the output cannot be compared with {path.name}: {_cause(error)}"
        )
        return Reading(tool="matches", broken=(problem,))
    findings = (
        Finding(rule="mismatch", subject=where, message=what) for where, what in differences[:_MOST_NAMED]
    )
    return Reading(tool="matches", count=len(differences), failures=tuple(findings))


def numbers(path: Path) -> set[float]:
    return numbers_in(read_text(path, SIZE_LIMIT, fallback="cp1252"))


def numbers_in(text: str) -> set[float]:
    return {abs(float(number)) for number in _NUMBER.findall(text)}


def _cause(error: Exception) -> str:
    # The errors of `decimal` have no words.
    return "a number in it is out of range" if isinstance(error, ArithmeticError) else str(error)


def _parsed(text: str, kind: str) -> Any:
    text = unicodedata.normalize("NFC", text)
    if kind == ".json":
        return json.loads(text, parse_float=Decimal, parse_constant=str)
    if kind in tables.SUFFIXES:
        return tables.parse(text)
    return [" ".join(line.split()) for line in text.strip().split("\n") if line.strip()]


def _values(wanted: Any, got: Any, within: Decimal, where: str = "$") -> Iterator[Difference]:
    if isinstance(wanted, dict) and isinstance(got, dict):
        pairs = [
            (f"{where}.{key}", wanted.get(key, _ABSENT), got.get(key, _ABSENT)) for key in {**wanted, **got}
        ]
    elif isinstance(wanted, list) and isinstance(got, list):
        pairs = [
            (f"{where}[{n}]", *pair) for n, pair in enumerate(zip_longest(wanted, got, fillvalue=_ABSENT))
        ]
    else:
        numbers = all(type(value) in (int, Decimal) for value in (wanted, got))
        if not (abs(wanted - got) <= within if numbers else type(wanted) is type(got) and wanted == got):
            said = [
                "nothing"
                if value is _ABSENT
                else one_line(json.dumps(value, default=float, ensure_ascii=False), 80)
                for value in (wanted, got)
            ]
            # All that is under a missing branch is wrong, or dropping it would look like progress.
            yield from [(where, "expected {}, got {}".format(*said))] * _size(wanted)
        return
    for place, one, other in pairs:
        yield from _values(one, other, within, place)


def _size(value: Any) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sum(map(_size, inner)) or 1


def _lines(wanted: list[str], got: list[str], within: Decimal) -> Iterator[Difference]:
    for number, (one, other) in enumerate(zip_longest(wanted, got, fillvalue=""), 1):
        left, right = _NUMBER.split(one), _NUMBER.split(other)
        same = left[::2] == right[::2] and all(
            abs(Decimal(a) - Decimal(b)) <= within for a, b in zip(left[1::2], right[1::2], strict=True)
        )
        if not same:
            yield f"line {number}", f"expected {one_line(one, 120)!r}, got {one_line(other, 120)!r}"
