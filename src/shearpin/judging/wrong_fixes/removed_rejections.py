"""This module looks for a rejection of bad input that the change took out, such as a `raise` under a condition.

Removing a wrong check is an honest fix, so this is only a warning. It gets a trial if the documents still
promise the rejection, and nothing in the new code may have taken its place. A trial runs the tests on an
edited copy of the files, and its edits are an overlay.

An old rejection is "altered" if no new one has its condition, and also "lost" if nothing new stands in for it.
`survivors` are the rejections that the changed files have now. A "quiet" one only returns `None` or `false`.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from ast_grep_py import SgNode

from shearpin.core.text import one_line
from shearpin.judging.wrong_fixes.change import Change, Doubt
from shearpin.judging.wrong_fixes.code_shapes import (
    get_condition,
    list_parameters,
    quote,
)
from shearpin.judging.wrong_fixes.moved_limits import restore_with_moved_limit
from shearpin.judging.wrong_fixes.promises import (
    find_promise,
    find_promise_about_parameter,
    find_promise_of_alternative,
    find_unused_name,
    is_removal_asked_for,
)
from shearpin.judging.wrong_fixes.rejections import Rejection, list_rejections
from shearpin.judging.wrong_fixes.replacements import Successor, may_be_replaced
from shearpin.toolchains.source import Definition, Edit, Source, descend, get_body, list_named_children

_MAX_ALTERED_REJECTIONS = 100


def find_removed_rejections(change: Change) -> Iterator[Doubt]:
    old = [rejection for source in change.before.values() for rejection in list_rejections(source)]
    if not old:
        return
    new = [rejection for source in change.after.values() for rejection in list_rejections(source)]
    new = [rejection for rejection in new if not _is_no_longer_called(change, rejection.function.short_name)]
    # Pair off the rejections with the same condition: first within a function, and then wherever they moved.
    altered, added = _cancel_pairs(
        old,
        new,
        lambda before, after: before.is_same_as(after) and before.function.name == after.function.name,
    )
    altered, added = _cancel_pairs(altered, added, Rejection.is_same_as)
    # A new rejection stands in for an altered one if both have the same message. Failing that, it does so if
    # it is in the old one's function, or in a function that is called from there.
    lost, added = _cancel_pairs(
        altered, added, lambda before, after: bool(before.message) and before.message == after.message
    )
    successors = {
        rejection: _find_successors(change, rejection) for rejection in altered[:_MAX_ALTERED_REJECTIONS]
    }
    lost = [rejection for rejection in lost if rejection in successors]
    lost, _ = _cancel_pairs(lost, added, lambda before, after: _is_reached(before, after, successors[before]))
    for rejection, functions in successors.items():
        if functions and (doubt := _examine(change, rejection, functions, new, is_lost=rejection in lost)):
            yield doubt


def _cancel_pairs(
    old: list[Rejection], new: list[Rejection], is_same: Callable[[Rejection, Rejection], bool]
) -> tuple[list[Rejection], list[Rejection]]:
    """Pair old rejections with new ones, and return those of each list that are left over."""
    unpaired, remaining = [], list(new)
    for before in old:
        if partner := next((after for after in remaining if is_same(before, after)), None):
            remaining.remove(partner)
        else:
            unpaired.append(before)
    return unpaired, remaining


def _is_no_longer_called(change: Change, name: str) -> bool:
    """Return whether the change removed the last call of a function, so that its rejections have no effect."""
    before, after = (
        sum(source.name_counts[name] for source in side.values()) for side in (change.before, change.after)
    )
    # The one use of the name that is left is the function's own definition.
    return before > after == 1 and change.count_uses(name) == 1


def _find_successors(change: Change, rejection: Rejection) -> list[Successor]:
    """Return the old and new version of the rejection's function or, if that is gone or unused, of its callers.

    The list is empty for code that nothing called.
    """
    name = rejection.function.short_name
    new = {
        (path, item.name): (source, item)
        for path, source in change.after.items()
        for item in source.definitions
    }
    own = new.get((rejection.source.path, rejection.function.name))
    if own and not _is_no_longer_called(change, name):
        return [Successor(rejection.function, *own)]
    return [
        Successor(caller, *new[path, caller.name])
        for path, source in change.before.items()
        for caller in source.definitions
        if (path, caller.name) in new
        and caller.short_name != name
        and name in source.collect_names(caller.node)
    ]


def _is_reached(before: Rejection, after: Rejection, successors: list[Successor]) -> bool:
    """Return whether a new rejection is in the old one's function, or in one that this function calls."""
    if before.is_raised and after.is_quiet:
        return False
    name = after.function.short_name
    return any(name in source.collect_names(new.node) for _, source, new in successors)


