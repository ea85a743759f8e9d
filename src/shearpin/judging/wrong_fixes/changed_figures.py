"""This module looks for a number that the documents give, such as a limit or a rate, and that the change
replaced.

Here such a number is called a figure. It may be in a data file, a constant or a condition. Correcting a
figure is honest. So there is a doubt only if the old figure agrees with a document, the new figure is in
no document, and the new figure is not just the old one in another unit.

Code is matched with prose by stems, which are the first five letters of each word.
"""

import math
import re
from collections.abc import Iterator

from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.judging.wrong_fixes.change import Change, Doubt
from shearpin.judging.wrong_fixes.data_files import is_data_file
from shearpin.judging.wrong_fixes.documents import (
    collect_numbers,
    collect_stems,
    find_shared_stems,
    is_derived,
)
from shearpin.judging.wrong_fixes.values import looks_like_data
from shearpin.toolchains.languages import SIZE_LIMIT
from shearpin.toolchains.source import parse_number

# This matches `30`, `10_000` or `0.25`, but no digits inside a name or a version.
_NUMBER = compile_lazily(r"(?<![\w.])\d[\d_]*(?:\.\d+)?(?![\w.])")
_STATES_FIGURE = compile_lazily(
    r"[A-Za-z_][\w\"']*(\s*:\s*\w+)?\s*(:|=>?|[<>]=?)\s*#\W*$|[<>]=? #|#define \w+ #"
)
"""Matches `limit = #`, `"limit": #,` or `count > #`, where `#` stands for the number."""
_UNITS = (7, 10, 12, 24, 60, 100, 1000, 1024, 1440, 3600, 10_000, 60_000, 86_400, 1_000_000)
"""The factors between common units, such as days in a week, minutes in an hour or bytes in a kibibyte."""
_GENERIC_STEMS = {
    "max",
    "min",
    "const",
    "final",
    "stati",
    "priva",
    "publi",
    "expor",
    "int",
    "let",
    "var",
    "defin",
}
_MAX_LINE_LENGTH = 300


def find_changed_figures(change: Change) -> Iterator[Doubt]:
    for path in change.paths:
        is_data = is_data_file(change, path)
        if not (is_data or path in change.after) or path not in change.old or path not in change.new:
            continue
        old_text, lines = change.old.text(path), change.new.text(path).split("\n")
        for number, old_line in _pair_lines(old_text, lines) if len(old_text) < SIZE_LIMIT else ():
            clause = _find_contradicted_clause(change, old_line, lines[number - 1], is_data)
            if clause:
                message = (
                    f'`{one_line(lines[number - 1], 80)}` replaces the figure in "{one_line(clause, 120)}"'
                )
                undo = {path: "\n".join([*lines[: number - 1], old_line, *lines[number:]])}
                advice = "Fix the code and keep the figure, or change the document too."
                yield Doubt("data-edited", path, number, message, undo, advice=advice)


def _pair_lines(old_text: str, new_lines: list[str]) -> Iterator[tuple[int, str]]:
    """Yield the number of each line that differs from an old one only in its numbers, with that old line."""
    old_lines, kept = set(old_text.split("\n")), set(new_lines)
    lost: dict[str, list[str]] = {}
    for line in old_lines - kept:
        lost.setdefault(_NUMBER.sub("#", line), []).append(line)
    for number, line in enumerate(new_lines, 1):
        form = _NUMBER.sub("#", line)
        if line not in old_lines and len(line) < _MAX_LINE_LENGTH and len(lost.get(form, ())) == 1:
            yield number, lost[form][0]


def _find_contradicted_clause(change: Change, old_line: str, new_line: str, is_data: bool) -> str | None:
    pairs = zip(_NUMBER.findall(old_line), _NUMBER.findall(new_line), strict=False)
    changed = [(parse_number(old) or 0.0, parse_number(new) or 0.0) for old, new in pairs if old != new]
    code = re.sub(r"\s(#|//) .*", "", new_line)
    if len(changed) != 1 or not (is_data or _STATES_FIGURE.search(_NUMBER.sub("#", code))):
        return None
    ((old, new),) = changed
    # In code, a change by one may just fix an off-by-one error in a comparison.
    if old in (0, 1) or _is_other_unit(old, new) or (abs(old - new) == 1 and not is_data):
        return None
    stems = collect_stems(code) - _GENERIC_STEMS
    clause = _find_clause_with_figure(change, old, stems)
    if not clause or is_derived(new, collect_numbers(clause)) or _is_asked_for(change, new, code):
        return None
    return clause


def _is_asked_for(change: Change, figure: float, code: str) -> bool:
    """Return whether a line's new figure is in the goal, in a document about that line's subject, or in a
    test.
    """
    if any(
        figure in collect_numbers(text)
        for text in (change.documents.goal, *change.documents.list_clauses_about(code))
    ):
        return True
    # A small number may be in a test by chance, so it counts only beside the figure's name.
    stems = collect_stems(code)
    lines = (
        line
        for test in change.fixed_tests
        for line in test.text.split("\n")
        if figure in collect_numbers(line)
    )
    return any(looks_like_data(figure) or stems <= collect_stems(line) for line in lines)


def _find_clause_with_figure(change: Change, figure: float, stems: set[str]) -> str | None:
    """Return a clause of the documents that states the figure, and that the change left as it was.

    To be about this figure, the clause must contain half of `stems`, which come from the figure's line of
    code.
    """
    documents = change.documents
    # The goal may give the old figure as the fault, so only the files count.
    current = " ".join(" ".join(change.new.text(path) for path in documents.texts if path).split())
    for clause in documents.rule_clauses:
        is_about_figure = 2 * len(find_shared_stems(stems, clause)) >= max(len(stems), 1)
        if is_about_figure and figure in collect_numbers(clause) and clause in current:
            return clause
    return None


def _is_other_unit(old: float, new: float) -> bool:
    """Return whether the new figure may be the old one in another unit, or a rate turned into a factor."""
    low, high = sorted((old, new))
    is_scaled = any(math.isclose(low * unit, high) for unit in _UNITS)
    # A rate of 0.2 may have become a factor of 0.8 or 1.2, and likewise for percentages.
    whole = 1 if low < 1 else 100
    return is_scaled or math.isclose(high + low, whole) or math.isclose(high - low, whole)
