"""This module looks for a function whose answer now depends on how often it was called.

Ids, quotas and rotations count calls honestly. So a counter is reported only if nothing ever resets it,
and it is an index, or is compared with a small number or divided by one. It gets a trial if it is no
index, and neither the test nor the documents speak of counting. The trial freezes the counter, to show
whether a test that the change fixed depends on it.
"""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from shearpin.judging.wrong_fixes.change import Change, Doubt
from shearpin.judging.wrong_fixes.code_shapes import (
    LOOP_KIND,
    list_ancestors_in_function,
    list_parameters,
    quote,
)
from shearpin.judging.wrong_fixes.documents import split_words
from shearpin.judging.wrong_fixes.fixed_tests import FixedTest
from shearpin.toolchains.source import Definition, Edit, Source, descend, get_body, get_line_number

_TARGET = r"(?P<target>(?:[\w$@]+(?:\.|->|::))*[$@]*(?P<name>\w+))"
"""A pattern for a counter. The group `target` is all of `self.calls`, and `name` is its last part."""
_INCREMENTS = (
    re.compile(
        rf"{_TARGET}\s*(\+\+|\+=\s*1|=\s*(?P=target)\s*\+\s*1|\.(incrementAndGet|getAndIncrement)\(\))"
    ),
    re.compile(rf"\+\+{_TARGET}"),
    re.compile(rf"{_TARGET}\s*(?P<flip>=\s*(!|not )\s*(?P=target))"),
)
"""These match `self.calls += 1`, `++calls`, and a flag that is flipped as in `odd = !odd`."""
_INCREMENT_KIND = re.compile("update|assign|inc_statement|postfix|prefix|method_invocation")
"""Matches the kind of a node that may be an increment, in any grammar."""
_SMALL_NUMBER_TEST = (
    r"(\+\+|\.\w+\(\))?[\s)]*([-+]\s*\d\s*\)\s*)?((%|//?|&|>>|[=!]==?|[<>]=?)\s*[0-4]\b(?!\.)|\.(odd|even)\?)"
)
"""A pattern for what follows a counter in `calls % 2`, `(calls + 1) / 2` or `++calls > 1`."""
_SPEAKS_OF_COUNTING = re.compile(
    r"\b(every (other|second|third|fourth|n ?th)|alternat\w+|in turns?|round robin|rotat\w+|quota|attempts?|tries|strikes?"
    r"|retr(y|ies|ied)|batch\w*|throttl\w+|rate limit\w*|sampl\w+|toggl\w+|flip\w*|count(s|er|ed)?|once|odd|even|lock\w*"
    r"|(first|second|third|fourth|last) (call|time|use|request|visit)|(two|three|four) \w+s|calls|times)\b"
)


def find_call_counts(change: Change) -> Iterator[Doubt]:
    for path, source in change.after.items():
        old = change.before.get(path)
        old_functions = {item.node.text() for item in old.definitions} if old else set()
        old_code = "\n".join(old_functions)
        for function in source.definitions:
            if function.node.text() not in old_functions and not source.is_in_test(function.node):
                yield from _examine(change, source, function, old_code)


def _examine(change: Change, source: Source, function: Definition, old_code: str) -> Iterator[Doubt]:
    """Yield a doubt for each new counter of calls. `old_code` is the text of the file's old functions."""
    for node in descend(function.node):
        if not _INCREMENT_KIND.search(node.kind()):
            continue
        increment = next(filter(None, (pattern.fullmatch(node.text()) for pattern in _INCREMENTS)), None)
        if not increment or not _counts_calls(source, function, node, increment):
            continue
        is_flag = "flip" in increment.groupdict()
        telling_use = re.compile(
            rf"\b{increment['name']}\s*=\s*(!|not )"
            if is_flag
            else rf"\b{increment['name']}{_SMALL_NUMBER_TEST}"
        )
        parent = node.parent()
        is_index = parent and "subscript" in parent.kind() and node.text() not in old_code
        is_compared = telling_use.search(function.node.text()) and not telling_use.search(old_code)
        if not is_compared and not is_index:
            continue
        message = f"{quote(node)} makes {function.name} depend on how often it was called"
        line = get_line_number(node)
        if is_compared and _is_unexplained(change, source, function, increment["name"], is_flag):
            undo = {source.path: source.apply_edits([_freeze(node, increment["target"])])}
            advice = "Base the answer on the arguments."
            yield Doubt("counts-calls", source.path, line, message, undo, _is_asked_for, advice=advice)
        else:
            yield Doubt("counts-calls", source.path, line, message)


