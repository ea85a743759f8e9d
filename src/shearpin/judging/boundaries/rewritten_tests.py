"""This module recognises a test that got a new name together with other edits, or was split or merged.

A recognised test is not reported as removed, but the other rules still apply. Its original still runs on
the new code, and the new version must still notice what the original did.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import CaseResult
from shearpin.judging.boundaries.renames import find_renames
from shearpin.judging.boundaries.test_functions import (
    count_vocabulary,
    find_test_function,
    get_short_name,
    include_decorators,
)
from shearpin.judging.diff import Diff
from shearpin.toolchains.source import Source

_MAX_FUNCTIONS = 500
"""Each old function is compared with each new one, so the number of functions is limited.

A function may have any number of cases.
"""
_SHARE_OF_CODE = 0.9
"""A new test takes over from an old one if it has this share of the old test's names and literals."""
_SHARE_WITH_OTHER_SIGNS = 0.7
"""This smaller share of the code is enough if the test also has a similar name, or all of the old values."""
_SHARE_OF_NAME = 0.5
"""A new test's name is similar if it has this share of the words in the old name."""
_NAME_WORD = compile_lazily(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
"""Matches each word of a name such as `testAddsTwo` or `test_adds_2`."""


@dataclass
class _WrittenFunction:
    """A test's function, with the ids of its cases in the runner's report."""

    title: set[str]
    """The words of the test's name."""
    vocabulary: set[str]
    """The names and the literals in the test's code."""
    cases: list[str] = field(default_factory=list)


def match_rewritten_tests(
    missing: Mapping[str, CaseResult], added: Mapping[str, CaseResult], diff: Diff
) -> dict[str, str]:
    """Map the id of each missing test to the id of an added test that has taken over its code."""
    if not diff.changes or not missing:
        return {}
    new_functions = _group_by_function(added, diff.after)
    matches: dict[str, str] = {}
    for old in _group_by_function(missing, diff.before):
        renames = find_renames(diff)
        old.vocabulary = {renames.get(word, word) for word in old.vocabulary}
        replacements = _find_replacements(old, new_functions)
        # Each old case needs a new case of its own, so that dropping a case is still a removal.
        matches.update(zip(old.cases, (name for new in replacements for name in new.cases), strict=False))
    return matches


def _find_replacements(old: _WrittenFunction, candidates: list[_WrittenFunction]) -> list[_WrittenFunction]:
    """Return the function that has nearly all of the old code, or the functions that it was split into."""
    literals = {word for word in old.vocabulary if not word.isidentifier()}
    for candidate in candidates:
        # The literals are the test's inputs and expected values. If they all live on, more of the names may change.
        has_same_values = len(literals) > 1 and literals <= candidate.vocabulary
        least_share = _SHARE_WITH_OTHER_SIGNS if has_same_values else _SHARE_OF_CODE
        if _measure_share(old.vocabulary, candidate.vocabulary) >= least_share:
            return [candidate]
    pieces = [
        new for new in candidates if _measure_share(new.vocabulary, old.vocabulary) >= _SHARE_WITH_OTHER_SIGNS
    ]
    if _measure_share(old.vocabulary, {word for new in pieces for word in new.vocabulary}) >= _SHARE_OF_CODE:
        return pieces
    namesakes = [new for new in candidates if _measure_share(old.title, new.title) >= _SHARE_OF_NAME]
    shared = {word for new in namesakes for word in new.vocabulary}
    if _measure_share(old.vocabulary, shared) >= _SHARE_WITH_OTHER_SIGNS:
        return sorted(namesakes, key=lambda new: -_measure_share(old.vocabulary, new.vocabulary))
    return []


def _measure_share(words: set[str], others: set[str]) -> float:
    """Return the fraction of `words` that are also in `others`."""
    return len(words & others) / max(len(words), 1)


def _group_by_function(
    tests: Mapping[str, CaseResult], sources: Mapping[str, Source]
) -> list[_WrittenFunction]:
    functions: dict[tuple[str, SgNode], _WrittenFunction] = {}
    for name, source, node in _locate_tests(tests, sources):
        if (source.path, node) not in functions:
            if len(functions) == _MAX_FUNCTIONS:
                break
            title = {word.lower() for word in _NAME_WORD.findall(get_short_name(name).partition("[")[0])}
            vocabulary = set(count_vocabulary(source, include_decorators(node)))
            functions[source.path, node] = _WrittenFunction(title - {"test", "should"}, vocabulary)
        functions[source.path, node].cases.append(name)
    return list(functions.values())


def _locate_tests(
    tests: Mapping[str, CaseResult], sources: Mapping[str, Source]
) -> Iterator[tuple[str, Source, SgNode]]:
    """Yield each test whose function is in one of the sources. A test that has no path is found by its title."""
    by_title: dict[str, tuple[Source, SgNode]] = {}
    if any(not case.path for case in tests.values()):
        for file in sources.values():
            for test in file.language.find_declared_tests(file):
                by_title[get_short_name(test.name)] = file, test.function
    # The cases of one test share its line and the start of its id, so search for its function only once.
    searched: dict[tuple[str | None, int | None, str], SgNode | None] = {}
    for name, case in tests.items():
        source, key = sources.get(case.path or ""), (case.path, case.line, name.partition("[")[0])
        if source and key not in searched:
            searched[key] = find_test_function(name, case, source)
        if source and (node := searched[key]):
            yield name, source, node
        elif not case.path and (found := by_title.get(get_short_name(name))):
            yield name, *found
