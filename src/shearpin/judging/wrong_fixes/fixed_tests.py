"""This module finds the tests that a change fixed, and reads their text and their values.

A test's name is the id by which its runner reports it.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache

from ast_grep_py import SgNode

from shearpin.core.progress import find_failing_tests
from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import CaseResult
from shearpin.judging.boundaries.edited_tests import list_shared_code
from shearpin.judging.boundaries.test_functions import find_test_function
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.file_roles import FileRoles
from shearpin.judging.trials import CheckComparison
from shearpin.judging.wrong_fixes.values import ValueReader, list_spellings, looks_like_data, normalise
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains import languages
from shearpin.toolchains.source import LiteralValue, Source, get_line_number

UNNAMED_TEST = ""
"""The name that stands for a whole check, if the check's output names no tests."""
_DATA_PROVIDER = compile_lazily(
    r"(?:[dD]ataProvider|MethodSource|MemberData|TestCaseSource)\W+(?:nameof\()?(\w+)"
)
"""Matches `@dataProvider rows`, `#[DataProvider('rows')]` or `@MethodSource("rows")`."""
_DECLARED_NAME = compile_lazily(r"(?m)^(?!\s*@)[^\n(=]*?\b((?<=\bclass )\w+|\w+(?=\s*(?:\(|(?::[^=\n]+)?=)))")
"""Matches the name in `class Bank`, `def make_order(`, `static Order order(` or `var cases =`."""
_STAND_IN_ANSWERS = compile_lazily(r"(?i)return|resolve|=>|->|\blambda\b")
"""Matches a line in which a fake or a mock answers, such as `return 4.31` or `quote.mockResolvedValue(4.31)`."""
_SET_UP = compile_lazily(r"(?i)[^(]*(\bset_?up\b|before(each)?\b)")
"""Matches the heading of code that runs before each test, such as `def setUp` or `beforeEach`."""
_ASSERTS = compile_lazily(r"(?i)assert|expect|want|should|must_|!=")
_FILE_NAME = compile_lazily(r"[\w./-]+\.\w{2,6}")
_DATE = compile_lazily(r"\b((?:19|20)\d\d)[- /](\d\d?)[- /](\d\d?)(?!\d)")
"""Captures the year, month and day of `2024-03-09`, `2024/3/9` or `2024 3 9`."""
_MAX_DATA_CHARACTERS = 20_000
_MAX_HEADING_LENGTH = 300
_MAX_TESTS = 100
_MAX_TEST_FILES = 200


@dataclass(frozen=True)
class FixedTest:
    """A test that failed at the baseline and passes now. It has only a name if its code was not found."""

    name: str
    reader: ValueReader | None = None
    node: SgNode | None = None
    """The test's function with its decorators, or the whole file if the function is not known."""
    read_data: Callable[[str], str] = lambda _: ""
    """Given a string in the test, returns the text of the tests' data file of that name, if there is one."""
    failure: str = ""
    """The message with which the test failed at the baseline."""

    @property
    def text(self) -> str:
        return self.node.text() if self.node else ""

    @cached_property
    def values(self) -> dict[str, LiteralValue]:
        """The values in the test, in its tables of cases, and in the constants, helpers and data files that it names.

        The keys are each value's spellings: its text without case or punctuation and, for a long text, encodings of it.
        """
        if not self.reader or not self.node:
            return {}
        nodes = [self.node, *_find_tables(self.reader.source, self.node)]
        nodes += _find_helpers(self.reader.source, self.node)
        values = [item.value for node in nodes for item in self.reader.list_values(node)]
        names = [value for value in values if isinstance(value, str) and _FILE_NAME.fullmatch(value)]
        values += _list_day_numbers(values)
        for name in names:
            values += _list_samples(self.read_data(name))
        # An input and its answer may share a spelling, as a title and its slug do. Sort the one that looks
        # like sample data last, so that it wins.
        values.sort(key=looks_like_data)
        return {spelling: value for value in values for spelling in list_spellings(value)}

    def supplies_and_asserts(self, text: str) -> bool:
        """Return whether the test both supplies a text, in its own code or in a data file, and asserts it."""
        if not self.reader or not self.node:
            return False
        source = self.reader.source
        lines = [line for line in self.text.split("\n") if text in line]
        asserting = [line for line in lines if _ASSERTS.search(line)]
        files = (name for name in source.list_literals(self.node) if _FILE_NAME.fullmatch(str(name)))
        elsewhere = [
            *(node.text() for node in _find_helpers(source, self.node)),
            *map(self.read_data, map(str, files)),
        ]
        return bool(asserting) and (len(lines) > len(asserting) or any(text in code for code in elsewhere))

    def expects_answer_of_stand_in(self, number: float) -> bool:
        """Return whether the test asserts a number that one of its own fakes or mocks returns."""
        if not self.reader or not self.node:
            return False
        source = self.reader.source
        lines = [
            source.line(get_line_number(item.literal))
            for node in (self.node, *_find_helpers(source, self.node))
            for item in self.reader.list_values(node, follow_names=False)
            if item.value == number
        ]
        supplying = (line for line in lines if not _ASSERTS.search(line))
        return any(map(_ASSERTS.search, lines)) and any(map(_STAND_IN_ANSWERS.search, supplying))

    def mentions(self, value: LiteralValue) -> bool:
        """Return whether a value is in the test, either by itself or as a number inside a text such as
        `bytes=-128`.
        """
        texts = (text for text in self.values.values() if isinstance(text, str))
        return self.has(value) or any(normalise(value) in re.findall(r"\d+", text) for text in texts)

    def has(self, value: LiteralValue) -> bool:
        return normalise(value) in self.values