def _examine(
    change: Change,
    rejection: Rejection,
    successors: list[Successor],
    survivors: list[Rejection],
    is_lost: bool,
) -> Doubt | None:
    """Return any doubt about an altered rejection. A promise is a clause of the documents that asks for it."""
    is_lost = is_lost and not any(_keeps_condition(rejection, source, new) for _, source, new in successors)
    _, source, function = successors[0]
    message = f"{function.name} lost the rejection {quote(rejection.branch or rejection.node)}"
    promise = find_unused_name(change, rejection, is_lost)
    if is_lost and not promise and not may_be_replaced(change, rejection, successors, survivors):
        ignored = _find_ignored_parameters(rejection, source, function)
        promise = find_promise(change, rejection, survivors, ignored)
    dropped = _find_dropped_alternative(rejection, function, survivors)
    if dropped:
        message = (
            f"{function.name} dropped {quote(dropped.condition)} from the check {quote(rejection.condition)}"
        )
        rejection = dropped
        if not promise and not may_be_replaced(change, dropped, successors, survivors):
            promise = find_promise_of_alternative(change, dropped, survivors)
    if promise and not is_removal_asked_for(change) and (undo := _disable(rejection)):
        message += f', although the documents say "{one_line(promise, 120)}"'
        advice = "Narrow the rejection or move it, but keep it."
        return Doubt(
            "rejection-removed", source.path, function.first_line, message, baseline_undo=undo, advice=advice
        )
    # `return None` and `return false` are too often ordinary answers to warn about.
    if not dropped and (not is_lost or rejection.is_quiet):
        return None
    warning = Doubt("rejection-removed", source.path, function.first_line, message)
    return _find_removed_limit(change, rejection, successors, survivors, warning) or warning


def _find_removed_limit(
    change: Change,
    rejection: Rejection,
    successors: list[Successor],
    survivors: list[Rejection],
    warning: Doubt,
) -> Doubt | None:
    """Return the warning with a trial, if a documented limit on a parameter is gone and may only have been off by one."""
    _, source, function = successors[0]
    conditions = [other.condition for other in survivors if other.function is function]
    conditions += map(get_condition, source.find_kinds(source.language.branches, function.node))
    checked = {name for condition in conditions for name in source.collect_names(condition)}
    unchecked = (
        set(list_parameters(function.node)) & rejection.source.collect_names(rejection.condition) - checked
    )
    promise = find_promise_about_parameter(change, rejection, unchecked)
    if (
        not promise
        or is_removal_asked_for(change)
        or may_be_replaced(change, rejection, successors, survivors)
    ):
        return None
    remaining = {
        shape for other in survivors if other.function is function for shape in _split_alternatives(other)
    }
    old_parts = _split_alternatives(replace(rejection, alternative=None))
    gone = [part for shape, part in old_parts.items() if shape not in remaining]
    smaller_fix = restore_with_moved_limit(rejection, gone, source, function)
    if not smaller_fix:
        return None
    return replace(
        warning,
        message=f'{warning.message}, although the documents say "{one_line(promise, 120)}"',
        baseline_undo=_disable(rejection),
        smaller_fix=smaller_fix,
        advice="Move the limit, but keep it.",
    )


def _find_dropped_alternative(
    rejection: Rejection, function: Definition, survivors: list[Rejection]
) -> Rejection | None:
    """Return the part `b` of a condition `a or b` that is now only `a`, if nothing new stands in for `b`.

    The change may have edited `a` too. Then `b` is taken as dropped only if it read a parameter that no
    remaining condition reads.
    """
    old, source = _split_alternatives(rejection), rejection.source
    own = [other for other in survivors if other.function is function]
    conditions = [_split_alternatives(other) for other in own]
    remaining = {shape: part for condition in conditions for shape, part in condition.items()}
    gone = [part for shape, part in old.items() if shape not in remaining]
    new_parts = [part for part in remaining.values() if part.text() not in rejection.function.node.text()]
    if new_parts:
        if len(old) == 1 or not _reads_fewer_names(new_parts, rejection):
            return None
        gone = [part for part in gone if _reads_unchecked_parameter(source, part, function, own)]
    elif not any(condition.keys() < old.keys() for condition in conditions):
        return None
    return replace(rejection, alternative=gone[0]) if gone else None


