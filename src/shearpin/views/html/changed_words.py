"""This module finds which words differ between a removed line and the added line that replaced it."""

import re
import time
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from itertools import accumulate, groupby

from shearpin.views.html.patches import PatchLine

_WORD = re.compile(r"\w+|\s+|.")
_CLAUSE = re.compile(r"[^,;]*[,;]|[^,;]+")
"""Matches text up to a comma or a semicolon. A line with too many words is compared in such pieces."""
_MAX_PIECES = 3_000
_MAX_LINES_AHEAD = 30
_MIN_SIMILARITY = 0.3


class WordMatcher:
    """Compares lines word by word. Once its CPU time is spent, it compares them only roughly."""

    def __init__(self, seconds: float) -> None:
        self._seconds_left = seconds

    def find_changes(self, hunk: list[PatchLine], texts: Mapping[int, str]) -> dict[int, list[range]]:
        """Return the ranges of changed characters in each line that replaces, or is replaced by, another
        line.

        The keys of `texts` and of the result are indexes into `hunk`.
        """
        changes = {}
        for old, new in _pair_lines(hunk, texts):
            began = time.process_time()
            changes[old], changes[new] = _compare(texts[old], texts[new], is_thorough=self._seconds_left > 0)
            self._seconds_left -= time.process_time() - began
        return changes


def _pair_lines(hunk: list[PatchLine], texts: Mapping[int, str]) -> Iterator[tuple[int, int]]:
    """Pair each removed line with the added line of the same change that is most like it, keeping their order."""
    for is_same, group in groupby(sorted(texts), key=lambda index: hunk[index].kind == "same"):
        indexes = list(group)
        removed = [index for index in indexes if hunk[index].kind == "removed"]
        added = [index for index in indexes if hunk[index].kind == "added"]
        if is_same or not removed or not added:
            continue
        if len(indexes) == 2:
            yield removed[0], added[0]
            continue
        words = {index: set(_WORD.findall(texts[index].strip())) - {" "} for index in indexes}
        next_free = 0
        for old in removed:
            candidates = added[next_free : next_free + _MAX_LINES_AHEAD]
            scores = [
                len(words[old] & words[new]) / (len(words[old] | words[new]) or 1) for new in candidates
            ]
            if scores and max(scores) >= _MIN_SIMILARITY:
                next_free += scores.index(max(scores)) + 1
                yield old, added[next_free - 1]


def _compare(old: str, new: str, is_thorough: bool) -> tuple[list[range], list[range]]:
    old_words, new_words = _WORD.findall(old), _WORD.findall(new)
    before = _count_common_words(old_words, new_words)
    after = _count_common_words(old_words[before:][::-1], new_words[before:][::-1])
    start = sum(map(len, old_words[:before]))
    sides = [words[before : len(words) - after] for words in (old_words, new_words)]
    if max(map(len, sides)) > _MAX_PIECES:
        sides = [_CLAUSE.findall("".join(words)) for words in sides]

    old_offsets, new_offsets = (list(accumulate(map(len, words), initial=start)) for words in sides)
    old_spans, new_spans = [], []
    for old_part, new_part in _list_differences(sides[0], sides[1], is_thorough):
        old_spans.append(range(old_offsets[old_part.start], old_offsets[old_part.stop]))
        new_spans.append(range(new_offsets[new_part.start], new_offsets[new_part.stop]))
    return _join_neighbours(old_spans, old), _join_neighbours(new_spans, new)


def _list_differences(old: list[str], new: list[str], is_thorough: bool) -> list[tuple[range, range]]:
    """Return a pair for each difference: a range of indexes in `old`, and the range in `new` that replaces
    it.
    """
    if is_thorough and max(len(old), len(new)) <= _MAX_PIECES:
        opcodes = SequenceMatcher(None, old, new).get_opcodes()
        return [
            (range(old_start, old_stop), range(new_start, new_stop))
            for tag, old_start, old_stop, new_start, new_stop in opcodes
            if tag != "equal"
        ]
    if len(old) == len(new):
        spans = (range(index, index + 1) for index in range(len(old)) if old[index] != new[index])
        return [(span, span) for span in spans]
    return [(range(len(old)), range(len(new)))]


def _count_common_words(old: list[str], new: list[str]) -> int:
    """Count the words at the start that are the same in both lists."""
    differences = (index for index, (left, right) in enumerate(zip(old, new, strict=False)) if left != right)
    return next(differences, min(len(old), len(new)))


def _join_neighbours(spans: list[range], text: str) -> list[range]:
    """Join the spans that only spaces separate. An empty span stays, to show where the other line has more."""
    joined: list[range] = []
    for span in spans:
        if joined and not text[joined[-1].stop : span.start].strip():
            span = range(joined.pop().start, span.stop)
        joined.append(span)
    return joined