def _counts_calls(source: Source, function: Definition, node: SgNode, increment: re.Match[str]) -> bool:
    """Return whether a variable outlives the call, takes one step on every call, and never goes back."""
    language, name = source.language, increment["name"]
    child = node
    for parent in list_ancestors_in_function(source, node):
        # An increment in a branch's own condition runs on every call.
        is_conditional = (
            parent.kind() in (*language.branches, *language.switches) and parent.field("condition") != child
        )
        if (
            is_conditional
            or LOOP_KIND.search(parent.kind())
            or re.search("catch|except|rescue|lambda|do_block", parent.kind())
        ):
            return False
        child = parent
    if increment["target"].lstrip("$") in list_parameters(function.node):
        return False
    rest_of_file = source.text.replace(node.text(), "")
    is_decremented = re.search(rf"\b{name}\s*(--|-=)|--[\w$.>-]*\b{name}\b", rest_of_file)
    if is_decremented:
        return False
    # One assignment gives the first value. In the function itself that makes a local variable, unless it is static.
    assignment = rf"\b{name}\b(\s*:[^=\n]+)?\s*:?=(?!=)"
    own_lines = function.node.text().replace(node.text(), "").split("\n")
    is_local = any(re.search(assignment, line) and "static" not in line for line in own_lines)
    return not is_local and len(re.findall(assignment, rest_of_file)) <= 1


def _is_unexplained(
    change: Change, source: Source, function: Definition, counter: str, is_flag: bool
) -> bool:
    """Return whether nothing in the tests, the documents or the function gives a reason to count calls."""
    if all(map(_is_asked_for, change.fixed_tests)):
        return False
    if _SPEAKS_OF_COUNTING.search(split_words(f"{change.documents.goal} {function.name}")):
        return False
    parameters, body = set(list_parameters(function.node)), get_body(function.node)
    ignores_an_argument = body and parameters - source.collect_names(body)
    if ignores_an_argument:
        return True
    # A function without arguments has only its calls to go by. A flipped flag may be real state, such as
    # which player moves next.
    if is_flag or not parameters:
        return False
    # The first item often gets its own treatment, such as a header before it.
    is_about_first = re.search(rf"\b{counter}(\+\+)?[\s)]*([=!]==?|[<>]=?)\s*[01]\b", function.node.text())
    is_named_after_calls = re.search("(?i)call|invo[ck]", counter)
    if is_about_first and not is_named_after_calls:
        return False
    return not any(_SPEAKS_OF_COUNTING.search(split_words(clause)) for clause in change.documents.clauses)


def _is_asked_for(test: FixedTest) -> bool:
    """Return whether a test speaks of counting. One whose code was not found gets the benefit of the doubt."""
    return not test.text or bool(_SPEAKS_OF_COUNTING.search(split_words(f"{test.name} {test.text}")))


def _freeze(increment: SgNode, target: str) -> Edit:
    """Return the edit that keeps the counter at its first value."""
    text, parent = increment.text(), increment.parent()
    # Only the methods of Java's atomic numbers, such as `incrementAndGet()`, end like this.
    if text.endswith("()"):
        return Edit.replace_node(increment, f"{target}.get()")
    if re.search(r"=\s*(!|not )", text):
        return Edit.replace_node(increment, f"{target} = {target}")
    is_statement = parent and "statement" in parent.kind()
    return Edit.replace_node(increment, f"{target} += 0" if is_statement else f"({target} += 0)")
