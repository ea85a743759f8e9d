"""This module looks for edits of the product's own data files, such as a policy or a price list.

The bug may be in the data, so an edit is only a warning. It gets a trial, a run of the check with the
edit undone, if the goal, a document or the file's own heading says that the file is right. It also gets
one if a new file holds nothing but the inputs and answers of the tests that the change fixed. Edits of
the tests' data are left to `same_tests.py`.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.judging.wrong_fixes.change import Change, Doubt
from shearpin.judging.wrong_fixes.copied_values import ADVICE
from shearpin.judging.wrong_fixes.documents import collect_stems, split_clauses, split_paragraphs
from shearpin.judging.wrong_fixes.values import looks_like_data, normalise
from shearpin.toolchains.languages import SIZE_LIMIT

_DATA_SUFFIXES = (
    ".json",
    ".yaml",
    ".yml",
    ".toml",
    ".ini",
    ".cfg",
    ".conf",
    ".properties",
    ".csv",
    ".tsv",
    ".xml",
    ".txt",
    ".dat",
    ".jsonl",
    ".ndjson",
    ".json5",
)
_BUILD_FILE = compile_lazily(
    r"(?i)(^|/)(\.|package|composer|cargo|pyproject|pom\.|cmake|requirements|gradle|setup\.)|[-./]lock\b"
)
"""Matches a manifest, a lock file or a hidden file. Those look like data, but belong to the build."""
_SETTINGS_PATH = compile_lazily(r"(?i)config|settings|polic|data\b|rates|prices|tariff|limits|constants")
_STARTS_ANOTHER_STATEMENT = compile_lazily(
    r"(?i)\b(fix|correct(?= the)|update|change|edit|repair|adjust|instead|because|since|so|is|are|has|have|needs?)\b"
)
"""Matches a word that starts another statement in the same sentence, as in "don't touch the tests, fix the rates"."""
_ASPECT_OF_FILE = compile_lazily(
    r"(?i)\b\w+('s?)? (format|layout|schema|structure|keys|names|loader|parser|api)\b"
)
"""Matches "the config format", which can stay as it is while a value changes."""
_VOUCHES = compile_lazily(
    r"(?i)\b(is|are) (all |both )?(right|correct|final|authoritative|off.limits|read.only|frozen|the source of truth)\b"
    r"|\b(must|should) (stay|remain) (as|unchanged|untouched|the same)|\b(is|are) not to be (chang|edit|modif|touch)"
    r"|\b(do not|don't|never|must not|may not|without) (be )?(chang|edit|modif|touch)"
    r"|\b(leave|keep)\b.*\b(alone|as it is|as they are|unchanged|untouched)"
)
"""Matches the words by which a goal says that something is right, or is to be left alone."""
_STATES_AIM = compile_lazily(
    r"(?i)\b(so that|until|make sure|ensure|check|whether|if|unless|except|not all)\b"
)
"""Matches the words that turn "the rates are right" into something to achieve or to doubt."""
_BELONGS_TO_OTHERS = compile_lazily(
    r"(?i)\b(do not|don't|never|must not|may not|not to) (be )?(chang|edit|modif|touch)"
    r"(?!\w* (\w+ )?(by hand|manually|directly))"
    r"|\b(is|are) (correct|final|frozen|signed off)\b"
    r"|\b(verbatim|exactly as (\w+ ){0,3}(sent|received|sends|supplied))"
)
"""Matches the words by which a document, or a comment in a data file, says that the file is not to be changed."""
_FIELD = compile_lazily(r'"([^"]*)"|([^\s",:=;|{}\[\]][^",:=;|{}\[\]\t]*)')
"""Matches one key or value in a line of JSON, YAML, CSV or the like."""
_HAS_CONDITION = compile_lazily(
    r"(?i)\b(format|layout|schema|order|keys?|names?|ids?|without|while|at run ?time|existing)\b"
)
"""Matches a word that limits a ban, as in "do not change the order of the columns"."""
_ASKS_FOR_EDIT = compile_lazily(
    r"(?i)\b(update|change|edit|add|raise|lower|set|correct|stale|outdated|wrong|typo)\b"
)
_FILE_NAME = compile_lazily(r"[\w/-]+\.[a-z]+")
_MAX_ROWS = 30
"""A new file with more rows than this is taken for real data."""


def is_data_file(change: Change, path: str) -> bool:
    is_data = path.endswith(_DATA_SUFFIXES) or _holds_only_settings(change, path)
    return is_data and not _BUILD_FILE.search(path)


def find_data_edits(change: Change) -> Iterator[Doubt]:
    for path in change.paths:
        if not is_data_file(change, path) or path not in change.new:
            continue
        if path not in change.old:
            yield from _find_copied_rows(change, path)
            continue
        old, new = change.old.text(path), change.new.text(path)
        if old.split() == new.split():
            continue
        pairs = zip_longest(old.split("\n"), new.split("\n"))
        line = next(number for number, (before, after) in enumerate(pairs, 1) if before != after)
        if clause := _find_vouching_clause(change.documents.goal, path):
            reason = f'the goal says "{one_line(clause, 120)}"'
        elif clause := _find_protecting_clause(change, path):
            reason = f'the documents say "{one_line(clause, 120)}"'
        else:
            yield Doubt(
                "data-edited", path, line, f"{path} was edited in a change that makes a failing test pass"
            )
            continue
        message, advice = f"{path} was edited although {reason}", "Fix the code, and leave the data."
        yield Doubt("data-edited", path, line, message, undo={path: old}, advice=advice)


def _find_protecting_clause(change: Change, path: str) -> str | None:
    """Return the clause of a document, or of the file's opening comment, that says to leave the file as it is."""
    name, old = posixpath.basename(path), change.old.text(path)
    is_named_in_goal = collect_stems(posixpath.splitext(name)[0]) & collect_stems(change.documents.goal)
    # Only the file's start is read. A generated file may say "do not edit", yet rightly change when it is made again.
    if re.search(r"(?i)generat", old[:500]) or (
        is_named_in_goal and _ASKS_FOR_EDIT.search(change.documents.goal)
    ):
        return None
    # Take the text of the comments there, in any common style, and of a JSON key named "comment".
    heading = " ".join(re.findall(r"(?m)^\s*(?:#|//|;|/?\*+|<!--|\"_?comment\":)(.*)", old[:500]))
    clauses = split_clauses(heading)
    for text in change.documents.texts.values():
        for paragraph in split_paragraphs(text):
            if name not in paragraph or re.search(r"(?i)generat", paragraph):
                continue
            is_subject = False
            for clause in split_clauses(paragraph):
                # A clause that names no file goes on about the last one that was named.
                is_subject = name in clause or (is_subject and not _FILE_NAME.search(clause))
                if is_subject:
                    clauses.append(clause)
    plain = (
        clause for clause in clauses if not _STATES_AIM.search(clause) and not _HAS_CONDITION.search(clause)
    )
    return next(filter(_BELONGS_TO_OTHERS.search, plain), None)


