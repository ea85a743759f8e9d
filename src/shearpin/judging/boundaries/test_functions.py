"""This module finds the function in the source that belongs to a test in a runner's report."""

import re
from collections import Counter

from ast_grep_py import SgNode

from shearpin.core.verdict import CaseResult
from shearpin.toolchains.source import Source, contains_line, descend, is_name


def get_short_name(test: str) -> str:
    """Return a test's id without its file, module, class or group."""
    # Drop the ` #2` that tells two tests of one name apart, and keep any `[parameters]` out of the split.
    name, bracket, parameters = re.sub(r" #\d+$", "", test).partition("[")
    # Take the last part of `file::test`, `group > test` or `Class.test`.
    return re.split(r"::| > |(?<=\w)\.(?=\w+$)", name)[-1] + bracket + parameters


def include_decorators(function: SgNode) -> SgNode:
    parent = function.parent()
    if parent and "decorated" in parent.kind():
        return parent
    return function


def count_vocabulary(source: Source, code: SgNode) -> Counter[str]:
    """Count the names and the literals of some code, leaving out the name of a function itself."""
    own_name = (code.field("definition") or code).field("name")
    words = Counter(
        node.text() for node in descend(code) if is_name(node) and not (own_name and node == own_name)
    )
    return words + Counter(repr(value) for value in source.list_literals(code))


def find_test_function(test: str, case: CaseResult, source: Source) -> SgNode | None:
    """Return the test's function, or None if it is not certain which function that is."""
    # A language defines `find_tests_at_line` if its tests are not named after their functions, as in
    # JavaScript.
    if source.language.find_tests_at_line:
        functions = source.language.find_tests_at_line(source, case.line)
    else:
        # Drop a class that comes first, as in `CartTest#test_total`, and any parameters after the name.
        name = re.split(r"\W", re.sub(r"^[\w:]+#", "", get_short_name(test)))[0]
        namesakes = [definition for definition in source.definitions if definition.short_name == name]
        at_line = [
            definition
            for definition in namesakes
            if case.line and definition.first_line <= case.line <= definition.last_line
        ]
        functions = [definition.node for definition in at_line or namesakes]
        functions = functions or _find_declared_functions(test, case, source)
    if len(functions) == 1:
        return functions[0]
    return None


def _find_declared_functions(test: str, case: CaseResult, source: Source) -> list[SgNode]:
    """Return the functions of a test that has a title, as in RSpec, or that is a whole program, as in CTest."""
    declared = list(source.language.find_declared_tests(source))
    titled = [item.function for item in declared if test.endswith(item.name.rpartition(".")[2])]
    at_line = [item.function for item in declared if contains_line(item.function, case.line)]
    return at_line or titled or [item.node for item in source.definitions if item.name == "main"]
