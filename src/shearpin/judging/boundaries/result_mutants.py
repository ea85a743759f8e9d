"""This module makes wrong versions of the functions that some tests call.

Running the old and the new version of a test on them shows whether the new test notices less.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.mutants import disable_condition, find_condition, mutate_expressions
from shearpin.toolchains import languages
from shearpin.toolchains.source import (
    Definition,
    Edit,
    Source,
    descend,
    get_body,
    get_line_number,
    list_named_children,
)

_MAX_NAMES = 60
_MAX_FILES = 40
_MAX_FUNCTIONS = 3
# These two match test code that checks an error, as `pytest.raises` does, or allows a tolerance, as `approx` does.
_ABOUT_ERRORS = compile_lazily(r"(?i)raises|throws?|rejects")
_ABOUT_TOLERANCE = compile_lazily(r"(?i)approx|close|almost|delta|epsilon|toler|\babs\b|\de-\d")
_RESULT_TYPE_FIELDS = ("result", "return_type", "returns", "type")
_FUNCTION_KIND = compile_lazily("func|lambda|closure|method_de")
"""Matches the kind of a function's node in any grammar, such as `method_definition` or `method_declaration`."""
# A step is the amount that is added to a numeric result. The small steps show whether a tolerance was loosened.
_WHOLE_STEPS = ("1", "-1")
_SMALL_STEPS = ("0.02", "0.0002", "0.2")


@dataclass(frozen=True)
class WrongFunction:
    """A function of the snapshot, with a wrong version of its text."""

    path: str
    text: str
    wrong_text: str
    description: str
    """A clause such as "`total` gives a wrong result"."""


def list_wrong_functions(
    context: BoundaryContext, names: Iterable[str], lost_code: str
) -> list[WrongFunction]:
    """Return wrong versions of the first few functions with these names, the most useful first.

    `lost_code` is the test code that was edited away. It shows whether errors or small differences matter.
    """
    functions = islice(_find_functions(context, list(dict.fromkeys(names))[:_MAX_NAMES]), _MAX_FUNCTIONS)
    by_function = [_make_wrong(context, source, function, lost_code) for source, function in functions]
    # Take one version of each function in turn, so that a caller's limit leaves out no function.
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*by_function)))))


def _find_functions(context: BoundaryContext, names: list[str]) -> Iterator[tuple[Source, Definition]]:
    """Yield the functions outside the tests that have these names, in the order of the names."""
    tree = context.diff.new
    paths = [
        path
        for path in tree.find_files_with(names)
        if languages.find_language(path) and not context.roles.is_test_side(path)
    ]
    # Prefer the files that seem to define a name, because common words are in every file.
    tree.load(paths)
    defines = re.compile(rf"\b(def|fn|func|function|const)\b[^=\n]*\b({'|'.join(map(re.escape, names))})\b")
    paths.sort(key=lambda path: not defines.search(tree.text(path)))
    sources = [source for path in paths[:_MAX_FILES] if (source := languages.parse(path, tree.text(path)))]
    for name in names:
        for source in sources:
            for function in source.definitions:
                if function.short_name == name and not source.is_in_test(function.node):
                    yield source, function


def _make_wrong(
    context: BoundaryContext, source: Source, function: Definition, lost_code: str
) -> Iterator[WrongFunction]:
    node, name = function.node, f"`{function.name}`"
    start, tail_length = node.range().start.index, len(source.text) - node.range().end.index
    old = context.diff.before.get(source.path)
    for earlier in old.definitions if old else ():
        if earlier.name == function.name and earlier.node.text() != node.text():
            yield WrongFunction(
                source.path, node.text(), earlier.node.text(), f"{name} is as it was at the baseline"
            )
    for edits, description in _list_edits(source, function, lost_code):
        if edits:
            text = source.apply_edits(edits)
            yield WrongFunction(
                source.path, node.text(), text[start : len(text) - tail_length], f"{name} {description}"
            )


def _list_results(source: Source, function: SgNode) -> list[SgNode]:
    """Return the expressions whose values a function returns."""
    body = get_body(function)
    if body is None:
        return []
    if function.kind() in ("method", "singleton_method"):
        return _list_ruby_results(body)
    results = []
    for node in descend(body):
        is_kotlin_return = node.kind() == "jump_expression" and re.match(r"return\s", node.text())
        if node.kind() not in ("return_statement", "return_expression") and not is_kotlin_return:
            continue
        owner = next(
            parent
            for parent in node.ancestors()
            if parent == function or (parent != body and _FUNCTION_KIND.search(parent.kind()))
        )
        if owner == function:
            results += list_named_children(node)[:1]
    # A Go function may return several values. Only the first is made wrong.
    if source.language.grammar == "go":
        return [list_named_children(values)[0] for values in results]
    # An arrow function may be a bare expression, and a Rust function ends with its result.
    if function.kind() == "arrow_function" and body.kind() != "statement_block":
        return [body]
    # In Kotlin, a body that is one expression starts with `=`, as in `fun total() = a + b`.
    if body.text().startswith("="):
        return list_named_children(body)
    if function.kind() == "function_item":
        results += [last for last in list_named_children(body)[-1:] if not last.text().endswith(";")]
    return results


def _list_ruby_results(body: SgNode) -> list[SgNode]:
    """Return the values of a method's `return` statements, and its last expression."""
    returned = (list_named_children(node) for node in descend(body) if node.kind() == "return")
    results = [list_named_children(values[0])[0] for values in returned if values]
    statements = list_named_children(body) if body.kind() == "body_statement" else [body]
    last = [node for node in statements if node.kind() not in ("rescue", "else", "ensure", "heredoc_body")][
        -1:
    ]
    return results + [node for node in last if node.kind() != "return"]


def _get_result_type(function: SgNode) -> str:
    # Kotlin's grammar names no fields, and has the type just before the body.
    unnamed = (child for child in function.children()[-2:] if child.kind() == "user_type")
    declared = next(filter(None, chain(map(function.field, _RESULT_TYPE_FIELDS), unnamed)), None)
    return declared.text() if declared else ""


def _list_edits(source: Source, function: Definition, lost_code: str) -> Iterator[tuple[list[Edit], str]]:
    language, node = source.language, function.node
    if _ABOUT_ERRORS.search(lost_code):
        raises = [
            statement
            for statement in source.list_statements(node)
            if re.match(r"(raise|throw) ", statement.text())
        ]
        messages = [text for statement in raises for text in source.find_kinds(language.strings, statement)]
        other_error = language.build_failing_statement(node) or ""
        yield [Edit.replace_node(statement, other_error) for statement in raises], "raises another error"
        yield [Edit.replace_node(text, '"planted"') for text in messages], "gives another error message"
    steps: tuple[str, ...] = _WHOLE_STEPS
    if _ABOUT_TOLERANCE.search(lost_code):
        steps = (*_SMALL_STEPS, *_WHOLE_STEPS)

    for step in steps:
        # In the template, `$X` stands for the expression whose value is to be changed.
        if template := language.build_wrong_value(_get_result_type(node), step):
            results = _list_results(source, node)
            edits = [
                Edit.replace_node(value, template.replace("$X", f"({value.text()})")) for value in results
            ]
            yield edits, "gives a wrong result"
    for mutant in mutate_expressions(source):
        if node.range().start.index <= mutant.edit.start < node.range().end.index:
            yield [mutant.edit], f"has a wrong value on line {mutant.line}"
    for branch in source.find_kinds(language.branches, node):
        if condition := find_condition(branch):
            yield (
                [disable_condition(source, condition)],
                f"never takes the branch on line {get_line_number(branch)}",
            )
