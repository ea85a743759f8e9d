"""Whether the end of a lower-cased text goes round in circles."""

import re
from collections.abc import Iterable
from itertools import pairwise
from operator import sub

from shearpin.core.text import one_line

WINDOW = 6144
"""Characters that are remembered."""
LONG = 1400
"""More characters than a chorus or a stanza, which may well be said again."""
_LAPS = 4  # a passage may be quoted, corrected and quoted again
_PROBE = 96

_WORD = re.compile(r"[^\W\d]+")
_NUMBER = re.compile(r"\d+(?:[:.,-]\d+)*")
_SEPARATORS = str.maketrans("", "", ":.,-")
_SENTENCE = re.compile(r"\S(?>(?:[^.!?…\n。\uff01\uff1f]+|\.(?=\w))*)[.!?…。\uff01\uff1f]*")
_SYNTAX = (*"|{}=<>_\\/@\t│├└", "   ", '": ', ");", "',")
_INLINE_CODE = re.compile(r"`[^`\n]+`")
_RECORD = re.compile(
    r"""
      ^\W*(?:(?:not\ )?ok\ \d|[✓✔✗✘]|pass\b|fail\b) | \ passed\b | (?:\.\.\.\ ?ok|\d\ ?m?s\)|%\]?)$  # a test report
    | ^\W?(?:\d{4}-\d\d-\d\d|\w{3}\ +\d+)[t\ ]\d\d: | \b(?:info|warn|warning|debug|error|trace)[\]:]  # a log
    | \d\W*\ (?:info|warn|warning|debug|error)\b
    | \d\.[a-z]{2,4}\b | ,[^\s\d,]+, | ^[\ +-]*[\w-]+:\ \S+$ | ^\ \ +[a-z]  # numbered files, CSV, YAML, code
    """,
    re.MULTILINE | re.VERBOSE,
)


def cycle(text: str) -> str | None:
    """The same characters again and again, in text of any kind."""
    probe, end = text[-_PROBE:], len(text) - 1
    # The nearest match may lie inside one lap.
    for _ in range(8):
        found = text.rfind(probe, max(len(text) - WINDOW // _LAPS - _PROBE, 0), end)
        if found < 0:
            break
        period, end = len(text) - _PROBE - found, found + _PROBE - 1
        span = max(LONG, period * _LAPS)
        if _has_period(text, period, span) and _has_period(text, period, max(span, _patience(text[-span:]))):
            return f"it repeats {_excerpt(text[-period:])}"
    return None


def _has_period(text: str, period: int, span: int) -> bool:
    return len(text) >= span and text.endswith(text[-span:-period])


def _patience(text: str) -> int:
    """A grid of zeros, an empty board or a log may be asked for, and really be the same line many times."""
    if not re.search(r"\b[^\W\d]", text):
        return WINDOW if len(set(text)) > 2 or "0" in text else LONG
    return LONG if _is_prose(text) else 2 * LONG


def is_stale(piece: str, earlier: str) -> bool:
    """Whether the piece is not code or data, and has no word that is new."""
    words = (word[0] for word in _WORD.finditer(piece))
    return not _is_code(piece) and all(earlier.rfind(word) >= 0 for word in words)


def _is_code(text: str) -> bool:
    text = _INLINE_CODE.sub("", text) if "`" in text else text
    return sum(map(text.count, _SYNTAX)) * 40 >= len(text)


def _is_prose(text: str) -> bool:
    return not _is_code(text) and len(_RECORD.findall(text)) * 200 < len(text)


def rut(text: str, stale: int) -> str | None:
    """Whether the last `stale` characters, which brought no new word, only reshuffle sentences or count."""
    # A lap too long for `cycle` to see four of.
    if stale > 8 * LONG and text[-LONG:] in text[:-LONG] and _is_prose(text[-LONG:]):
        return f"it repeats a long passage that holds {_excerpt(text[-80:])}"
    text = text[-min(stale, 2 * LONG) :]
    sentences = _SENTENCE.findall(text)
    if len(sentences) < _LAPS:
        vocabulary = dict.fromkeys(_WORD.findall(text))
        babble = 0 < len(vocabulary) <= 10 and not _NUMBER.search(text) and _is_prose(text)
        return f"it repeats the words {_excerpt(' '.join(vocabulary))}" if babble else None
    forms: dict[tuple[str, ...], list[str]] = {}
    for sentence in sentences:
        forms.setdefault(tuple(_WORD.findall(sentence)), []).append(sentence)
    words, numbers = sum(len(form) * len(said) for form, said in forms.items()), len(_NUMBER.findall(text))
    # An honest list of combinations has few words too, but it gives each once, on a line of its own.
    listed = len(sentences) < 2 * len(list(filter(None, text.splitlines())))
    least_repeats = 0.5 if numbers else 0.25 if listed or len(text) < 2 * LONG else 0
    if (
        1 - len(forms) / len(sentences) < least_repeats
        or len(set().union(*forms)) * _LAPS > words
        or numbers * 2 >= words
        or not _only_counts(forms.values())
        or not _is_prose(text)
    ):
        return None
    return f"it repeats {_excerpt(max(forms.values(), key=lambda said: sum(map(len, said)))[-1])}"


def _only_counts(forms: Iterable[list[str]]) -> bool:
    """Whether the numbers in each form of sentence stand still or count up together. Sums and readings do not."""
    tables = [rows for said in forms if len(rows := list(filter(None, map(_numbers, said[-12:])))) > 1]
    steps = counting = 0
    for rows in tables:
        moves = [frozenset(map(sub, after, before)) - {0} for before, after in pairwise(rows)]
        # Where forms share out the numbers, as odd and even do, each number says something.
        upward = [move for move in moves if move == {1} or (len(tables) == len(move) == 1 and min(move) > 0)]
        steps += len(moves)
        counting += moves.count(frozenset()) + max(map(upward.count, upward), default=0)
    # A clock skips when it carries.
    return counting >= 0.8 * steps


def _numbers(sentence: str) -> list[int]:
    return [int(number[-12:].translate(_SEPARATORS)) for number in _NUMBER.findall(sentence)]


def _excerpt(text: str) -> str:
    return f'"{one_line(text, 80)}"' if text.strip() else "blank space"
