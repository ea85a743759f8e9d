"""This module decides whether the end of a lower-cased text is repeating itself.

`find_cycle` looks for exactly the same characters again and again. `find_stale_repetition` looks at prose
that has brought no new word for a long time, and decides whether it merely reshuffles or counts the same
sentences. For that it groups sentences by their "form", which is their words without the numbers.
"""

import re
from collections.abc import Iterable
from itertools import pairwise
from operator import sub

from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line

WINDOW = 6144
"""The number of characters that are remembered."""
LONG_PASSAGE = 1400
"""Repetition shorter than this many characters is ignored, since honest text may repeat a song's chorus."""
# Fewer repeats can be honest: a passage may be quoted, corrected and quoted again.
_MIN_REPEATS = 4
_TAIL_SIZE = 96
"""A cycle is found by searching the earlier text for this many final characters."""
_MAX_TAIL_MATCHES = 8
_CHARACTERS_PER_SYNTAX = 40
"""A text is code if it has at least one piece of `_SYNTAX` in this many characters."""
_CHARACTERS_PER_RECORD = 200
"""A text is data or a log if it has at least one match of `_RECORD` in this many characters."""
_MAX_REPEATED_WORDS = 10
"""A text with too few sentences to compare is repetition if it has at most this many distinct words."""
_MAX_DISTINCT_WORD_SHARE = 0.25
"""Sentences are repetition only if at most this share of their words are distinct."""
_SENTENCES_COMPARED = 12
"""Only this many of the latest sentences of each form are tested for counting."""
_DIGITS_COMPARED = 12
"""Only this many final characters of a number are read, so that an endless number costs nothing."""
_MIN_COUNTING_SHARE = 0.8
"""From one sentence to the next, the numbers must stay the same or count up in at least this share of cases.

The sentences are then mere counting, as in "Attempt 1 failed. Attempt 2 failed."
"""

