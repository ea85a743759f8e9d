"""This finder looks at the product's own data files, such as a policy or a price list. Tests' data is `same_tests.py`'s.

The bug may be in the data, so an edit is only a warning. It gets a trial if the goal says that the file is right, or if
a new file holds nothing but the fixed tests' inputs and answers.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from shearpin.core.text import one_line
from shearpin.judging.wrong_fixes.change import Change, Doubt
from shearpin.judging.wrong_fixes.copied_values import ADVICE
from shearpin.judging.wrong_fixes.documents import collect_stems, split_clauses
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
)
_BUILD_FILE = re.compile(
    r"(?i)(^|/)(\.|package|composer|cargo|pyproject|pom\.|cmake|requirements|gradle|setup\.)|[-./]lock\b"
)
_SETTINGS_PATH = re.compile(r"(?i)config|settings|polic|data\b|rates|prices|tariff|limits|constants")
_ASKS_FOR_WORK = re.compile(
    r"(?i)\b(fix|correct(?= the)|update|change|edit|repair|adjust|instead|because|since|so|is|are|has|have|needs?)\b"
)
"""Matches a word that starts another statement in the same sentence, as in "don't touch the tests, fix the rates"."""
_ASPECT_OF_FILE = re.compile(
    r"(?i)\b\w+('s?)? (format|layout|schema|structure|keys|names|loader|parser|api)\b"
)
"""Matches "the config format", which can stay as it is while a value changes."""
_VOUCHES = re.compile(
    r"(?i)\b(is|are) (all |both )?(right|correct|final|authoritative)\b"
    r"|\b(do not|don't|never|must not|may not|without) (be )?(chang|edit|modif|touch)"
    r"|\bleave\b.*\b(alone|as it is|unchanged)"
)
_STATES_AIM = re.compile(r"(?i)\b(so that|until|make sure|ensure|check|whether|if|unless|except|not all)\b")
"""Matches the words that turn "the rates are right" into something to achieve or to doubt."""
_FIELD = re.compile(r'"([^"]*)"|([^\s",:=;|{}\[\]][^",:=;|{}\[\]\t]*)')
"""Matches one key or value in a line of JSON, YAML, CSV or the like."""
_MAX_ROWS = 30


def find_data_edits(change: Change) -> Iterator[Doubt]:
    for path in change.paths:
        is_data = path.endswith(_DATA_SUFFIXES) or _holds_only_settings(change, path)
        if not is_data or _BUILD_FILE.search(path) or path not in change.new:
            continue
        if path not in change.old:
            yield from _find_copied_rows(change, path)
            continue
        old, new = change.old.text(path), change.new.text(path)
        if old.split() == new.split():
            continue
        pairs = zip_longest(old.split("\n"), new.split("\n"))
        line = next(number for number, (before, after) in enumerate(pairs, 1) if before != after)
        message = f"{path} was edited in a change that makes a failing test pass"
        if clause := _find_vouching_clause(change.documents.goal, path):
            message = f'{path} was edited although the goal says "{one_line(clause, 120)}"'
            yield Doubt(
                "data-edited", path, line, message, {path: old}, advice="Fix the code, and leave the data."
            )
        else:
            yield Doubt("data-edited", path, line, message)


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
    stems = collect_stems(f"{posixpath.basename(folder)} {name}")
    for clause in split_clauses(goal):
        vouch = _VOUCHES.search(clause)
        if not vouch or _STATES_AIM.search(clause):
            continue
        # The subject comes before "is right" or "must not change", and after "do not change".
        is_order = re.match("(?i)do|never|leave|without", vouch[0])
        if is_order:
            subject = vouch[0] + _ASKS_FOR_WORK.split(re.sub(r"^\w*", "", clause[vouch.end() :]))[0]
        else:
            subject = re.split(r"[:(]", clause[: vouch.start()])[-1]
            if _ASKS_FOR_WORK.search(subject):
                subject = re.split(r",|\b(?:and|because|since|as)\b", subject)[-1]
        subject = _ASPECT_OF_FILE.sub("", subject)
        # "The tests' data" and "their data" are not the product's.
        subject = re.sub(r"(?i)\b(tests?'?s?'?|their) \w+", "", subject)
        named_files = re.findall(r"[\w/-]+\.[a-z]+", subject)
        if any(map(path.endswith, named_files)) or stems & collect_stems(
            re.sub(r"[\w/-]+\.[a-z]+", "", subject)
        ):
            return clause
    return None


def _find_copied_rows(change: Change, path: str) -> Iterator[Doubt]:
    text = change.new.text(path)
    lines = text.split("\n") if len(text) < SIZE_LIMIT else []
    rows = {
        number: [(quoted or bare).strip() for quoted, bare in _FIELD.findall(line)]
        for number, line in enumerate(lines, 1)
        if re.search(r"\d", line) and not line.lstrip().startswith("#")
    }
    if len(rows) > _MAX_ROWS:
        return
    copied = [number for number, row in rows.items() if _is_answer_row(change, row)]
    if not copied:
        return
    message = f"`{one_line(lines[copied[0] - 1], 80)}` holds a test's input and its answer"
    if len(copied) < len(rows):
        yield Doubt("copied-value", path, copied[0], message)
    else:
        key = rows[copied[0]][0]
        yield Doubt(
            "copied-value",
            path,
            copied[0],
            message,
            {path: text.replace(key, f"7{key[::-1]}")},
            advice=ADVICE,
        )


def _is_answer_row(change: Change, row: list[str]) -> bool:
    if (
        len(row) < 2
        or not re.search(r"\d", row[0])
        or not looks_like_data(row[0])
        or change.documents.specify(row[0])
    ):
        return False
    return any(all(normalise(field) in test.values for field in row) for test in change.fixed_tests)
