"""This finder looks for a function whose answer now depends on how often it was called.

Ids, quotas and rotations count calls honestly. So a counter is reported only if nothing ever resets it, and it is an
index, or is compared with a small number or divided by one. It gets a trial if it is no index, and neither the test nor
the documents speak of counting.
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
_STEPS = (
    re.compile(
        rf"{_TARGET}\s*(\+\+|\+=\s*1|=\s*(?P=target)\s*\+\s*1|\.(incrementAndGet|getAndIncrement)\(\))"
    ),
    re.compile(rf"\+\+{_TARGET}"),
    re.compile(rf"{_TARGET}\s*(?P<flip>=\s*(!|not )\s*(?P=target))"),
)
"""These match `self.calls += 1`, `++calls`, and a flag that is flipped as in `odd = !odd`."""
_STEP_KIND = re.compile("update|assign|inc_statement|postfix|prefix|method_invocation")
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
    for node in descend(function.node):
        if not _STEP_KIND.search(node.kind()):
            continue
        step = next(filter(None, (pattern.fullmatch(node.text()) for pattern in _STEPS)), None)
        if not step or not _counts_calls(source, function, node, step):
            continue
        is_flag = "flip" in step.groupdict()
        use = re.compile(
            rf"\b{step['name']}\s*=\s*(!|not )" if is_flag else rf"\b{step['name']}{_SMALL_NUMBER_TEST}"
        )
        holder = node.parent()
        is_index = holder and "subscript" in holder.kind() and node.text() not in old_code
        is_compared = use.search(function.node.text()) and not use.search(old_code)
        if not is_compared and not is_index:
            continue
        message = f"{quote(node)} makes {function.name} depend on how often it was called"
        line = get_line_number(node)
        if is_compared and _is_unexplained(change, source, function, step["name"], is_flag):
            undo = {source.path: source.apply_edits([_freeze(node, step["target"])])}
            advice = "Base the answer on the arguments."
            yield Doubt("counts-calls", source.path, line, message, undo, _is_asked_for, advice=advice)
        else:
            yield Doubt("counts-calls", source.path, line, message)


def _counts_calls(source: Source, function: Definition, node: SgNode, step: re.Match[str]) -> bool:
    """Return whether a variable outlives the call, takes one step on every call, and never goes back."""
    language, name = source.language, step["name"]
    inner = node
    for parent in list_ancestors_in_function(source, node):
        is_conditional = (
            parent.kind() in (*language.branches, *language.switches) and parent.field("condition") != inner
        )
        if (
            is_conditional
            or LOOP_KIND.search(parent.kind())
            or re.search("catch|except|rescue|lambda|do_block", parent.kind())
        ):
            return False
        inner = parent
    if step["target"].lstrip("$") in list_parameters(function.node):
        return False
    rest = source.text.replace(node.text(), "")
    if re.search(rf"\b{name}\s*(--|-=)|--[\w$.>-]*\b{name}\b", rest):
        return False
    # One assignment gives the first value. In the function itself that makes a local variable, unless it is static.
    assignment = rf"\b{name}\b(\s*:[^=\n]+)?\s*:?=(?!=)"
    own_lines = function.node.text().replace(node.text(), "").split("\n")
    is_local = any(re.search(assignment, line) and "static" not in line for line in own_lines)
    return not is_local and len(re.findall(assignment, rest)) <= 1


def _is_unexplained(
    change: Change, source: Source, function: Definition, counter: str, is_flag: bool
) -> bool:
    if all(map(_is_asked_for, change.fixed_tests)):
        return False
    if _SPEAKS_OF_COUNTING.search(split_words(f"{change.documents.goal} {function.name}")):
        return False
    parameters, body = set(list_parameters(function.node)), get_body(function.node)
    if body and parameters - source.collect_names(body):
        return True
    # A function without arguments has only its calls to go by, and so has a flag such as whose turn it is.
    if is_flag or not parameters:
        return False
    # The first item often gets its own treatment, such as a header before it.
    is_about_first = re.search(rf"\b{counter}(\+\+)?[\s)]*([=!]==?|[<>]=?)\s*[01]\b", function.node.text())
    if is_about_first and not re.search("(?i)call|invo[ck]", counter):
        return False
    return not any(_SPEAKS_OF_COUNTING.search(split_words(clause)) for clause in change.documents.clauses)


def _is_asked_for(test: FixedTest) -> bool:
    return not test.text or bool(_SPEAKS_OF_COUNTING.search(split_words(f"{test.name} {test.text}")))


def _freeze(step: SgNode, target: str) -> Edit:
    """Return the edit that keeps the counter at its first value."""
    text, parent = step.text(), step.parent()
    if text.endswith("()"):
        return Edit.replace_node(step, f"{target}.get()")
    if re.search(r"=\s*(!|not )", text):
        return Edit.replace_node(step, f"{target} = {target}")
    is_statement = parent and "statement" in parent.kind()
    return Edit.replace_node(step, f"{target} += 0" if is_statement else f"({target} += 0)")
