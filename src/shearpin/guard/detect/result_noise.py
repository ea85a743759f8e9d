"""This module decides whether two results of a tool differ only in noise.

Noise is what changes with every call: ids, timestamps and durations. Counts, percentages and names are
not noise, since a change in them is progress.
"""

import re
from itertools import groupby

from shearpin.core.regex import compile_lazily

_NUMBER = r"\d{1,20}(?:\.\d{1,20})?"
_AFTER_KEY = r"""[\\"' :=#]{1,6}"""
"""This matches what separates a key from its value, as in `"took": 12` or `pid=34`."""
_DURATION_KEY = r"(?:duration|elapsed|took|latency|time|seconds|secs|millis|_[nm]?s|(?-i:Ms))"
_KINDS_OF_NOISE = {
    "date": r"\d{4}[-/]\d\d[-/]\d\d[T ]?",
    "date in words": r"\b(?:mon|tue|wed|thu|fri|sat|sun),? (?:[a-z]{3} {1,2}\d\d?|\d\d? [a-z]{3})\b",
    "time of day": r"(?<!\d)\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?",
    "time since the epoch": r"\b[12]\d{9}(?:\d{3}){0,3}(?:\.\d{1,9})?\b",
    "duration": rf"(?<![\d.])(?:{_NUMBER} ?(?:[nuµm]s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|[smh])(?![a-z]) ?)+",
    "named duration": rf"{_DURATION_KEY}{_AFTER_KEY}{_NUMBER}(?:e-\d+)?",
    "UUID": r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
    "id of a call": rf"(?:\bpid|nonce|(?:req|request|trace|span|call|chunk|correlation)[ _-]?id){_AFTER_KEY}[\w+/=-]+",
    # An id of fewer than six characters is kept, because it may be a count.
    "other id": rf"(?:(?<![a-z])id|(?-i:Id|ID)){_AFTER_KEY}[\w+/=-]{{6,}}",
}
"""Examples, in order: `2026-01-05`, `Mon, 5 Jan`, `10:30:15`, `1767609015`, `1m 30s`, `"took": 12`, a UUID,
`request_id=a1` and `id: 8f3k2m`.
"""
_NOISE = compile_lazily("|".join(_KINDS_OF_NOISE.values()), re.IGNORECASE)
_WORD = compile_lazily(r"[^\W_]+")
_HEX = compile_lazily(r"[0-9a-f]+")
_MIN_ID_LENGTH = 6
_CONTEXT_CHARACTERS = 100
"""This many characters are kept on each side of a difference, since they may show that it is noise."""


def remove_noise(result: str) -> str:
    return _NOISE.sub("", result)


def differ_only_in_noise(first: str, second: str) -> bool:
    if first == second:
        return True
    first, second = map(remove_noise, _trim_shared_ends(first, second))
    # Everything between the words must be the same. The words are then compared in pairs.
    if _WORD.sub("w", first) != _WORD.sub("w", second):
        return False
    pairs = zip(_WORD.findall(first), _WORD.findall(second), strict=True)
    return all(one == other or _are_ids(one, other) for one, other in pairs)


def _trim_shared_ends(first: str, second: str) -> tuple[str, str]:
    """Return both texts without most of their shared start and end.

    Searching a hundred long results from end to end would delay the proxy for seconds.
    """
    # rapidfuzz is imported here because it is slow to load, and few conversations get this far.
    from rapidfuzz.distance import Postfix, Prefix

    start = max(Prefix.similarity(first, second) - _CONTEXT_CHARACTERS, 0)
    first, second = first[start:], second[start:]
    shared_end = max(Postfix.similarity(first, second) - _CONTEXT_CHARACTERS, 0)
    return first[: len(first) - shared_end], second[: len(second) - shared_end]


def _are_ids(one: str, other: str) -> bool:
    """Return whether both words are ids. Only one must look random, since an id may by chance be all digits."""
    return min(len(one), len(other)) >= _MIN_ID_LENGTH and (_looks_random(one) or _looks_random(other))


def _looks_random(word: str) -> bool:
    """Return True for a hexadecimal word, or one that switches three times between digits, capitals and lower case."""
    runs = groupby(word, key=lambda letter: (letter.isdigit(), letter.isupper()))
    return len(list(runs)) > 3 or (bool(_HEX.fullmatch(word)) and not word.isdigit())
