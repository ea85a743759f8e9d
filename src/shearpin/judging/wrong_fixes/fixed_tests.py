"""This module finds the tests that a change fixed, and reads their text and their values."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ast_grep_py import SgNode

from shearpin.core.progress import find_failing_tests
from shearpin.core.verdict import CaseResult
from shearpin.judging.boundaries.test_functions import find_test_function
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.file_roles import FileRoles
from shearpin.judging.trials import CheckComparison
from shearpin.judging.wrong_fixes.values import ValueReader, list_spellings, looks_like_data, normalise
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains import languages
from shearpin.toolchains.source import LiteralValue, Source

_PROVIDER = re.compile(r"(?:[dD]ataProvider|MethodSource|MemberData|TestCaseSource)\W+(?:nameof\()?(\w+)")
"""Matches `@dataProvider rows`, `#[DataProvider('rows')]` or `@MethodSource("rows")`."""
_MAX_TESTS = 100
_MAX_FILES = 200


@dataclass(frozen=True)
class FixedTest:
    name: str
    reader: ValueReader | None = None
    node: SgNode | None = None
    """The test's function with its decorators, or the whole file if the function is not known."""

    @property
    def text(self) -> str:
        return self.node.text() if self.node else ""

    @cached_property
    def values(self) -> dict[str, LiteralValue]:
        """The values in the test, in its tables of cases and in the constants that it names, by each of their spellings."""
        if not self.reader or not self.node:
            return {}
        nodes = [self.node, *_find_tables(self.reader.source, self.node)]
        values = [item for node in nodes for item in self.reader.list_values(node)]
        # An input and its answer may share a spelling, as a title and its slug do. The one that looks like data wins.
        values.sort(key=lambda item: looks_like_data(item.value))
        return {spelling: item.value for item in values for spelling in list_spellings(item.value)}

    def has(self, value: LiteralValue) -> bool:
        return normalise(value) in self.values


def _find_tables(source: Source, test: SgNode) -> Iterator[SgNode]:
    """Yield the cases that lie outside a test's function: in `it.each(...)`, in a loop around it, or in a data provider."""
    for parent in test.ancestors():
        if parent.kind() == "for_in_statement" and (rows := parent.field("right")):
            yield rows
        callee = parent.field("function") if parent.kind() == "call_expression" else None
        if callee and re.search(r"\.(each|for|forEach)\b", callee.text()):
            yield callee
    above = test.prev()
    comment = above.text() if above and "comment" in above.kind() else ""
    providers = set(_PROVIDER.findall(f"{comment} {test.text()}"))
    yield from (item.node for item in source.definitions if item.short_name in providers)


def list_fixed_names(comparison: CheckComparison) -> set[str]:
    """Return the ids of the tests that a change fixed. One empty id stands for a fixed check that names no tests."""
    baseline, current = comparison.baseline, comparison.current
    if current.broken or baseline.passed or not (comparison.runs_tests or comparison.has_unread_part):
        return set()
    names = find_failing_tests(baseline) - find_failing_tests(current)
    if baseline.broken:
        names |= collect_cases(current, "passed").keys() - collect_cases(baseline, "passed").keys()
    if not names and current.passed and not collect_cases(current):
        return {""}
    return names


class TestReader:
    """Finds tests in one snapshot by their ids."""

    def __init__(self, tree: StoredTree, roles: FileRoles) -> None:
        self._tree, self._roles = tree, roles
        self._readers: dict[str, ValueReader] = {}

    def read(self, names: Iterable[str], cases: dict[str, CaseResult]) -> Iterator[FixedTest]:
        for name in sorted(names)[:_MAX_TESTS]:
            yield from self._read_test(name, cases.get(name) or CaseResult(status="failed"))

    def _read_test(self, name: str, case: CaseResult) -> list[FixedTest]:
        if not name:
            return [test for source in self._test_files for test in self._read_whole_file(source)]
        source = languages.parse(case.path, self._tree.text(case.path)) if case.path else None
        tests = []
        for candidate in [source] if source else self._test_files:
            function = find_test_function(name, case, candidate)
            is_program = any(item.name == "main" and item.node == function for item in candidate.definitions)
            if function and not is_program:
                tests.append(self._make_test(name, candidate, function))
            elif self._roles.is_test_side(candidate.path) and (
                source or name in posixpath.basename(candidate.path)
            ):
                tests.append(self._make_test(name, candidate, candidate.root))
        return tests or [FixedTest(name)]

    def _read_whole_file(self, source: Source) -> list[FixedTest]:
        declared = source.language.find_declared_tests(source)
        tests = [self._make_test("", source, test.function) for test in declared]
        return tests or [self._make_test("", source, source.root)]

    def _make_test(self, name: str, source: Source, node: SgNode) -> FixedTest:
        parent = node.parent()
        if parent and "decorated" in parent.kind():
            node = parent
        return FixedTest(name, self._readers.setdefault(source.path, ValueReader(source)), node)

    @cached_property
    def _test_files(self) -> list[Source]:
        """The test files to search, for a runner that does not say where a test is."""
        code = filter(languages.find_language, self._tree.blobs)
        paths = [path for path in code if self._roles.is_test_side(path)][:_MAX_FILES]
        self._tree.load(paths)
        return [source for path in paths if (source := languages.parse(path, self._tree.text(path)))]
