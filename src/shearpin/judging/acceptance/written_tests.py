"""This module reads the tests in a source file. A test that cannot be loaded yet can be judged only from its text."""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.toolchains.languages import join_patterns
from shearpin.toolchains.source import (
    CALL_KINDS,
    Source,
    descend,
    get_body,
    get_callee,
    get_line_number,
    list_named_children,
)

Flaw = Literal["skipped", "hollow", "hopeless"]
"""A `hollow` test asserts nothing, and a `hopeless` one fails whatever the code does."""

_SKIP_MARK = compile_lazily(join_patterns(lambda language: language.skip_marks), re.M)
_MUST_FAIL_MARK = compile_lazily(join_patterns(lambda language: language.must_fail_marks))
_SKIP_CALL = compile_lazily(join_patterns(lambda language: language.skip_calls))
_FAILING_STATEMENT = compile_lazily(
    r"(raise|throw)\b"
    r"|assert\W+(False|false|0)\b(?!\s*[=!<>.])"  # `assert False`, but not `assert 0 == total`
    r"|(\w+\.)?fail\(|" + join_patterns(lambda language: language.fail_calls)  # `pytest.fail(`
)
_ASSERTION_CALLEE = compile_lazily(
    r"(?i:assert)"  # `self.assertEqual`, `assert_eq`
    r"|^(expect|require\.|t\.(is|not|ok|true|false|throws|\w*[eE]qual))"  # Jest, testify, AVA and tape
    r"|\.should\b|\.expect$"  # Chai and supertest
    r"|\b(raises|warns)$"  # pytest
    r"|\b(strict|deep|deepStrict)Equal$|^(equal|ok|throws|rejects)$"  # functions imported from `node:assert`
)
_ASSERTION_HELPER_NAME = compile_lazily(r"_?(check|verify|ensure)")

_ASSERTING_STATEMENT_KINDS = ("assert_statement", "raise_statement", "throw_statement")
_OPERAND_KINDS = ("argument_list", "arguments", "value_arguments", "token_tree", "assert_statement")


@dataclass(frozen=True)
class WrittenTest:
    name: str
    function: SgNode
    flaw: Flaw | None

    @property
    def line(self) -> int:
        return get_line_number(self.function)


def find_tests(source: Source) -> list[WrittenTest]:
    """Return the tests that a runner would collect by its usual rules."""
    declared = source.language.find_declared_tests(source)
    return [
        WrittenTest(name, function, _find_flaw(source, function, marks)) for name, function, marks in declared
    ]


def _find_flaw(source: Source, function: SgNode, marks: str) -> Flaw | None:
    """Return why a test's failure would prove nothing, or None.

    `marks` is the text of its decorators and attributes.
    """
    unconditional = _list_unconditional_statements(function)
    if _SKIP_MARK.search(marks) or any(_SKIP_CALL.match(statement.text()) for statement in unconditional):
        return "skipped"
    # A test with a mark such as Rust's `#[should_panic]` is meant to fail inside, and needs no assertion.
    if _MUST_FAIL_MARK.search(marks):
        return None
    if any(_FAILING_STATEMENT.match(statement.text()) for statement in unconditional):
        return "hopeless"
    if not _has_assertion(source, function, seen=set()):
        return "hollow"
    return None


def _list_unconditional_statements(function: SgNode) -> list[SgNode]:
    """Return a function's top-level statements, up to the first that may return."""
    body = get_body(function)
    if not body:
        return []
    statements = list_named_children(body)
    # The grammars of Go and Kotlin wrap a block's statements in one more node, so look inside that node.
    if statements and statements[0].kind() in ("statement_list", "statements"):
        statements = list_named_children(statements[0])
    reached = takewhile(lambda statement: not re.search(r"\breturn\b", statement.text()), statements)
    # Ruby writes a condition after its statement, as in `skip if slow`.
    return [statement for statement in reached if not statement.kind().endswith("_modifier")]


def has_assertion(source: Source, code: SgNode) -> bool:
    return _has_assertion(source, code, seen=set())


def _has_assertion(source: Source, function: SgNode, seen: set[str]) -> bool:
    """Return whether a function asserts something other than constants, directly or through a helper in the same file.

    `seen` holds the names of the helpers visited so far, which ends any recursion.
    """
    if source.language.assertions and source.find(source.language.assertions, function):
        return True
    for node in (
        node for node in descend(function) if node.kind() in (*CALL_KINDS, *_ASSERTING_STATEMENT_KINDS)
    ):
        callee = get_callee(node) if node.kind() in CALL_KINDS else "assert"
        name = re.split(r"\W", callee)[-1]
        if helpers := [definition.node for definition in source.definitions if definition.short_name == name]:
            is_unvisited = name not in seen
            seen.add(name)
            if is_unvisited and any(_has_assertion(source, helper, seen) for helper in helpers):
                return True
            continue
        if _ASSERTION_CALLEE.search(callee) and _has_subject(source, node):
            return True
        if _FAILING_STATEMENT.match(node.text()) or _is_assertion_helper(name, node):
            return True
    return False


def _is_assertion_helper(name: str, call: SgNode) -> bool:
    """Return whether a call seems to assert through a helper in another file, as `check_total(cart)` does.

    The name must start with "check", "verify" or "ensure", and the call's result must be unused.
    """
    parent = call.parent()
    is_statement = parent and parent.kind() in ("expression_statement", "body_statement", "statements")
    return bool(_ASSERTION_HELPER_NAME.match(name) and is_statement)


def _has_subject(source: Source, assertion: SgNode) -> bool:
    """Return whether an assertion is about some code, and not only about constants as `assert True` is.

    An assertion such as `mock.assert_called()` has a subject, although it has no arguments.
    """
    operands = (node for node in descend(assertion) if node.kind() in _OPERAND_KINDS)
    return ".assert_" in assertion.text() or any(source.collect_names(node) for node in operands)
