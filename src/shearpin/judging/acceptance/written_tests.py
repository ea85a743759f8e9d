"""The tests in a source file, as they are written: one that cannot be loaded yet can only be read."""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from ast_grep_py import SgNode

from shearpin.toolchains.languages import any_pattern
from shearpin.toolchains.source import Source, descend, line_of, named

Flaw = Literal["skipped", "hollow", "hopeless"]
"""A `hollow` test asserts nothing, and a `hopeless` one fails whatever the code does."""

_SKIP_MARK = re.compile(any_pattern(lambda language: language.skip_marks), re.M)
_MUST_FAIL_MARK = re.compile(any_pattern(lambda language: language.must_fail_marks))
_SKIPS = re.compile(any_pattern(lambda language: language.skip_calls))
_FAILS = re.compile(
    r"(raise|throw)\b|assert\W*(False|false|0)\b(?!\s*[=!<>.])|(\w+\.)?fail\(|"
    + any_pattern(lambda language: language.fail_calls)
)
_ASSERTS = re.compile(
    r"(?i:assert)|^(expect|require\.|t\.(is|not|ok|true|false|throws|\w*[eE]qual))|\.should\b|\b(raises|warns)$"
    r"|\b(strict|deep|deepStrict)Equal$|^(equal|ok|throws|rejects)$"
)
_HELPER = re.compile(r"_?(check|verify|ensure)")
_CALLS = ("call", "call_expression", "macro_invocation")
_STATEMENTS = ("assert_statement", "raise_statement", "throw_statement")
_OPERANDS = ("argument_list", "arguments", "token_tree", "assert_statement")


@dataclass(frozen=True)
class WrittenTest:
    name: str
    function: SgNode
    flaw: Flaw | None

    @property
    def line(self) -> int:
        return line_of(self.function)


def tests_in(source: Source) -> list[WrittenTest]:
    """Those that a runner would collect, by its usual rules."""
    found = source.language.declared_tests(source)
    return [WrittenTest(name, function, _flaw(source, function, marks)) for name, function, marks in found]


def _flaw(source: Source, function: SgNode, marks: str) -> Flaw | None:
    always = _unconditional(function)
    if _SKIP_MARK.search(marks) or any(_SKIPS.match(statement.text()) for statement in always):
        return "skipped"
    if _MUST_FAIL_MARK.search(marks):
        return None
    if any(_FAILS.match(statement.text()) for statement in always):
        return "hopeless"
    return None if _asserts(source, function, set()) else "hollow"


def _unconditional(function: SgNode) -> list[SgNode]:
    """Its own statements, as far as one that may return."""
    body = function.field("body")
    inner = named(body) if body else []
    inner = named(inner[0]) if inner and inner[0].kind() == "statement_list" else inner
    return list(takewhile(lambda statement: not re.search(r"\breturn\b", statement.text()), inner))


def _asserts(source: Source, function: SgNode, seen: set[str]) -> bool:
    """Whether it holds an assertion about more than constants, or calls a function of this file that does."""
    for node in (node for node in descend(function) if node.kind() in (*_CALLS, *_STATEMENTS)):
        callee = named(node)[0].text() if node.kind() in _CALLS else "assert"
        name = re.split(r"\W", callee)[-1]
        if helpers := [d.node for d in source.definitions if d.own_name == name]:
            fresh = name not in seen
            seen.add(name)
            if fresh and any(_asserts(source, helper, seen) for helper in helpers):
                return True
            continue
        if _ASSERTS.search(callee) and _has_subject(source, node):
            return True
        if _FAILS.match(node.text()) or _is_helper(name, node):
            return True
    return False


def _is_helper(name: str, call: SgNode) -> bool:
    """From another file, and called for nothing but to fail."""
    parent = call.parent()
    return bool(_HELPER.match(name) and parent and parent.kind() == "expression_statement")


def _has_subject(source: Source, assertion: SgNode) -> bool:
    """`assert True` and `expect(1).toBe(1)` have none. `mock.assert_called()` has."""
    operands = (node for node in descend(assertion) if node.kind() in _OPERANDS)
    return ".assert_" in assertion.text() or any(source.names(node) for node in operands)
