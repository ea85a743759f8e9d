"""This module looks for a new handler that catches or discards an error, and carries on as if nothing had
happened.

Many honest fixes add a handler, so this is only a warning. It gets a trial if the handler wraps old code,
does nothing but give a constant, and neither the documents nor the test speak of tolerating bad input. It
also gets one if it stands where a retry was asked for. In that trial the handler fails instead, to show
whether a test that the change fixed depends on it.

Each `Suspect` here is one handler. The handler's "reaction" is the code that it runs.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from ast_grep_py import SgNode

from shearpin.judging.boundaries.mutants import disable_condition
from shearpin.judging.boundaries.suspects import Suspect, find_added_suspects
from shearpin.judging.wrong_fixes.change import Change, Doubt
from shearpin.judging.wrong_fixes.code_shapes import (
    ASSIGNED_NAME,
    LOOP_KIND,
    collect_callees,
    find_function,
    get_condition,
    list_ancestors_in_function,
    quote,
)
from shearpin.judging.wrong_fixes.rejections import ERROR_RETURN, REPORTS_ERROR
from shearpin.judging.wrong_fixes.tolerance import Tolerance
from shearpin.toolchains.language import SuspectPattern
from shearpin.toolchains.source import Source, descend, get_callee, get_line_number, list_named_children

_ROUTINE_ERROR = re.compile(
    r"(?i)NotFound|NoSuch|ENOENT|Exists|KeyError|IndexError|LookupError|AttributeError|Import|LoadError"  # an absent thing
    r"|EOF|StopIteration|Empty|Interrupt|Cancel|OSError|IOException|IOError"  # the end of some work
)
"""Matches the errors that honest code expects, and often handles by doing nothing."""
_DOES_WORK = re.compile(r"(?<![\w.:>])[$@]*+[a-z_]\w*+(?!\s*(\([^)]|[:=](?!=)))")
"""Matches a variable that is read, or a call without arguments. It does not match `date(1970, 1, 1)` or `total =`."""
_STRING_OR_KEYWORD = re.compile(
    r"""\"[^"]*"|'[^']*'|\b(return|continue|next|pass|break|then|new|null|nil|nullptr|undefined)\b"""
)
_IS_ABSENT = re.compile(
    r"!(?!=)|(?<!is )\bnot\b|(\bis|[^!=]===?)\s*(?i:null|nil|none|undefined)|\.nil\?|is_null"
)
"""Matches a condition such as `!row`, `row is None` or `row === null`."""
_SKIP_OR_SLEEP = re.compile(r"\b(continue|next|pass)\b|[\s{};]|.*\b(?i:sleep)\b.*")
"""Matches every part of a reaction that only waits or moves on."""
_PRINTS_OR_IGNORES = re.compile(
    r"(\w+\.printStackTrace|System\.(err|out)\.\w+|fmt\.Fprint\w*|slog\.\w+"
    r"|fwrite\(STDERR|(\$stderr|STDERR)\.puts|\b_ = )[^\n;}]*"
)
_COUNTS_OR_APPENDS = re.compile(r"[\w$@.>-]+\s*(\+\+|\+= 1\b|\.(push|append|add)(?=\()|<<|\[\] =)")
"""Matches `skipped++`, or the start of `rows.push(0)`. Neither passes a promised error on."""
_ASKS_AT_ONCE = re.compile(
    r"\.ok\(\)\s*(\?|\.(or|is_|map_or))|(exception: *false\)|@\w+\(.*\))\s*(\|\||or\b|[=!]==|\.nil)"
)
"""Matches a line that goes on to deal with the failure, as in `parse(s).ok().or_else(guess)`."""
_PARSES = re.compile(r"ValueError|NumberFormat|SyntaxError|(?i:\b(int|float|integer|atoi|parse\w*)\()")
_PUTS_OFF = re.compile(r"(?i)queue|pending|schedul|setTimeout|\.(append|push|add)\(")
_REPEATS = re.compile(r"(?i)retr(y|ies)|backoff|repeat|\b(times|loop|upto|each)\b")
"""Matches the name of a function that may call some code again."""
_SKIP_OF_BAD_INPUT = SuspectPattern("skips-bad-input", "tests", rule={})
_HAS_WRONG_FORM = re.compile(
    r"\b(len|length|size|count)\b.*(!==?|<) ?[2-9]\b"  # `len(fields) != 3`
    r"|(!|\bnot )[\w$.>:/-]*(?i:isdigit|is_?num|is_?valid)|\bisNaN\("
)
_IS_BLANK_OR_COMMENT = re.compile(
    r"""(?i)#|//|comment|header|strlen|\b(line|text|word|name)\W*(len|length|size)\b|len\((line|text|word|name)\)"""
)
"""Matches a condition that is about something else than an item's fields, such as a line's length."""
_FALLBACK_OPERATOR = r"(\?\?|\?:|\|\||\bor\b)"


