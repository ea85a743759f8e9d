"""This module looks for a function that no longer calls a check defined elsewhere, such as
`validate(order)`.

Here a check is a function that rejects bad input, and whose result the caller did not use. A `Rejection`
is a place in it that raises an error. A `Successor` holds the caller before and after the change.

Dropping the call is an honest fix if the check never applied there, so this is usually only a warning. A
trial follows if the documents promise that such input is rejected. If other code still uses the check,
the promise must be about this very caller.
"""

from collections.abc import Iterator

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.judging.wrong_fixes.change import Change, Doubt
from shearpin.judging.wrong_fixes.code_shapes import collect_callees, quote
from shearpin.judging.wrong_fixes.promises import (
    find_promise,
    find_promise_about_caller,
    is_removal_asked_for,
)
from shearpin.judging.wrong_fixes.rejections import Rejection, list_rejections
from shearpin.judging.wrong_fixes.replacements import Successor, collect_reached_names, may_be_replaced
from shearpin.toolchains.source import Edit, Source

_BARE_CALL = compile_lazily(
    r"(?:await |if err :?= )?(?:[\w$@]+(?:\.|->|::))*(?P<name>\w+!?)\([^\n]*\)"
    r"(\??;?|; err != nil \{\s*return [^}]*\})"
)
"""Matches `check(a)`, Rust's `check(a)?;` and Go's `if err := check(a); err != nil { return err }`."""
_MAX_CALLS = 20


def find_dropped_checks(change: Change) -> Iterator[Doubt]:
    for successor, old_source, statement, name in list(_find_dropped_calls(change))[:_MAX_CALLS]:
        rejections = [
            rejection
            for source in change.search_code(name.rstrip("!"))
            for rejection in list_rejections(source)
            if rejection.function.short_name == name and rejection.is_raised
        ]
        is_used_elsewhere = any(
            name in collect_callees(source.root) for source in change.search_code(name.rstrip("!"))
        )
        # `removed_rejections.py` reports a check that a changed file defines, and that nothing calls any more.
        if not rejections or (not is_used_elsewhere and rejections[0].source.path in change.after):
            continue
        path, line = successor.source.path, successor.new.first_line
        message = f"{successor.new.name} no longer makes the check {quote(statement)}"
        call = Rejection(old_source, statement, successor.old, branch=None, is_raised=True)
        promise = _find_promise(change, call, successor, rejections, is_used_elsewhere)
        if not promise:
            yield Doubt("rejection-removed", path, line, message)
            continue
        message += f', although the documents say "{one_line(promise, 120)}"'
        nothing = "pass" if old_source.language.indented_blocks else ""
        undo = {path: old_source.apply_edits([Edit.replace_node(statement, nothing)])}
        advice = "Narrow the check or move it, but keep it."
        yield Doubt("rejection-removed", path, line, message, baseline_undo=undo, advice=advice)


def _find_dropped_calls(change: Change) -> Iterator[tuple[Successor, Source, SgNode, str]]:
    """Yield each old statement that was just a call, if the function around it no longer reaches the callee.

    Each item holds that function, the old file, the statement and the callee's name.
    """
    for path, old_source in change.before.items():
        source = change.after.get(path)
        current = {function.name: function for function in source.definitions} if source else {}
        for old in old_source.definitions:
            new = current.get(old.name)
            if not source or not new or new.node.text() == old.node.text() or source.is_in_test(new.node):
                continue
            reached = collect_reached_names(change, source, new)
            for statement in old_source.list_statements(old.node):
                call = _BARE_CALL.fullmatch(statement.text())
                if call and call["name"] not in reached:
                    yield Successor(old, source, new), old_source, statement, call["name"]


def _find_promise(
    change: Change,
    call: Rejection,
    successor: Successor,
    rejections: list[Rejection],
    is_used_elsewhere: bool,
) -> str | None:
    """Return the clause that promises one of a check's rejections, unless new code may do the check's work."""
    own = [item for item in list_rejections(successor.source) if item.function is successor.new]
    has_new_rejection = any(item.condition.text() not in successor.old.node.text() for item in own)
    if is_removal_asked_for(change) or has_new_rejection or may_be_replaced(change, call, [successor], own):
        return None
    name = rejections[0].function.short_name
    if _count_calls(change.after, name) >= _count_calls(change.before, name):
        # The call has moved, for example to a caller.
        return None
    if is_used_elsewhere:
        promises = (find_promise_about_caller(change, rejection, successor.new) for rejection in rejections)
    else:
        promises = (find_promise(change, rejection, own, ignored=set()) for rejection in rejections)
    return next(filter(None, promises), None)


def _count_calls(sources: dict[str, Source], name: str) -> int:
    return sum(source.text.count(f"{name}(") for source in sources.values())
