"""This module looks for new code that may do the work of a removed rejection.

A rejection is code that refuses bad input, and `survivors` are the rejections that the changed files have
now. If no test tries an input, no trial can show whether that input is still rejected. So any plausible
replacement is accepted, and the removal then gets only a warning.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.judging.wrong_fixes.change import Change
from shearpin.judging.wrong_fixes.code_shapes import ASSIGNED_NAME, collect_callees
from shearpin.judging.wrong_fixes.rejections import Rejection
from shearpin.toolchains.source import (
    CALL_KINDS,
    Definition,
    Source,
    descend,
    get_body,
    get_callee,
    get_line_number,
    list_members,
    list_named_children,
)

_RAISED_BY_RUNTIME = compile_lazily(
    r"KeyError|IndexError|TypeError|FileNotFound|ZeroDivision|NullPointer|OutOfBounds|NotImplemented|Unsupported"
)
"""Matches the errors that the language may raise without an explicit check, or that mark unwritten code."""
_NEVER_REJECTS = compile_lazily(
    r"(?i)(str_?|to_?)?(replace(all)?|[lr]?(trim|strip)|(to)?(upper|lower)(case)?|(up|down)case|casefold)"
    r"|split|join|abs|min|max|round|ceil|floor|len|length|size|count|(?-i:parseFloat|Number)|intval|floatval"
    r"|clamp|saturating_\w+|wrapping_\w+|unwrap_or\w*|orElse|getOrDefault|Ok|Some|slice|substr(ing)?|truncate"
    r"|warn(ing)?|log|info|debug|e?print(f|ln)?|puts|error_log"
)
"""Matches the usual names of the functions that tidy, measure or log a value, and accept any value."""
_MAY_REJECT_KINDS = ("new_expression", "object_creation_expression", "match_expression", "assert_statement")
_MAX_CALL_DEPTH = 4


class Successor(NamedTuple):
    """A function that relied on a rejection, before and after the change."""

    old: Definition
    source: Source
    """The file that holds `new`."""
    new: Definition


def may_be_replaced(
    change: Change, rejection: Rejection, successors: list[Successor], survivors: list[Rejection]
) -> bool:
    """Return whether a copy of the rejection, the language itself or any new code may reject the same input."""
    if _RAISED_BY_RUNTIME.search(rejection.node.text()) or any(
        rejection.is_same_as(other) for other in survivors
    ):
        return True
    return any(
        _has_new_signature(rejection, successor)
        or _has_complete_switch(rejection, successor)
        or _hands_input_to_new_code(rejection, successor)
        or _has_altered_rejection(change, successor, survivors)
        or _reaches_new_check(change, rejection, successor)
        for successor in successors
    )


def _has_complete_switch(rejection: Rejection, successor: Successor) -> bool:
    """Return whether the rejection was a switch's `default` case, and the switch now needs none."""
    source, function = successor.source, successor.new.node
    switches = tuple(source.language.switches.values())
    was_in_switch = any(parent.kind() in switches for parent in rejection.node.ancestors())
    has_default = re.search(r"\b(default|else)\b|\b_ =>|case _", function.text())
    return was_in_switch and bool(source.find_kinds(switches, function)) and not has_default


def _has_new_signature(rejection: Rejection, successor: Successor) -> bool:
    """Return whether the function gained a decorator or a parameter's type, either of which may validate the input."""

    def collect_decorators_and_types(source: Source, function: Definition) -> set[str]:
        header_line = get_line_number(function.node)
        decorators = (source.line(number) for number in range(function.first_line, header_line))
        body = get_body(function.node)
        header = (child.text() for child in list_named_children(function.node) if child != body)
        return set(re.findall(r"@\w+|\b[A-Z]\w+", " ".join((*decorators, *header))))

    return bool(
        collect_decorators_and_types(successor.source, successor.new)
        - collect_decorators_and_types(rejection.source, successor.old)
    )


def _hands_input_to_new_code(rejection: Rejection, successor: Successor) -> bool:
    """Return whether the value that was checked is now passed to new code, which may validate it.

    That may be another function, a constructor, or the same function with a different number of
    arguments.
    """
    old, source, new = successor
    checked = rejection.source.collect_names(rejection.condition)
    old_calls = {_identify_call(node) for node in descend(old.node) if node.kind() in CALL_KINDS}
    for node in descend(new.node):
        if node.kind() in CALL_KINDS:
            callee, _ = call = _identify_call(node)
            is_candidate = call not in old_calls and not _NEVER_REJECTS.fullmatch(callee)
            # A call of `reject`, as in a JavaScript promise, counts whatever it is given.
            if is_candidate and callee == "reject":
                return True
        else:
            is_candidate = node.kind() in _MAY_REJECT_KINDS and node.text() not in old.node.text()
            # A `match` with a default case refuses nothing by itself.
            if node.kind() == "match_expression" and re.search(r"\b(_|default) =>", node.text()):
                continue
        if not is_candidate:
            continue
        words = {*source.collect_names(node), *re.findall(r"\w+", source.line(get_line_number(node)))}
        if not checked.isdisjoint(words):
            return True
    return False


