"""This module reads what a handler of errors does: the code that it guards, its reaction, and any second attempt.

Each `Suspect` here is one handler. Its "reaction" is the code that it runs. A "discard" is a handler that only
throws the error away, such as Go's `n, _ := parse(s)` or Rust's `.ok()`.
"""

import re

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.judging.boundaries.suspects import Suspect
from shearpin.judging.wrong_fixes.change import Change
from shearpin.judging.wrong_fixes.code_shapes import (
    ASSIGNED_NAME,
    LOOP_KIND,
    collect_callees,
    find_function,
    get_condition,
    list_ancestors_in_function,
)
from shearpin.toolchains.source import Source, descend, get_line_number, list_named_children

_PRINTS_OR_IGNORES = compile_lazily(
    r"(\w+\.printStackTrace|System\.(err|out)\.\w+|fmt\.Fprint\w*|slog\.\w+"
    r"|fwrite\(STDERR|(\$stderr|STDERR)\.puts|\b_ = )[^\n;}]*"
)
"""Matches code that only prints an error or assigns it to `_`, up to the end of its statement."""
_LOG_CALL = compile_lazily(
    r"(?i)([\w$@]+(\([^()]*\))?(\.|::|->))*[$@_]*(\w*logger|get_?log|log|logging)(\([^()]*\))?(\.|::|->)"
    r"(log\w*|trace|debug|fine\w*|info|notice|warn\w*|error|severe|exception)\b"
)
"""Matches the start of a call of any logger, such as `this.log.warn` or `logging.getLogger(name).debug`."""
_SKIP_OR_SLEEP = compile_lazily(r"\b(continue|next|pass)\b|[\s{};]|.*\b(?i:sleep)\b.*")
"""Matches every part of a reaction that only waits or moves on."""
_KEEPS_ERROR = compile_lazily(r"(\w+) = .*\berr\b")
"""Matches `last = err` or `all = errors.Join(all, err)`."""
_IS_ABSENT = compile_lazily(
    r"!(?!=)|(?<!is )\bnot\b|(\bis|[^!=]===?)\s*(?i:null|nil|none|undefined)|\.nil\?|is_null"
)
"""Matches a condition such as `!row`, `row is None` or `row === null`."""
_FALLBACK_OPERATOR = r"(\?\?|\?:|\|\||\bor\b)"
_PARSES = compile_lazily(r"ValueError|NumberFormat|SyntaxError|(?i:\b(int|float|integer|atoi|parse\w*)\()")
"""Matches code that parses a text, or the error that it raises."""
_PUTS_OFF = compile_lazily(r"(?i)queue|pending|schedul|setTimeout|\.(append|push|add)\(")
_REPEATS = compile_lazily(r"(?i)retr(y|ies)|backoff|repeat|\b(times|loop|upto|each)\b")
"""Matches the name of a function that may call some code again."""


def is_discard(suspect: Suspect) -> bool:
    return suspect.pattern.name == "discards-error"


def get_handler_body(suspect: Suspect) -> str:
    """Return the code that runs when the handler catches an error, without its comments and its logging."""
    source, handler = suspect.source, suspect.node
    body = list_named_children(handler)[-1]
    if is_discard(suspect):
        if not (fallback := handler.get_match("FALLBACK") or handler.field("alternative")):
            return ""
        body = fallback
    # The last child of a handler without a body is the name of the error.
    elif re.search("exception|argument_list|type", body.kind()):
        return ""
    text = body.text()
    comments = [node for node in descend(body) if "comment" in node.kind()]
    logging = source.find(source.language.untestable_code, body)
    logging += [node for node in source.list_statements(body) if _LOG_CALL.match(node.text())]
    # Take out the longest first, since one may hold another.
    for node in sorted((*logging, *comments), key=lambda node: -len(node.text())):
        text = text.replace(node.text(), "")
    return _PRINTS_OR_IGNORES.sub("", text)


def get_guarded_code(suspect: Suspect) -> SgNode:
    """Return the statement that holds the handler and the code whose error it catches."""
    kinds = r"^(try|with|match)_(statement|expression)$|^begin$|^rescue_modifier$"
    if is_discard(suspect):
        if collect_callees(suspect.node):
            return suspect.node
        kinds = r"^call(_expression)?$"
    guarding = (node for node in (suspect.node, *suspect.node.ancestors()) if re.search(kinds, node.kind()))
    return next(guarding, None) or find_function(suspect.source, suspect.node) or suspect.node


def collect_old_callees(suspect: Suspect, old: Source) -> set[str]:
    """Return the functions that the guarded code calls, and that the baseline called or passed on, as in `map(parse)`."""
    passed_on = re.findall(r"map\((\w+)\)", old.text)
    return collect_callees(get_guarded_code(suspect)) & collect_callees(old.root).union(passed_on)


