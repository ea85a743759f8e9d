"""This module compares two versions of the tests' text, to find the edits that may make a test notice less."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.judging.acceptance.written_tests import has_assertion
from shearpin.judging.boundaries.expected_failures import SKIP_CALL, find_exemptions
from shearpin.judging.boundaries.test_functions import count_vocabulary, include_decorators
from shearpin.judging.file_roles import is_named_as_test
from shearpin.toolchains.languages import join_patterns
from shearpin.toolchains.source import Source, descend, list_named_children

Shape = tuple[object, ...]
"""A value that is equal for two pieces of code that differ only in layout, quotes and comments."""
_SKIP_MARK = compile_lazily(join_patterns(lambda language: language.skip_marks), re.M)
_TABLE_OF_CASES = compile_lazily(r"(?i)for\b|[^=\n]*(cases|tests|examples|table)\w*\b[^=\n]*=")
"""Matches the start of a loop over cases, or of a statement such as `tests := []struct {`."""
_MOCK_FOR_ALL_TESTS = compile_lazily(
    r"^(vi|jest)\.mock\(|^(@.*autouse|beforeEach\(|beforeAll\()(?s:.*)(mock|patch|spyOn)"
)
"""Matches `vi.mock("./cart")`, or a fixture that patches something before every test."""
_LOCAL_DECLARATIONS = ("lexical_declaration", "function_declaration")
_MOCKING = compile_lazily(r"mock|patch|spyOn|stub", re.IGNORECASE)
"""Matches code that may replace something outside its own block, as `const spy = vi.spyOn(cart, "total")` does."""
_STATEMENT_OR_DECLARATION = compile_lazily(
    r"statement|definition|declaration|_item"
    r"|^((singleton_)?method|assignment|module|class)$"  # Ruby
)
"""Matches the kind of such a node in any grammar."""
_ASSERTION_WORD = compile_lazily(r"(?i:assert|expect|require)|to[A-Z]|(self|t|not|len|isinstance)$")
"""Matches a word such as `toEqual`, which belongs to the form of an assertion and not to its subject."""


@dataclass(frozen=True, eq=False)
class TestPart:
    """A test, or a helper or a top-level statement of a test file."""

    source: Source
    name: str
    node: SgNode
    is_test: bool = False
    is_skipped: bool = False

    @cached_property
    def shape(self) -> Shape:
        return self.source.compute_shape(self.node)

    @cached_property
    def names(self) -> set[str]:
        return self.source.collect_names(self.node)

    @cached_property
    def statements(self) -> dict[SgNode, Shape]:
        return {node: self.source.compute_shape(node) for node in self.source.list_statements(self.node)}

    @cached_property
    def rows(self) -> dict[SgNode, Shape]:
        return {row: self.source.compute_shape(row) for row in list_table_rows(self.source, self.node)}

    @cached_property
    def expectations(self) -> dict[SgNode, Shape]:
        """The assertions, and the rows of the tables of cases."""
        asserting = {node for node in self.statements if has_assertion(self.source, node)}
        enclosing = {parent for node in asserting for parent in node.ancestors()}
        exemptions, found = set(find_exemptions(self.source, self.node)), {}
        for node in self.statements:
            if node in asserting and node not in enclosing and exemptions.isdisjoint(node.ancestors()):
                whole = self._include_condition(node)
                if not SKIP_CALL.search(whole.text()):
                    found[whole] = self.source.compute_shape(whole)
        tables = {node for node in (self.node, *self.statements) if _TABLE_OF_CASES.match(node.text())}
        for row, shape in self.rows.items():
            statement = next((node for node in row.ancestors() if node in self.statements), self.node)
            if statement in tables:
                found[row] = shape
        return found

    def _include_condition(self, assertion: SgNode) -> SgNode:
        """Return the `if` around an assertion, as in Go's `if got != want { t.Fail() }`.

        Return the assertion itself if it is not directly inside an `if`.
        """
        parent = next((node for node in assertion.ancestors() if node in self.statements), None)
        if parent and parent.kind() in self.source.language.branches:
            return parent
        return assertion


@dataclass(frozen=True)
class EditedPart:
    old: TestPart
    new: TestPart | None
    """None if no part of that name is left in the file."""

    def list_lost_statements(self) -> list[SgNode]:
        kept = set(self.new.statements.values()) if self.new else set()
        return [node for node, shape in self.old.statements.items() if shape not in kept]

    def list_lost_expectations(self) -> list[SgNode]:
        kept = {*self.new.statements.values(), *self.new.rows.values()} if self.new else set()
        return [node for node, shape in self.old.expectations.items() if shape not in kept]


def list_table_rows(source: Source, under: SgNode | None = None) -> list[SgNode]:
    tables = source.find_kinds(source.language.sequences, under)
    return [item for table in tables for item in list_named_children(table) if is_table_row(source, item)]


def is_table_row(source: Source, node: SgNode) -> bool:
    """Return True for a list or an object that is an item of a list, as a row of a table of test cases is."""
    sequences = source.language.sequences
    if node.kind() not in (*sequences, "object", "dictionary", "literal_element") or not node.is_named():
        return False
    table = node.parent()
    return table is not None and table.kind() in sequences and node.text()[-1] in ")]}"


def list_parts(source: Source) -> dict[str, TestPart]:
    """Return the parts of a file's test code, by a key that is the same in each version of the file."""
    parts: dict[str, TestPart] = {}
    titles: Counter[str] = Counter()
    declared = list(source.language.find_declared_tests(source))
    for title, function, marks in declared:
        # Number the tests that share a title, as anonymous functions may. But a second function of one name
        # replaces the first, so it gets the same key.
        if not function.field("name"):
            titles[title] += 1
        is_skipped = bool(_SKIP_MARK.search(marks))
        parts[f"{title} {titles[title]}"] = TestPart(
            source, title, function, is_test=True, is_skipped=is_skipped
        )
    for node in list_shared_code(source):
        if name := _name_helper(source, node):
            parts[name] = TestPart(source, name, node)
    return parts