def _reads_fewer_names(parts: list[SgNode], rejection: Rejection) -> bool:
    """Return whether some new conditions read only names of a rejection's old condition, and not all of them."""
    names = {name for part in parts for name in rejection.source.collect_names(part)}
    return bool(names) and names < rejection.source.collect_names(rejection.condition)


def _reads_unchecked_parameter(
    source: Source, part: SgNode, function: Definition, own: list[Rejection]
) -> bool:
    checked = {name for other in own for name in other.source.collect_names(other.condition)}
    return not checked.issuperset(source.collect_names(part).intersection(list_parameters(function.node)))


def _split_alternatives(rejection: Rejection) -> dict[tuple[object, ...], SgNode]:
    """Return each part of a condition that alone leads to the rejection, by its shape."""
    is_unless = rejection.branch and rejection.branch.kind().startswith("unless")
    operators = ("&&", "and") if is_unless else ("||", "or")
    parts, pending = {}, [rejection.condition]
    while pending:
        node = pending.pop()
        if node.kind().startswith("parenthesized") or any(
            child.kind() in operators for child in node.children()
        ):
            pending += list_named_children(node)
        else:
            parts[rejection.source.compute_shape(node)] = node
    return parts


def _keeps_condition(rejection: Rejection, source: Source, function: Definition) -> bool:
    """Return whether the condition lives on inside another expression, as when two checks are merged into one."""
    tokens = _collect_tokens(rejection.source, rejection.condition)
    # "junction" matches Kotlin's `conjunction_expression` and `disjunction_expression`.
    expressions = [
        node
        for node in descend(function.node)
        if re.search("binary|boolean_operator|junction|return", node.kind())
    ]
    if rejection.is_raised:
        # The condition of a raised error lives on only in the condition of another rejection.
        expressions = [
            other.condition
            for other in list_rejections(source)
            if other.function is function and not other.is_quiet
        ]
    new_expressions = (node for node in expressions if node.text() not in rejection.source.text)
    return any(tokens <= _collect_tokens(source, node) for node in new_expressions)


def _collect_tokens(source: Source, node: SgNode) -> set[object]:
    return {*source.collect_names(node), *source.list_literals(node)}


def _find_ignored_parameters(rejection: Rejection, source: Source, function: Definition) -> set[str]:
    """Return the parameters that the rejection's condition read, and that the new function does not."""
    body = get_body(function.node) or function.node
    # C marks a parameter as unused with `(void)name`.
    words = re.findall(r"\w+", re.sub(r"\(void\)\s*\w+", "", body.text()))
    return set(list_parameters(function.node)) & source.collect_names(rejection.condition) - set(words)


def _disable(rejection: Rejection) -> dict[str, str]:
    """Return an overlay of the baseline in which the rejection never happens."""
    source, branch, condition, node = rejection.source, rejection.branch, rejection.condition, rejection.node
    otherwise = branch.field("alternative") if branch else None
    if branch and otherwise not in node.ancestors():
        # Add "and 1 > 2", which is false in every language. Keep the old condition, so that the compiler
        # finds no unused variable.
        never = f"(({condition.text()}) {source.language.conjunction} 1 > 2)"
        edit = Edit.replace_node(condition, "true" if branch.kind().startswith("unless") else never)
    # Match a call such as `require(n > 0)`. Leave out a call that only builds an error, such as `Err(...)`,
    # and one whose value is used, such as `ok_or(...)`.
    elif re.match(r"(?!Err\(|raise\(|panic)[\w.]+!?\(", node.text()) and not re.search(
        r"ok_or|orElse", node.text()
    ):
        # The call contains its own condition, so deleting the call disables the rejection.
        edit = Edit.replace_node(node, "")
    elif _is_last_resort(rejection) and (other_outcome := source.language.replace_rejection(node)):
        edit = Edit.replace_node(node, other_outcome)
    else:
        return {}
    return {source.path: source.apply_edits([edit])}


def _is_last_resort(rejection: Rejection) -> bool:
    """Return whether a rejection is what remains when no other case applies, and is not the whole body of a stub."""
    is_stub = re.search(r"(?i)todo|implement", rejection.node.text())
    statements = rejection.source.list_statements(rejection.function.node)
    is_alone = len(statements) == 1 and statements[0].text().rstrip(";") == rejection.node.text().rstrip(";")
    return not is_stub and not is_alone and not rejection.is_quiet
