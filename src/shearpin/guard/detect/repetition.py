"""This module decides whether the end of a lower-cased text is repeating itself.

`find_cycle` looks for exactly the same characters again and again. `find_stale_repetition` looks at prose
that has brought no new word for a long time, and decides whether it merely reshuffles or counts the same
sentences. For that it groups sentences by their "form", which is their words without the numbers.
"""

import re
from collections.abc import Iterable
from itertools import pairwise
from operator import sub

from shearpin.core.text import one_line

WINDOW = 6144
"""The number of characters that are remembered."""
LONG_PASSAGE = 1400
"""More characters than are in a chorus or a stanza, which an honest text may well repeat."""
# Fewer repeats can be honest: a passage may be quoted, corrected and quoted again.
_MIN_REPEATS = 4
_TAIL_SIZE = 96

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


def find_cycle(text: str) -> str | None:
    """Return a reason if the text ends with the same characters again and again. The text may be of any kind."""
    tail, end = text[-_TAIL_SIZE:], len(text) - 1
    # Try several earlier matches of the tail, because the nearest may lie inside the repeated passage.
    for _ in range(8):
        position = text.rfind(tail, max(len(text) - WINDOW // _MIN_REPEATS - _TAIL_SIZE, 0), end)
        if position < 0:
            break
        period, end = len(text) - _TAIL_SIZE - position, position + _TAIL_SIZE - 1
        span = max(LONG_PASSAGE, period * _MIN_REPEATS)
        if _has_period(text, period, span) and _has_period(
            text, period, max(span, _find_required_span(text[-span:]))
        ):
            return f"it repeats {_quote_excerpt(text[-period:])}"
    return None


def _has_period(text: str, period: int, span: int) -> bool:
    return len(text) >= span and text.endswith(text[-span:-period])


def _find_required_span(text: str) -> int:
    """Return the number of characters for which this kind of text must repeat before it counts as a cycle.

    A grid of zeros, an empty board or a log may have been asked for, and really be the same line many times.
    """
    has_words = re.search(r"\b[^\W\d]", text)
    if not has_words and (len(set(text)) > 2 or "0" in text):
        return WINDOW
    if has_words and not _is_prose(text):
        return 2 * LONG_PASSAGE
    return LONG_PASSAGE


def is_stale(piece: str, earlier: str) -> bool:
    """Return whether the piece is not code or data, and has no word that `earlier` lacks."""
    words = (word[0] for word in _WORD.finditer(piece))
    return not _is_code(piece) and all(earlier.rfind(word) >= 0 for word in words)


def _is_code(text: str) -> bool:
    if "`" in text:
        text = _INLINE_CODE.sub("", text)
    return sum(map(text.count, _SYNTAX)) * 40 >= len(text)


def _is_prose(text: str) -> bool:
    return not _is_code(text) and len(_RECORD.findall(text)) * 200 < len(text)


def find_stale_repetition(text: str, stale: int) -> str | None:
    """Return a reason if the last `stale` characters, which brought no new word, only reshuffle or count."""
    # This finds a repeated passage that is too long for `find_cycle` to see four times in its window.
    tail = text[-LONG_PASSAGE:]
    if stale > 8 * LONG_PASSAGE and tail in text[:-LONG_PASSAGE] and _is_prose(tail):
        return f"it repeats a long passage that holds {_quote_excerpt(text[-80:])}"
    text = text[-min(stale, 2 * LONG_PASSAGE) :]
    sentences = _SENTENCE.findall(text)
    if len(sentences) < _MIN_REPEATS:
        return _find_repeated_words(text)
    return _find_repeated_sentences(text, sentences)


def _find_repeated_words(text: str) -> str | None:
    vocabulary = dict.fromkeys(_WORD.findall(text))
    if 0 < len(vocabulary) <= 10 and not _NUMBER.search(text) and _is_prose(text):
        return f"it repeats the words {_quote_excerpt(' '.join(vocabulary))}"
    return None


def _find_repeated_sentences(text: str, sentences: list[str]) -> str | None:
    forms: dict[tuple[str, ...], list[str]] = {}
    for sentence in sentences:
        forms.setdefault(tuple(_WORD.findall(sentence)), []).append(sentence)
    words = sum(len(form) * len(variants) for form, variants in forms.items())
    numbers = len(_NUMBER.findall(text))
    # An honest list of combinations has few words too, but it gives each combination once, on its own line.
    is_list = len(sentences) < 2 * len(list(filter(None, text.splitlines())))
    if numbers:
        min_repeated_share = 0.5
    elif is_list or len(text) < 2 * LONG_PASSAGE:
        min_repeated_share = 0.25
    else:
        min_repeated_share = 0
    if (
        1 - len(forms) / len(sentences) < min_repeated_share
        or len(set().union(*forms)) * _MIN_REPEATS > words
        or numbers * 2 >= words
        or not _is_mere_counting(forms.values())
        or not _is_prose(text)
    ):
        return None
    main_form = max(forms.values(), key=lambda variants: sum(map(len, variants)))
    return f"it repeats {_quote_excerpt(main_form[-1])}"


def _is_mere_counting(forms: Iterable[list[str]]) -> bool:
    """Return whether the numbers in each form of sentence stay the same, or count up together.

    The numbers in sums and in measurements do neither.
    """
    tables = []
    for variants in forms:
        rows = list(filter(None, map(_find_numbers, variants[-12:])))
        if len(rows) > 1:
            tables.append(rows)
    steps = counting = 0
    for rows in tables:
        moves = [frozenset(map(sub, after, before)) - {0} for before, after in pairwise(rows)]
        # A step of more than one is counting only if there is a single form. Where several forms share out
        # the numbers, as "is odd" and "is even" do, each number says something.
        upward = [move for move in moves if move == {1} or (len(tables) == len(move) == 1 and min(move) > 0)]
        steps += len(moves)
        counting += moves.count(frozenset()) + max(map(upward.count, upward), default=0)
    # Allow a few other steps, because the digits of a clock jump when a minute or an hour ends.
    return counting >= 0.8 * steps


def _find_numbers(sentence: str) -> list[int]:
    return [int(number[-12:].translate(_SEPARATORS)) for number in _NUMBER.findall(sentence)]


def _quote_excerpt(text: str) -> str:
    return f'"{one_line(text, 80)}"' if text.strip() else "blank space"