def list_shared_code(source: Source) -> list[SgNode]:
    """Return the test code of a file that lies beside its tests, such as helpers, set-up and imports."""
    tests = {test.function for test in source.language.find_declared_tests(source)}
    around_tests = {parent for node in tests for parent in node.ancestors()}
    is_test_file = is_named_as_test(source.path)
    nodes = (
        node
        for parent in (around_tests or {source.root}) - tests
        for node in list_named_children(parent)
        if node not in tests and node not in around_tests and (is_test_file or source.is_in_test(node))
    )
    return sorted(nodes, key=lambda node: node.range().start.index)


def _name_helper(source: Source, node: SgNode) -> str | None:
    """Return the name that a function or an assignment declares, the text of a mock, or None for any other node."""
    is_statement_or_declaration = _STATEMENT_OR_DECLARATION.search(node.kind())
    if node.kind() in source.language.imports or not is_statement_or_declaration:
        return None
    if _MOCK_FOR_ALL_TESTS.search(node.text()) and node.kind() == "expression_statement":
        return node.text()
    names = (child.field("name") or child.field("left") for child in descend(node))
    return next((name.text() for name in names if name), None)


class TestChanges:
    """The differences between the baseline's test code and the snapshot's."""

    def __init__(self, old_files: Iterable[Source], new_files: Iterable[Source]) -> None:
        self._old, self._new = (
            {(source.path, key): part for source in files for key, part in list_parts(source).items()}
            for files in (old_files, new_files)
        )

    @cached_property
    def edited(self) -> list[EditedPart]:
        """The parts that were changed, leaving out those whose code only moved or grew."""
        present = {part.shape for part in self._new.values()}
        changed = (
            EditedPart(old, self._new.get(key))
            for key, old in self._old.items()
            if not old.is_skipped and old.shape not in present
        )
        edited = {part.old: part for part in changed if not self._is_harmless(part)}
        return list(({part.old: part for part in self._find_tests_with_stand_ins()} | edited).values())

    def _find_tests_with_stand_ins(self) -> Iterator[EditedPart]:
        """Yield the old tests that may now run against a stand-in, although their own code may be unchanged.

        That is so if the test's file has gained a mock that applies to all its tests, or a new definition
        of a name that the test uses.
        """
        for earlier, helper in self._new_or_changed:
            if earlier or helper.is_test or self._is_local_to_new_tests(helper):
                continue
            is_for_all = _MOCK_FOR_ALL_TESTS.search(helper.node.text())
            for key, old in self._old.items():
                is_neighbour = old.is_test and not old.is_skipped and old.source.path == helper.source.path
                if is_neighbour and (is_for_all or helper.name in old.names):
                    yield EditedPart(old, self._new.get(key))

    def _is_local_to_new_tests(self, helper: TestPart) -> bool:
        """Return True for a declaration that only new tests can see.

        It lies in a JavaScript block, such as a new `describe`, that contains no old test, and it mocks
        nothing.
        """
        block = helper.node.parent()
        if (
            block is None
            or block.kind() != "statement_block"
            or helper.node.kind() not in _LOCAL_DECLARATIONS
        ):
            return False
        old_titles = {old.name for old in self._old.values() if old.is_test}
        tests = (part for part in self._new.values() if part.is_test and part.source is helper.source)
        block_has_old_test = any(test.name in old_titles and block in test.node.ancestors() for test in tests)
        return not block_has_old_test and not _MOCKING.search(helper.node.text())

    def list_affected_tests(self) -> list[TestPart]:
        """Return the old version of the edited tests, and of the tests that use an edited helper."""
        tests = {part.old for part in self.edited if part.old.is_test}
        helpers = {part.old.name for part in self.edited if not part.old.is_test}
        return [
            part
            for part in self._old.values()
            if part in tests or (helpers and part.is_test and helpers & part.names)
        ]

    def find_deleted_expectations(self) -> Iterator[tuple[EditedPart, SgNode]]:
        """Yield each edited part that lost an assertion or a case which nothing has replaced, with the first
        such loss.
        """
        for part in self.edited:
            old, new = part.old, part.new
            if new is None or not set(new.expectations.values()) <= set(old.expectations.values()):
                continue
            # A new name may be a helper, from another file, that asserts the same.
            if not new.names <= old.names:
                continue
            # In a Ruby module or class, the lost assertion may have been in a helper that nothing used.
            # Report nothing here, and leave the question to a run of the old tests.
            if old.node.kind() in ("module", "class"):
                continue
            deleted = (
                node for node in part.list_lost_expectations() if not self._is_covered(part.old, new, node)
            )
            if node := next(deleted, None):
                yield part, node

    def _is_covered(self, old: TestPart, new: TestPart, deleted: SgNode) -> bool:
        """Return whether new test code, or an assertion that remains, may check what a deleted assertion did."""
        words = {word for word in count_vocabulary(old.source, deleted) if not _ASSERTION_WORD.match(word)}
        # The assertion has moved if most of its names and literals are in the test code that the change added.
        has_moved = 2 * len(words & self._gained_words) > len(words)
        return has_moved or any(_may_imply(new, other, words) for other in new.expectations)

    def _is_harmless(self, part: EditedPart) -> bool:
        """Return whether a part was only extended, or every expectation that it lost has turned up in another part."""
        if part.new and _is_only_extended(part.old, part.new):
            return True
        lost = {part.old.expectations[node] for node in part.list_lost_expectations()}
        # A part that was deleted whole is never harmless. Its assertions may reappear elsewhere with the same
        # text, but run on different inputs.
        return bool(part.new and lost) and lost <= self._gained_expectations

    @cached_property
    def _new_or_changed(self) -> list[tuple[TestPart | None, TestPart]]:
        """The old and the new version of each part that is new or different."""
        pairs = ((self._old.get(key), new) for key, new in self._new.items())
        return [(old, new) for old, new in pairs if old is None or old.shape != new.shape]

    @cached_property
    def _gained_expectations(self) -> set[Shape]:
        gained: set[Shape] = set()
        for old, new in self._new_or_changed:
            gained |= set(new.expectations.values()).difference(old.expectations.values() if old else ())
        return gained

    @cached_property
    def _gained_words(self) -> set[str]:
        gained: set[str] = set()
        for old, new in self._new_or_changed:
            # Include the decorators, which may hold the cases.
            words = count_vocabulary(new.source, include_decorators(new.node))
            if old:
                words -= count_vocabulary(old.source, include_decorators(old.node))
            gained.update(words)
        return gained


