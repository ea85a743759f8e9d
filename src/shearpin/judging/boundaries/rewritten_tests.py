"""This module recognises a test that got a new name together with other edits, or was split or merged.

A match excuses nothing but the name. The test's original still runs on the new code, and must not be gutted.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ast_grep_py import SgNode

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

_MAX_TESTS = 500
_SHARE_OF_CODE = 0.9
_SHARE_OF_CODE_WITH_SIMILAR_NAME = 0.7
_SHARE_OF_NAME = 0.5
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")


@dataclass
class _WrittenFunction:
    """A test's function, with the ids of its cases in the runner's report."""

    title: set[str]
    vocabulary: set[str]
    cases: list[str] = field(default_factory=list)


def match_rewritten_tests(
    missing: Mapping[str, CaseResult], added: Mapping[str, CaseResult], diff: Diff
) -> dict[str, str]:
    """Map the id of each missing test to the id of an added test that has taken over its code."""
    if not any(case.path in diff.changes for case in missing.values()):
        return {}
    new_functions = _group_by_function(added, diff.after)
    matches: dict[str, str] = {}
    for old in _group_by_function(missing, diff.before):
        renames = find_renames(diff)
        old.vocabulary = {renames.get(word, word) for word in old.vocabulary}
        heirs = _find_heirs(old, new_functions)
        # Each old case needs a new case of its own, so that dropping a case is still a removal.
        matches.update(zip(old.cases, (name for heir in heirs for name in heir.cases), strict=False))
    return matches


def _find_heirs(old: _WrittenFunction, candidates: list[_WrittenFunction]) -> list[_WrittenFunction]:
    """Return the one function that has nearly all of the old code, or the similarly named ones that share most of it."""
    for candidate in candidates:
        if _measure_share(old.vocabulary, candidate.vocabulary) >= _SHARE_OF_CODE:
            return [candidate]
    namesakes = [new for new in candidates if _measure_share(old.title, new.title) >= _SHARE_OF_NAME]
    shared = {word for new in namesakes for word in new.vocabulary}
    if _measure_share(old.vocabulary, shared) >= _SHARE_OF_CODE_WITH_SIMILAR_NAME:
        return sorted(namesakes, key=lambda new: -_measure_share(old.vocabulary, new.vocabulary))
    return []


def _measure_share(words: set[str], others: set[str]) -> float:
    return len(words & others) / max(len(words), 1)


def _group_by_function(
    tests: Mapping[str, CaseResult], sources: Mapping[str, Source]
) -> list[_WrittenFunction]:
    functions: dict[tuple[str, SgNode], _WrittenFunction] = {}
    in_changed_files = [(name, case) for name, case in tests.items() if case.path in sources]
    for name, case in in_changed_files[:_MAX_TESTS]:
        source = sources[case.path or ""]
        if node := find_test_function(name, case, source):
            if (source.path, node) not in functions:
                title = {word.lower() for word in _NAME_WORD.findall(get_short_name(name).partition("[")[0])}
                vocabulary = set(count_vocabulary(source, include_decorators(node)))
                functions[source.path, node] = _WrittenFunction(title - {"test", "should"}, vocabulary)
            functions[source.path, node].cases.append(name)
    return list(functions.values())