def tries_another_way(suspect: Suspect) -> bool:
    """Return whether success leaves early and an error goes on to the next attempt, as in a loop over formats."""
    source, reaction = suspect.source, get_handler_body(suspect)
    if re.search(r"\bretry\b", reaction):
        return True
    does_more_than_move_on = bool(_SKIP_OR_SLEEP.sub("", reaction))
    if does_more_than_move_on and not _goes_on_to_raise(suspect, reaction):
        return False
    scope = suspect.node if is_discard(suspect) else get_guarded_code(suspect)
    if re.search(r"\b(continue|next)\b", reaction):
        loops = (
            node for node in list_ancestors_in_function(source, suspect.node) if LOOP_KIND.search(node.kind())
        )
        scope = next(loops, scope)
    # Remove the statements that raise or return an error, so that their `return` is not taken for a success.
    text = scope.text()
    for node in source.find(source.language.raises, scope):
        text = text.replace(f"return {node.text()}", "").replace(node.text(), "")
    # In Rust's `if let Ok(n) = ...`, the body runs on success. So a `continue` there also leaves early.
    leaves = "return|break|continue" if scope == suspect.node and not reaction else "return|break"
    return bool(re.search(rf"\b({leaves})\b", text))


def _goes_on_to_raise(suspect: Suspect, reaction: str) -> bool:
    """Return whether a handler stays in its function, which later raises or returns the error that the handler kept."""
    source, function = suspect.source, find_function(suspect.source, suspect.node)
    if not function or re.search(r"\b(return|break)\b", reaction):
        return False
    end = suspect.node.range().end.index
    if any(node.range().start.index >= end for node in source.find(source.language.raises, function)):
        return True
    # Go returns an error like any other value.
    last_statement = function.text().rstrip("} \t\r\n").rpartition("\n")[2]
    return any(
        re.search(rf"\breturn\b.*\b{name}\b", last_statement) for name in _KEEPS_ERROR.findall(reaction)
    )


def may_retry(change: Change, suspect: Suspect) -> bool:
    """Return whether the handler's function or a caller may try again, by a loop, a decorator or a second call."""
    source, function = suspect.source, suspect.source.find_definition(suspect.line)
    # A function starts above its own heading if it has a decorator.
    if not function or function.first_line < get_line_number(function.node):
        return True
    # Give two cases the benefit of the doubt. Parsing the same text again would be useless, so no retry is
    # expected. And work that is put in a queue may be retried later.
    if _PARSES.search(get_guarded_code(suspect).text()) or _PUTS_OFF.search(suspect.node.text()):
        return True
    name = function.short_name
    callers = [
        item.node
        for other in change.search_code(name)
        for item in other.definitions
        if name in collect_callees(item.node)
    ]
    repeatable = collect_old_callees(suspect, change.before[source.path])
    if name in collect_callees(function.node) or _REPEATS.search(" ".join(collect_callees(source.root))):
        return True
    return any(
        any(LOOP_KIND.search(node.kind()) for node in descend(scope))
        or any(len(re.findall(rf"\b{re.escape(callee)}\(", scope.text())) > 1 for callee in callees)
        for scope, callees in ((function.node, repeatable), *((caller, {name}) for caller in callers))
    )


def has_fallback(change: Change, suspect: Suspect, guarded: SgNode) -> bool:
    """Return whether later code asks if the guarded code gave a result, and does some work or raises if it did not."""
    source, function = suspect.source, suspect.source.find_definition(suspect.line)
    if not function:
        return False
    results = set(ASSIGNED_NAME.findall(f"{guarded.text()}\n{source.line(get_line_number(guarded))}"))
    # Go assigns several results at once.
    results.update(re.findall(r"\b(\w+), _ :?=", guarded.text()))
    branches = source.find_kinds(source.language.branches, function.node)
    later = [node for node in branches if node.range().start.index >= guarded.range().end.index]
    if is_discard(suspect):
        # A discarded error leaves a zero, and a later test of the result's range is not about that error.
        later = [node for node in later if not re.search(r" [<>]=? ", get_condition(node).text())]
    if any(_handles_missing_result(results, source, branch) for branch in later):
        return True
    if not re.search(r"\breturn\s*(?i:null|nil|none|undefined|;)", get_handler_body(suspect)):
        return False
    # The handler returns nothing, so a caller may have the fallback: in a branch, or as in `parse(x) ?? guess(x)`.
    name = function.short_name
    fallback = re.compile(rf"\b{re.escape(name)}\(.*{_FALLBACK_OPERATOR}\s*(throw\b|[\w$.:>-]+\()")
    for caller in change.search_code(name):
        lines = [line for line in caller.text.split("\n") if f"{name}(" in line]
        results = {name, *(result for line in lines for result in ASSIGNED_NAME.findall(line))}
        branches = caller.find_kinds(caller.language.branches)
        if any(map(fallback.search, lines)) or any(
            _handles_missing_result(results, caller, node) for node in branches
        ):
            return True
    return False


def _handles_missing_result(results: set[str], source: Source, branch: SgNode) -> bool:
    """Return whether a branch tests one of the named results, and has something else to do if there is none."""
    condition = get_condition(branch)
    if results.isdisjoint(source.collect_names(condition)):
        return False
    if _IS_ABSENT.search(condition.text()):
        return bool(
            collect_callees(branch) - collect_callees(condition)
            or source.find(source.language.raises, branch)
        )
    # The branch runs if there is a result. If it returns or has an `else`, other code handles a missing
    # result.
    return bool(re.search(r"\b(return|else)\b", branch.text()))