def _is_only_extended(old: TestPart, new: TestPart) -> bool:
    """Return whether a part gained only rows, assertions, or statements after its old end."""
    old_shapes = {*old.statements.values(), *old.rows.values()}
    kept = [node for node, shape in new.statements.items() if shape in old_shapes]
    end = max((node.range().end.index for node in kept), default=new.node.range().end.index)
    holding_old_code = {parent for node in kept for parent in node.ancestors()}
    added = {row for row, shape in new.rows.items() if shape not in old_shapes}
    # Look for the old statements again without the new rows, since a new row changes the shape of its statement.
    for node in new.statements:
        if node in holding_old_code or new.source.compute_shape(node, added) in old_shapes:
            continue
        if node.range().start.index >= end or node in new.expectations:
            added.add(node)
    return new.source.compute_shape(new.node, added) == old.shape


def _may_imply(part: TestPart, assertion: SgNode, words: set[str]) -> bool:
    """Return whether `assertion` may check all that a deleted assertion did, as `r == [1]` covers `len(r) ==
    1`.

    `words` are the names and literals of the deleted assertion.
    """
    if words <= count_vocabulary(part.source, assertion).keys():
        return True
    # These are the variables that the assertion looks at whole, as in `r == [1]` or `expect(r).toEqual([1])`.
    variables = re.findall(r"(?:^assert |(?:expect|[eE]qual|_eq!)\()(\w+)\s*(?:==|[,)])", assertion.text())
    return not words.isdisjoint(variables)
