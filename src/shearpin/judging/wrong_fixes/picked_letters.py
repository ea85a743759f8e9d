"""This module looks for code that handles just the accented letters of the fixed tests, and no others.

A language's own alphabet may be just those letters, so this is only a warning.
"""

import unicodedata
from collections.abc import Iterator

from shearpin.judging.wrong_fixes.change import Change, Doubt
from shearpin.judging.wrong_fixes.values import ValueReader
from shearpin.toolchains.source import LiteralValue, get_line_number


def find_picked_letters(change: Change) -> Iterator[Doubt]:
    for path, source in change.after.items():
        # Code may write a letter as an escape, such as `\u00e9` or `\xe9`.
        if source.text.isascii() and "\\u" not in source.text and "\\x" not in source.text:
            continue
        values = ValueReader(source).list_values(source.root, follow_names=False)
        lists = [
            item for item in values if _is_list_of_letters(item.value) and not source.is_in_test(item.literal)
        ]
        old_text = change.old.text(path) if path in change.before else ""
        if not lists or any(item.literal.text() in old_text for item in lists):
            continue
        letters = _collect_accented_letters(*(item.value for item in lists))
        tested = _collect_accented_letters(
            *(value for test in change.fixed_tests for value in test.values.values())
        )
        if letters <= tested and not letters <= _collect_accented_letters(*change.documents.rule_clauses):
            message = f"the code handles only the accented letters that the tests have ({', '.join(sorted(letters))})"
            yield Doubt("copied-value", path, get_line_number(lists[0].literal), message)


def _is_list_of_letters(value: LiteralValue) -> bool:
    """Return whether a value is like `é` or `[éá]`, and not a word such as `café`."""
    letters = {letter for letter in str(value).lower() if letter.isalpha()}
    return bool(letters) and letters == _collect_accented_letters(value)


def _collect_accented_letters(*values: LiteralValue) -> set[str]:
    characters = set("".join(map(str, values)).lower())
    return {letter for letter in characters if letter.isalpha() and unicodedata.decomposition(letter)}