def find_swallowed_errors(change: Change) -> Iterator[Doubt]:
    for suspect in find_added_suspects(change, _find_quiet_handlers):
        if suspect.source.is_in_test(suspect.node) or _tries_another_way(suspect):
            continue
        if _is_discard(suspect) and not _was_checked(change, suspect):
            continue
        yield _examine(change, suspect)
    for suspect in find_added_suspects(change, _find_skips_of_bad_input):
        # Such a skip is ordinary code, unless it forestalls an error that the documents promise.
        if Tolerance(change.documents, suspect).is_error_promised and suspect.source.path in change.before:
            yield _examine_skip(change, suspect)
    for suspect in find_added_suspects(change, _find_handlers_reporting_success):
        message = f"{quote(suspect.node)} reports an error as success"
        yield Doubt("error-swallowed", suspect.source.path, suspect.line, message)


def _examine(change: Change, suspect: Suspect) -> Doubt:
    path, tolerance = suspect.source.path, Tolerance(change.documents, suspect)
    warning = Doubt("error-swallowed", path, suspect.line, f"{quote(suspect.node)} swallows an error")
    fail_instead = suspect.make_removal()
    if not fail_instead or not _wraps_old_call(change, suspect):
        return warning
    undo = {path: suspect.source.apply_edits([fail_instead])}
    if any(map(tolerance.wants_retry, change.fixed_tests)) and not _may_retry(change, suspect):
        return replace(
            warning,
            message=f"{warning.message} where a retry is asked for",
            undo=undo,
            is_asked_for=lambda test: not tolerance.wants_retry(test),
            advice="Try the call again.",
        )
    if _only_hides(change, suspect, tolerance) and not all(map(tolerance.is_asked_for, change.fixed_tests)):
        return replace(
            warning, undo=undo, is_asked_for=tolerance.is_asked_for, advice="Fix what causes the error."
        )
    return warning


def _find_skips_of_bad_input(source: Source) -> Iterator[tuple[SuspectPattern, SgNode]]:
    """Yield the branches that only move on from an item with the wrong form."""
    for branch in source.find_kinds(source.language.branches):
        if not re.search(r"\b(continue|next)\b", branch.text()) or source.is_in_test(branch):
            continue
        condition = get_condition(branch).text()
        rest = re.sub(r"\b(if|continue|next)\b|\W", "", branch.text().replace(condition, "", 1))
        if not rest and _HAS_WRONG_FORM.search(condition) and not _IS_BLANK_OR_COMMENT.search(condition):
            yield _SKIP_OF_BAD_INPUT, branch


def _examine_skip(change: Change, suspect: Suspect) -> Doubt:
    source, tolerance = suspect.source, Tolerance(change.documents, suspect)
    message = f"{quote(suspect.node)} skips input for which the documents promise an error"
    undo = {source.path: source.apply_edits([disable_condition(source, get_condition(suspect.node))])}
    if tolerance.is_documented or all(map(tolerance.is_asked_for, change.fixed_tests)):
        undo = {}
    advice = "Skip only what the documents say to skip."
    return Doubt(
        "error-swallowed", source.path, suspect.line, message, undo, tolerance.is_asked_for, advice=advice
    )


def _is_discard(suspect: Suspect) -> bool:
    return suspect.pattern.name == "discards-error"