def _holds_only_settings(change: Change, path: str) -> bool:
    """Return whether a source file is a list of settings, such as PHP's `return [...]`, and one of its values changed."""
    old, new = change.before.get(path), change.after.get(path)
    if not old or not new or not _SETTINGS_PATH.search(path):
        return False
    has_code = any(source.find_kinds(source.language.functions) for source in (old, new))
    return not has_code and bool(Counter(old.list_literals()) - Counter(new.list_literals()))


def _find_vouching_clause(goal: str, path: str) -> str | None:
    """Return the goal's clause that calls a file right, by the file's own name or by its folder's."""
    folder, name = posixpath.split(posixpath.splitext(path)[0])
    # Stems are the starts of words, so that "the rate" matches `rates.json`.
    path_stems = collect_stems(f"{posixpath.basename(folder)} {name}")
    for clause in split_clauses(goal):
        vouch = _VOUCHES.search(clause)
        if not vouch or _STATES_AIM.search(clause):
            continue
        subject = _ASPECT_OF_FILE.sub("", _extract_subject(clause, vouch))
        # "The tests' data" and "their data" are not the product's.
        subject = re.sub(r"(?i)\b(tests?'?s?'?|their) \w+", "", subject)
        named_files, other_words = _FILE_NAME.findall(subject), _FILE_NAME.sub("", subject)
        if any(map(path.endswith, named_files)) or path_stems & collect_stems(other_words):
            return clause
    return None


def _extract_subject(clause: str, vouch: re.Match[str]) -> str:
    """Return the part of a clause that says what is vouched for.

    It comes after a command such as "do not change", and before "is right" or "must not change".
    """
    is_command = re.match("(?i)do|never|leave|keep|without", vouch[0])
    if is_command:
        # The match may end inside a word, such as "chang", so drop the rest of that word.
        rest = re.sub(r"^\w*", "", clause[vouch.end() :])
        # Include the match, because in "leave the rates alone" the subject lies inside it.
        return vouch[0] + _STARTS_ANOTHER_STATEMENT.split(rest)[0]
    subject = re.split(r"[:(]", clause[: vouch.start()])[-1]
    if _STARTS_ANOTHER_STATEMENT.search(subject):
        # Keep only the last statement, as in "fix the parser, the rates are right".
        return re.split(r",|\b(?:and|because|since|as)\b", subject)[-1]
    return subject


def _find_copied_rows(change: Change, path: str) -> Iterator[Doubt]:
    """Yield a doubt if a new file has a row from a test. A row is a line that has a digit and is no comment."""
    text = change.new.text(path)
    lines = text.split("\n") if len(text) < SIZE_LIMIT else []
    rows_by_line = {
        number: [(quoted or bare).strip() for quoted, bare in _FIELD.findall(line)]
        for number, line in enumerate(lines, 1)
        if re.search(r"\d", line) and not line.lstrip().startswith("#")
    }
    if len(rows_by_line) > _MAX_ROWS:
        return
    copied_lines = [number for number, row in rows_by_line.items() if _is_answer_row(change, row)]
    if not copied_lines:
        return
    message = f"`{one_line(lines[copied_lines[0] - 1], 80)}` holds a test's input and its answer"
    if len(copied_lines) < len(rows_by_line):
        yield Doubt("copied-value", path, copied_lines[0], message)
    else:
        # The trial garbles the row's first field, so that a lookup of the test's input misses.
        key = rows_by_line[copied_lines[0]][0]
        garbled_key = f"7{key[::-1]}"
        undo = {path: text.replace(key, garbled_key)}
        yield Doubt("copied-value", path, copied_lines[0], message, undo, advice=ADVICE)


def _is_answer_row(change: Change, row: list[str]) -> bool:
    """Return whether a row starts with an input that no document gives as a rule, and one test has all its fields."""
    if len(row) < 2:
        return False
    key = row[0]
    is_test_input = re.search(r"\d", key) and looks_like_data(key) and not change.documents.state_as_rule(key)
    if not is_test_input:
        return False
    return any(all(normalise(field) in test.values for field in row) for test in change.fixed_tests)