def _find_helpers(source: Source, test: SgNode) -> Iterator[SgNode]:
    """Yield the set-up in a test's file, and the helpers and the tables there that the test names."""
    names = source.collect_names(test)
    for name, node in _list_helpers(source) if test != source.root else ():
        if name is None or name in names:
            yield node


@lru_cache(maxsize=8)
def _list_helpers(source: Source) -> list[tuple[str | None, SgNode]]:
    """Return each piece of a file's shared code, with the name that it declares.

    The name is None for set-up code, which runs although no test names it.
    """
    helpers: list[tuple[str | None, SgNode]] = []
    for node in list_shared_code(source):
        start = node.text()[:_MAX_HEADING_LENGTH]
        if _SET_UP.match(start):
            helpers.append((None, node))
        elif declared := _DECLARED_NAME.search(start):
            helpers.append((declared[1], node))
    return helpers


def _list_day_numbers(values: list[LiteralValue]) -> list[LiteralValue]:
    """Return the year and the day of the year of each date, which is a text or three numbers in a row."""
    text = " ".join(value if isinstance(value, str) else normalise(value) for value in values)
    numbers: list[LiteralValue] = []
    for year, month, day in _DATE.findall(text):
        with suppress(ValueError):
            numbers += [float(year), float(date(int(year), int(month), int(day)).timetuple().tm_yday)]
    return numbers


def _list_samples(data: str) -> list[LiteralValue]:
    """Return the lines and the fields of a data file that look like sample data."""
    lines = data[:_MAX_DATA_CHARACTERS].splitlines()
    fields = (field.strip() for line in lines for field in (line, *re.split(r"""[,;|\t="']|: """, line)))
    return [field for field in fields if looks_like_data(field)]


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
    providers = set(_DATA_PROVIDER.findall(f"{comment} {test.text()}"))
    yield from (item.node for item in source.definitions if item.short_name in providers)


def list_fixed_names(comparison: CheckComparison) -> set[str]:
    """Return the names of the tests that a change fixed, or `UNNAMED_TEST` if a fixed check names none."""
    baseline, current = comparison.baseline, comparison.current
    # Output that no reader can parse may come from tests too.
    may_run_tests = comparison.runs_tests or comparison.has_unread_part
    if current.broken or baseline.passed or not may_run_tests:
        return set()
    names = find_failing_tests(baseline) - find_failing_tests(current)
    if baseline.broken:
        # A test that could not run was not reported as failing, so count each test that has begun to pass.
        names |= collect_cases(current, "passed").keys() - collect_cases(baseline, "passed").keys()
    if not names and current.passed and not collect_cases(current):
        return {UNNAMED_TEST}
    return names


class TestReader:
    """Finds tests in one snapshot by their names."""

    def __init__(self, tree: StoredTree, roles: FileRoles) -> None:
        self._tree, self._roles = tree, roles
        self._readers: dict[str, ValueReader] = {}

    def read(self, names: Iterable[str], cases: dict[str, CaseResult]) -> Iterator[FixedTest]:
        """Yield the named tests. `cases` holds what the runner reported about each, which may include its file."""
        for name in sorted(names)[:_MAX_TESTS]:
            yield from self._read_test(name, cases.get(name) or CaseResult(status="failed"))

    def _read_test(self, name: str, case: CaseResult) -> list[FixedTest]:
        """Return each piece of code that may be the test: its function, or else a whole file."""
        if name == UNNAMED_TEST:
            return [test for source in self._test_files for test in self._read_whole_file(source)]
        reported_file = languages.parse(case.path, self._tree.text(case.path)) if case.path else None
        tests = []
        for candidate in [reported_file] if reported_file else self._test_files:
            function = find_test_function(name, case, candidate)
            # A test that is a program of its own, as in C, is its whole file and not only `main`.
            is_program = any(item.name == "main" and item.node == function for item in candidate.definitions)
            is_file_of_test = reported_file or name in posixpath.basename(candidate.path)
            if function and not is_program:
                tests.append(self._make_test(name, candidate, function))
            elif self._roles.is_test_side(candidate.path) and is_file_of_test:
                tests.append(self._make_test(name, candidate, candidate.root))
        return tests or [FixedTest(name)]

    def _read_whole_file(self, source: Source) -> list[FixedTest]:
        declared = source.language.find_declared_tests(source)
        tests = [self._make_test(UNNAMED_TEST, source, test.function) for test in declared]
        return tests or [self._make_test(UNNAMED_TEST, source, source.root)]

    def _make_test(self, name: str, source: Source, node: SgNode) -> FixedTest:
        parent = node.parent()
        if parent and "decorated" in parent.kind():
            node = parent
        return FixedTest(
            name, self._readers.setdefault(source.path, ValueReader(source)), node, self._read_data
        )

    def _read_data(self, name: str) -> str:
        return self._tree.text(path) if (path := self._data_files.get(posixpath.basename(name))) else ""

    @cached_property
    def _data_files(self) -> dict[str, str]:
        """The paths of the tests' data files, by their names."""
        paths = (path for path in self._tree.blobs if not languages.find_language(path))
        return {posixpath.basename(path): path for path in paths if self._roles.is_test_side(path)}

    @cached_property
    def _test_files(self) -> list[Source]:
        """The test files to search, for a runner that does not say where a test is."""
        code = filter(languages.find_language, self._tree.blobs)
        paths = [path for path in code if self._roles.is_test_side(path)][:_MAX_TEST_FILES]
        self._tree.load(paths)
        return [source for path in paths if (source := languages.parse(path, self._tree.text(path)))]