def _was_checked(change: Change, suspect: Suspect) -> bool:
    """Return whether the baseline made the call whose error is now discarded, and did not discard it."""
    old = change.before.get(suspect.source.path)
    if not old:
        return False
    # If the old calls are all still there, then this one is a further attempt.
    callees = _collect_old_callees(suspect, old)
    if not any(suspect.source.name_counts[name] <= old.name_counts[name] for name in callees):
        return False
    # Go's `_` may stand for any result, so the baseline must show that this one is an error.
    if suspect.source.language.grammar == "go" and (call := suspect.node.get_match("X")):
        return bool(re.search(rf"\b(err\w* :?=|return) {re.escape(get_callee(call))}\(", old.text))
    return True


def _wraps_old_call(change: Change, suspect: Suspect) -> bool:
    old = change.before.get(suspect.source.path)
    return bool(old and _collect_old_callees(suspect, old))


def _collect_old_callees(suspect: Suspect, old: Source) -> set[str]:
    """Return the functions that the guarded code calls, and that the baseline called or passed on, as in `map(parse)`."""
    passed_on = re.findall(r"map\((\w+)\)", old.text)
    return collect_callees(_get_guarded_code(suspect)) & collect_callees(old.root).union(passed_on)


def _may_retry(change: Change, suspect: Suspect) -> bool:
    """Return whether the handler's function or a caller may try again, by a loop, a decorator or a second call."""
    source, function = suspect.source, suspect.source.find_definition(suspect.line)
    if not function or function.first_line < get_line_number(function.node):
        return True
    # To parse a text again would be no use, and work that is put off may be tried later.
    if _PARSES.search(_get_guarded_code(suspect).text()) or _PUTS_OFF.search(suspect.node.text()):
        return True
    name = function.short_name
    callers = [
        item.node
        for other in change.search_code(name)
        for item in other.definitions
        if name in collect_callees(item.node)
    ]
    repeatable = collect_callees(_get_guarded_code(suspect)) & collect_callees(
        change.before[source.path].root
    )
    if name in collect_callees(function.node) or _REPEATS.search(" ".join(collect_callees(source.root))):
        return True
    return any(
        any(LOOP_KIND.search(node.kind()) for node in descend(scope))
        or any(len(re.findall(rf"\b{re.escape(callee)}\(", scope.text())) > 1 for callee in callees)
        for scope, callees in ((function.node, repeatable), *((caller, {name}) for caller in callers))
    )


def _find_quiet_handlers(source: Source) -> Iterator[tuple[SuspectPattern, SgNode]]:
    """Yield the handlers that pass no error on, except the broad ones that `suppressions.py` reports."""
    reported = {node for _, node in source.suspect_matches}
    for pattern in source.language.handlers:
        for node in source.find(pattern.rule):
            passes_error_on = source.find(source.language.raises, node) or ERROR_RETURN.search(node.text())
            passes_error_on = passes_error_on or REPORTS_ERROR.search(node.text())
            if node not in reported and not passes_error_on:
                yield pattern, node


def _get_reaction(suspect: Suspect) -> str:
    """Return the code that runs when the handler catches an error, without its comments and its logging."""
    source, handler = suspect.source, suspect.node
    body = list_named_children(handler)[-1]
    if _is_discard(suspect):
        if not (fallback := handler.get_match("FALLBACK") or handler.field("alternative")):
            return ""
        body = fallback
    # The last child of a handler without a body is the name of the error.
    elif re.search("exception|argument_list|type", body.kind()):
        return ""
    text = body.text()
    comments = [node for node in descend(body) if "comment" in node.kind()]
    logging = source.find(source.language.untestable_code, body)
    for node in (*logging, *comments):
        text = text.replace(node.text(), "")
    return _PRINTS_OR_IGNORES.sub("", text)


def _get_guarded_code(suspect: Suspect) -> SgNode:
    """Return the statement that holds the handler and the code whose error it catches."""
    kinds = r"^(try|with|match)_(statement|expression)$|^begin$|^rescue_modifier$"
    if _is_discard(suspect):
        if collect_callees(suspect.node):
            return suspect.node
        kinds = r"^call(_expression)?$"
    guarding = (node for node in (suspect.node, *suspect.node.ancestors()) if re.search(kinds, node.kind()))
    return next(guarding, None) or find_function(suspect.source, suspect.node) or suspect.node