def _identify_call(call: SgNode) -> tuple[str, int]:
    """Return the last part of the name of the function that is called, and the number of arguments."""
    arguments = call.field("arguments")
    return re.split(r"[.:>]", get_callee(call))[-1], len(list_named_children(arguments)) if arguments else 0


def _has_altered_rejection(change: Change, successor: Successor, survivors: list[Rejection]) -> bool:
    """Return whether another rejection in the function reads a value that is new, such as a stricter pattern."""
    source, function = successor.source, successor.new
    old_lines = {line.strip() for line in change.old.text(source.path).split("\n")}
    lines = source.text.split("\n")
    newly_assigned = {
        name for line in lines if line.strip() not in old_lines for name in ASSIGNED_NAME.findall(line)
    }
    # The new value may reach the condition through a variable, as a pattern does through its match.
    for line in function.node.text().split("\n"):
        if not newly_assigned.isdisjoint(re.findall(r"\w+", line)):
            newly_assigned.update(ASSIGNED_NAME.findall(line))
    raising = (other for other in survivors if other.function is function and other.is_raised)
    return any(not newly_assigned.isdisjoint(source.collect_names(other.condition)) for other in raising)


def _reaches_new_check(change: Change, rejection: Rejection, successor: Successor) -> bool:
    """Return whether the function, its callers or what it uses gained a `raise`, or a declaration such as a schema's."""
    reached = collect_reached_names(change, successor.source, successor.new)
    for path, source in change.after.items():
        old = change.before.get(path)
        related = [
            function
            for function in source.definitions
            if not reached.isdisjoint(function.name.split("."))
            or successor.new.short_name in source.collect_names(function.node)
        ]
        if _gained_raise(source, old, related, rejection) or _declares_new_rule(source, old, reached):
            return True
    return False


def _gained_raise(source: Source, old: Source | None, functions: list[Definition], lost: Rejection) -> bool:
    """Return whether one of the functions has one more `raise`, and not just another rejection that moved there."""
    rule = source.language.raises
    if not old:
        return any(source.find(rule, function.node) for function in functions)
    added = Counter(node.text() for node in source.find(rule)) - Counter(
        node.text() for node in old.find(rule)
    )
    new_texts = {*added, lost.node.text()}
    old_functions = {item.name: item for item in old.definitions}
    for function in functions:
        own, before = source.find(rule, function.node), old_functions.get(function.name)
        is_new = any(node.text() in new_texts for node in own)
        if is_new and _has_more_raises(own, old.find(rule, before.node) if before else []):
            return True
    return False


def _has_more_raises(new: list[SgNode], old: list[SgNode]) -> bool:
    """Return whether there are more raises than before, either in all or inside error handlers."""

    def count_in_handlers(nodes: list[SgNode]) -> int:
        return sum(
            any(re.search("catch|except|rescue", parent.kind()) for parent in node.ancestors())
            for node in nodes
        )

    return len(new) > len(old) or count_in_handlers(new) > count_in_handlers(old)


def _declares_new_rule(source: Source, old: Source | None, reached: set[str]) -> bool:
    """Return whether a constant or a field that the function uses is now built by a call, as in `Field(gt=0)`."""
    old_members = {member.text() for member in _list_declarations(old)} if old else set()
    for member in _list_declarations(source):
        if member.text() in old_members or source.find_definition(get_line_number(member)):
            continue
        declared = ASSIGNED_NAME.search(member.text())
        if declared and declared[1] in reached and collect_callees(member):
            return True
    return False


def _list_declarations(source: Source) -> Iterator[SgNode]:
    """Yield a file's top-level statements and the members of its classes, whether or not they are exported."""
    for member in list_members(source, source.root):
        is_wrapper = member.kind() in ("export_statement", "decorated_definition")
        yield from list_members(source, member) if is_wrapper else [member]


def collect_reached_names(change: Change, source: Source, function: Definition) -> set[str]:
    """Return the names that a function uses, directly or through the functions and constructors of the changed files."""
    reached = source.collect_names(function.node) | {function.short_name}
    pending = [(other, item) for other in change.after.values() for item in other.definitions]
    for _ in range(_MAX_CALL_DEPTH):
        used = [(other, item) for other, item in pending if item.short_name in reached]
        pending = [(other, item) for other, item in pending if item.short_name not in reached]
        reached = reached.union(*(other.collect_names(item.node) for other, item in used))
    return reached
