"""The tests in a source file, as they are written: one that cannot be loaded yet can only be read."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from ast_grep_py import SgNode

from shearpin.toolchains.source import Source, descend, line_of, named

Flaw = Literal["skipped", "hollow", "hopeless"]
"""A `hollow` test asserts nothing, and a `hopeless` one fails whatever the code does."""

_SKIP_MARK = re.compile(
    r"(?m)^\s*(@|pytestmark\b.*mark\.)[\w.]*\b(skip|xfail|expectedFailure|skip[iI]f\((True|1))\b"
    r"|^#\[ignore"
    r"|^(it|test|describe|suite)\b[\w.]*\.(skip|todo|fails|failing)\b|^x(describe|it)\b|\b(skip|todo): *(true|['\"])"
)
_SKIPS = re.compile(r"(pytest\.(skip|xfail|importorskip)|self\.skipTest|\w+\.(Skip\w*|skip|todo))\(")
_FAILS = re.compile(
    r"(raise|throw)\b|assert\W*(False|false|0)\b(?!\s*[=!<>.])|(\w+\.)?fail\(|t\.(Fatal|Error|Fail)\w*\("
    r"|(panic|todo|unimplemented|unreachable)!"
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
    found = _FINDERS.get(source.language.grammar, _scripts)(source)
    return [WrittenTest(name, function, _flaw(source, function, marks)) for name, function, marks in found]


def _flaw(source: Source, function: SgNode, marks: str) -> Flaw | None:
    always = _unconditional(function)
    if _SKIP_MARK.search(marks) or any(_SKIPS.match(statement.text()) for statement in always):
        return "skipped"
    if "should_panic" in marks:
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


Found = Iterator[tuple[str, SgNode, str]]
"""Each test's name, its function, and the text of the marks on it and on what holds it."""


def _python(source: Source) -> Found:
    module = [node.text() for node in named(source.root) if node.text().startswith("pytestmark")]
    for definition in (d for d in source.definitions if d.own_name.startswith("test")):
        around = definition.node.ancestors()
        holders = [node for node in around if node.kind() in ("class_definition", "function_definition")]
        if all(re.match(r"class\s+(Test|\w+\s*\(\s*\w)", holder.text()) for holder in holders):
            marks = [child.text() for node in around for child in named(node) if child.kind() == "decorator"]
            yield definition.name, definition.node, "\n".join(module + marks)


def _go(source: Source) -> Found:
    tests = (d for d in source.definitions if re.match(r"Test(?!Main$|[a-z])", d.name))
    return ((d.name, d.node, "") for d in tests if source.path.endswith("_test.go"))


def _rust(source: Source) -> Found:
    for definition in source.definitions:
        above = takewhile(
            lambda node: re.search("attribute|comment", node.kind()), definition.node.prev_all()
        )
        marks = "\n".join(node.text() for node in above)
        if re.search(r"(?m)^#\[[\w:]*test\b", marks):
            yield definition.name, definition.node, marks


def _scripts(source: Source) -> Found:
    for call in source.find({"kind": "call_expression", "regex": r"^(x?it|test)\b"}):
        given = named(arguments) if (arguments := call.field("arguments")) else []
        for function in (node for node in given[1:] if node.kind() in source.language.functions):
            calls = [call, *(node for node in call.ancestors() if node.kind() == "call_expression")]
            options = (node.text() for node in given if node.kind() == "object")
            marks = "\n".join([*(named(each)[0].text() for each in calls), *options])
            yield given[0].text().strip("'\"`"), function, marks


_FINDERS: dict[str, Callable[[Source], Found]] = {"python": _python, "go": _go, "rust": _rust}