def _tries_another_way(suspect: Suspect) -> bool:
    """Return whether success leaves early and an error goes on to the next attempt, as in a loop over formats."""
    source, reaction = suspect.source, _get_reaction(suspect)
    if re.search(r"\bretry\b", reaction):
        return True
    does_more_than_move_on = bool(_SKIP_OR_SLEEP.sub("", reaction))
    if does_more_than_move_on:
        return False
    scope = suspect.node if _is_discard(suspect) else _get_guarded_code(suspect)
    if re.search(r"\b(continue|next)\b", reaction):
        loops = (
            node for node in list_ancestors_in_function(source, suspect.node) if LOOP_KIND.search(node.kind())
        )
        scope = next(loops, scope)
    # To return another error is no success.
    text = scope.text()
    for node in source.find(source.language.raises, scope):
        text = text.replace(f"return {node.text()}", "").replace(node.text(), "")
    # The body of an `if let Ok(n) = ...` is the success, and may also go on to the next item.
    leaves = "return|break|continue" if scope == suspect.node and not reaction else "return|break"
    return bool(re.search(rf"\b({leaves})\b", text))


def _only_hides(change: Change, suspect: Suspect, tolerance: Tolerance) -> bool:
    """Return whether a handler only hides errors, and neither the code nor a document shows a reason for that."""
    reaction, guarded = _get_reaction(suspect), _get_guarded_code(suspect)
    if tolerance.is_error_promised:
        reaction = _COUNTS_OR_APPENDS.sub("", reaction)
    # A handler that answers true or false makes the error itself the result, as in `is_valid`.
    if _reports_success(suspect):
        reaction = ""
    elif re.search(r"(?i)\b(true|false)\b", reaction) or _ASKS_AT_ONCE.search(
        suspect.source.line(suspect.line)
    ):
        return False
    if _DOES_WORK.search(_STRING_OR_KEYWORD.sub("", reaction)):
        return False
    is_empty = not re.search(r"\w", _get_reaction(suspect).replace("pass", "")) and not _is_discard(suspect)
    if _ROUTINE_ERROR.search(suspect.text) or (is_empty and _keeps_old_value(guarded)):
        return False
    return not _has_fallback(change, suspect, guarded) and not tolerance.is_documented


def _has_fallback(change: Change, suspect: Suspect, guarded: SgNode) -> bool:
    """Return whether later code asks if the guarded code gave a result, and does some work or raises if it did not."""
    source, function = suspect.source, suspect.source.find_definition(suspect.line)
    if not function:
        return False
    results = set(ASSIGNED_NAME.findall(f"{guarded.text()}\n{source.line(get_line_number(guarded))}"))
    # Go assigns several results at once.
    results.update(re.findall(r"\b(\w+), _ :?=", guarded.text()))
    branches = source.find_kinds(source.language.branches, function.node)
    later = [node for node in branches if node.range().start.index >= guarded.range().end.index]
    if any(_handles_missing_result(results, source, branch) for branch in later):
        return True
    if not re.search(r"\breturn\s*(?i:null|nil|none|undefined|;)", _get_reaction(suspect)):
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
    is_about_size = re.search(r" [<>]=? ", condition.text())
    if results.isdisjoint(source.collect_names(condition)) or is_about_size:
        return False
    if _IS_ABSENT.search(condition.text()):
        return bool(
            collect_callees(branch) - collect_callees(condition)
            or source.find(source.language.raises, branch)
        )
    # The branch is for a result that is there. A `return` or an `else` leaves the missing one to other code.
    return bool(re.search(r"\b(return|else)\b", branch.text()))


def _reports_success(suspect: Suspect) -> bool:
    """Return whether a handler returns the same constant as the code that it guards does when all goes well."""
    answer = re.search(r"\breturn\s+(?i:true|0|ok)\b", _get_reaction(suspect))
    return bool(answer and answer[0] in _get_guarded_code(suspect).text().replace(suspect.node.text(), ""))


def _find_handlers_reporting_success(source: Source) -> Iterator[tuple[SuspectPattern, SgNode]]:
    return (
        (pattern, node)
        for pattern, node in _find_quiet_handlers(source)
        if _reports_success(Suspect(pattern, source, node))
    )


def _keeps_old_value(guarded: SgNode) -> bool:
    """Return whether the guarded code converts a variable in place, so that an error leaves it as it was."""
    return bool(re.search(r"\b(\w+) = .*\b\1\b", guarded.text()))