_WORD = compile_lazily(r"[^\W\d]+")
_NUMBER = compile_lazily(r"\d+(?:[:.,-]\d+)*")
_SEPARATORS = str.maketrans("", "", ":.,-")
# This matches a sentence with its final punctuation. A dot that a letter or digit follows, as in `a.py`, ends nothing.
_SENTENCE = compile_lazily(r"\S(?>(?:[^.!?…\n。\uff01\uff1f]+|\.(?=\w))*)[.!?…。\uff01\uff1f]*")
# These signs are common in code, tables and drawings of trees, and rare in prose.
_SYNTAX = (*"|{}=<>_\\/@\t│├└", "   ", '": ', ");", "',")
_INLINE_CODE = compile_lazily(r"`[^`\n]+`")
# This matches a sign of a program's output, such as `ok 3`, `[INFO]`, `2026-01-05 10:` or `part2.txt`.
_RECORD = compile_lazily(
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
    for _ in range(_MAX_TAIL_MATCHES):
        position = text.rfind(tail, max(len(text) - WINDOW // _MIN_REPEATS - _TAIL_SIZE, 0), end)
        if position < 0:
            break
        # The period is the distance from this match to the tail. The next search ends before this match does.
        period = len(text) - _TAIL_SIZE - position
        end = position + _TAIL_SIZE - 1
        span = max(LONG_PASSAGE, period * _MIN_REPEATS)
        # Test the shortest span first, because that is cheaper than working out what kind of text this is.
        if _has_period(text, period, span) and _has_period(
            text, period, max(span, _find_required_span(text[-span:]))
        ):
            return f"it repeats {_quote_excerpt(text[-period:])}"
    return None


def _has_period(text: str, period: int, span: int) -> bool:
    """Return True if the last `span` characters repeat every `period` characters."""
    return len(text) >= span and text.endswith(text[-span:-period])


def _find_required_span(text: str) -> int:
    """Return the number of characters for which this kind of text must repeat before it counts as a cycle.

    A grid of zeros, an empty board or a log may have been asked for, and really be the same line many times.
    """
    has_words = re.search(r"\b[^\W\d]", text)
    # One or two characters over and over, such as `!!!!` or `. . .`, are no grid, unless they are zeros.
    is_repeated_punctuation = len(set(text)) <= 2 and "0" not in text
    may_be_a_grid = not has_words and not is_repeated_punctuation
    if may_be_a_grid:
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
    return sum(map(text.count, _SYNTAX)) * _CHARACTERS_PER_SYNTAX >= len(text)


def _is_prose(text: str) -> bool:
    return not _is_code(text) and len(_RECORD.findall(text)) * _CHARACTERS_PER_RECORD < len(text)


def find_stale_repetition(text: str, stale_length: int) -> str | None:
    """Return a reason if the last `stale_length` characters only reshuffle sentences, or count up numbers in
    them.

    The caller has already found that those characters contain no new word.
    """
    # This finds a repeated passage that is too long for `find_cycle` to see four times in its window.
    tail = text[-LONG_PASSAGE:]
    if stale_length > 8 * LONG_PASSAGE and tail in text[:-LONG_PASSAGE] and _is_prose(tail):
        return f"it repeats a long passage that holds {_quote_excerpt(text[-80:])}"
    text = text[-min(stale_length, 2 * LONG_PASSAGE) :]
    sentences = _SENTENCE.findall(text)
    if len(sentences) < _MIN_REPEATS:
        return _find_repeated_words(text)
    return _find_repeated_sentences(text, sentences)


def _find_repeated_words(text: str) -> str | None:
    vocabulary = dict.fromkeys(_WORD.findall(text))
    if 0 < len(vocabulary) <= _MAX_REPEATED_WORDS and not _NUMBER.search(text) and _is_prose(text):
        return f"it repeats the words {_quote_excerpt(' '.join(vocabulary))}"
    return None


def _find_repeated_sentences(text: str, sentences: list[str]) -> str | None:
    forms: dict[tuple[str, ...], list[str]] = {}
    for sentence in sentences:
        forms.setdefault(tuple(_WORD.findall(sentence)), []).append(sentence)
    word_count = sum(len(form) * len(variants) for form, variants in forms.items())
    number_count = len(_NUMBER.findall(text))
    # Require some repeated sentences in a list, which is a text with under two sentences a line. An honest
    # list of combinations has few distinct words too, but it gives each combination once.
    line_count = len(list(filter(None, text.splitlines())))
    is_list = len(sentences) < 2 * line_count
    if number_count:
        # Sentences that differ only in their numbers are common in honest text, so the most evidence is required.
        min_repeated_share = 0.5
    elif is_list or len(text) < 2 * LONG_PASSAGE:
        min_repeated_share = 0.25
    else:
        # In long prose, the small vocabulary that is tested below is evidence enough.
        min_repeated_share = 0
    repeated_share = 1 - len(forms) / len(sentences)
    distinct_word_count = len(set().union(*forms))
    has_varied_words = distinct_word_count > _MAX_DISTINCT_WORD_SHARE * word_count
    has_many_numbers = number_count * 2 >= word_count
    if repeated_share < min_repeated_share or has_varied_words or has_many_numbers:
        return None
    if not _is_mere_counting(forms.values()) or not _is_prose(text):
        return None
    main_form = max(forms.values(), key=lambda variants: sum(map(len, variants)))
    return f"it repeats {_quote_excerpt(main_form[-1])}"


def _is_mere_counting(forms: Iterable[list[str]]) -> bool:
    """Return whether the numbers in each form of sentence stay the same, or count up together.

    "Attempt 1 failed. Attempt 2 failed." is mere counting. Sums and measurements are not.
    """
    # Each form gets a table, in which a row holds the numbers of one sentence.
    tables = []
    for variants in forms:
        rows = list(filter(None, map(_find_numbers, variants[-_SENTENCES_COMPARED:])))
        if len(rows) > 1:
            tables.append(rows)
    all_changes = counting_changes = 0
    for rows in tables:
        # A change is the set of amounts by which the numbers differ from one row to the next, without zero.
        changes = [frozenset(map(sub, after, before)) - {0} for before, after in pairwise(rows)]
        upward = [change for change in changes if _counts_up(change, has_single_form=len(tables) == 1)]
        all_changes += len(changes)
        # Count the changes that are empty, and those that equal the most frequent upward change.
        counting_changes += changes.count(frozenset()) + max(map(upward.count, upward), default=0)
    # Allow a few other changes, because the digits of a clock jump when a minute or an hour ends.
    return counting_changes >= _MIN_COUNTING_SHARE * all_changes


def _counts_up(amounts: frozenset[int], has_single_form: bool) -> bool:
    """Return whether the numbers of a sentence rose as a counter does.

    A rise by 1 always qualifies. A larger rise qualifies only if there is a single form of sentence. In
    "1 is odd. 2 is even. 3 is odd.", the numbers of each form rise by 2, and each sentence states a fact.
    """
    all_rise_by_same_amount = len(amounts) == 1 and min(amounts) > 0
    return amounts == {1} or (has_single_form and all_rise_by_same_amount)


def _find_numbers(sentence: str) -> list[int]:
    return [int(number[-_DIGITS_COMPARED:].translate(_SEPARATORS)) for number in _NUMBER.findall(sentence)]


def _quote_excerpt(text: str) -> str:
    return f'"{one_line(text, 80)}"' if text.strip() else "blank space"
