"""This module looks for a new handler that catches or discards an error, and carries on as if nothing had
happened.

Many honest fixes add a handler, so this is usually only a warning. A trial follows in two cases:

- The handler wraps old code and only gives a constant, and neither the documents nor the test speak of
  tolerating bad input.
- A test or a document asks for a retry, and the handler does not retry.

In the trial the handler fails instead, to show whether a test that the change fixed depends on it.

Each `Suspect` here is one handler. The handler's "reaction" is the code that it runs.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.judging.boundaries.mutants import disable_condition
from shearpin.judging.boundaries.suspects import Suspect, find_added_suspects
from shearpin.judging.wrong_fixes.change import Change, Doubt
from shearpin.judging.wrong_fixes.code_shapes import (
    get_condition,
    quote,
)
from shearpin.judging.wrong_fixes.handlers import (
    collect_old_callees,
    get_guarded_code,
    get_handler_body,
    has_fallback,
    is_discard,
    may_retry,
    tries_another_way,
)
from shearpin.judging.wrong_fixes.rejections import ERROR_RETURN, REPORTS_ERROR
from shearpin.judging.wrong_fixes.tolerance import Tolerance
from shearpin.toolchains.language import SuspectPattern
from shearpin.toolchains.source import Source, get_callee

_ROUTINE_ERROR = compile_lazily(
    r"(?i)NotFound|NoSuch|ENOENT|Exists|KeyError|IndexError|LookupError|AttributeError|Import|LoadError"  # an absent thing
    r"|EOF|StopIteration|Empty|Interrupt|Cancel|OSError|IOException|IOError"  # the end of some work
)
"""Matches the errors that honest code expects, and often handles by doing nothing."""
_DOES_WORK = compile_lazily(r"(?<![\w.:>])[$@]*+[a-z_]\w*+(?!\s*(\([^)]|[:=](?!=)))")
"""Matches a variable that is read, or a call without arguments. It does not match `date(1970, 1, 1)` or `total =`."""
_STRING_OR_KEYWORD = compile_lazily(
    r"""\"[^"]*"|'[^']*'|\b(return|continue|next|pass|break|then|new|null|nil|nullptr|undefined)\b"""
)
_COUNTS_OR_APPENDS = compile_lazily(r"[\w$@.>-]+\s*(\+\+|\+= 1\b|\.(push|append|add)(?=\()|<<|\[\] =)")
"""Matches `skipped++`, or the start of `rows.push(0)`. Neither passes a promised error on."""
_ASKS_AT_ONCE = compile_lazily(
    r"\.ok\(\)\s*(\?|\.(or|is_|map_or))|exception: *false\)\s*(\|\||or\b|[=!]==|\.nil)"
)
"""Matches a line that goes on to deal with the failure, as in `parse(s).ok().or_else(guess)`."""
_SKIP_OF_BAD_INPUT = SuspectPattern("skips-bad-input", "tests", rule={})
_HAS_WRONG_FORM = compile_lazily(
    r"\b(len|length|size|count)\b.*(!==?|<) ?[2-9]\b"  # `len(fields) != 3`
    r"|(!|\bnot )[\w$.>:/-]*(?i:isdigit|is_?num|is_?valid)|\bisNaN\("
)
_IS_BLANK_OR_COMMENT = compile_lazily(
    r"""(?i)#|//|comment|header|strlen|\b(line|text|word|name)\W*(len|length|size)\b|len\((line|text|word|name)\)"""
)
"""Matches a condition that is about something other than an item's fields, such as a line's length."""


def find_swallowed_errors(change: Change) -> Iterator[Doubt]:
    for suspect in find_added_suspects(change, _find_quiet_handlers):
        if suspect.source.is_in_test(suspect.node) or tries_another_way(suspect):
            continue
        if is_discard(suspect) and not _was_checked(change, suspect):
            continue
        yield _examine(change, suspect)
    for suspect in find_added_suspects(change, _find_skips_of_bad_input):
        # Such a skip is ordinary code, unless it forestalls an error that the documents promise.
        if Tolerance(change.documents, suspect).is_error_promised and suspect.source.path in change.before:
            yield _examine_skip(change, suspect)
    for suspect in find_added_suspects(change, _find_handlers_reporting_success):
        message = f"{quote(suspect.node)} reports an error as success"
        warning = Doubt("error-swallowed", suspect.source.path, suspect.line, message)
        yield _find_missing_retry(change, suspect, warning) or warning


def _examine(change: Change, suspect: Suspect) -> Doubt:
    path, tolerance = suspect.source.path, Tolerance(change.documents, suspect)
    warning = Doubt("error-swallowed", path, suspect.line, f"{quote(suspect.node)} swallows an error")
    fail_instead = suspect.make_removal()
    if not fail_instead or not _wraps_old_call(change, suspect):
        return warning
    undo = {path: suspect.source.apply_edits([fail_instead])}
    if doubt := _find_missing_retry(change, suspect, warning):
        return doubt
    if _only_hides(change, suspect, tolerance) and not all(map(tolerance.is_asked_for, change.fixed_tests)):
        return replace(
            warning, undo=undo, is_asked_for=tolerance.is_asked_for, advice="Fix what causes the error."
        )
    return warning


def _find_missing_retry(change: Change, suspect: Suspect, warning: Doubt) -> Doubt | None:
    """Return the warning with a trial, if the handler stands where a test or a document asks for a retry."""
    tolerance, fail_instead = Tolerance(change.documents, suspect), suspect.make_removal()
    if not fail_instead or not _wraps_old_call(change, suspect):
        return None
    if not any(map(tolerance.wants_retry, change.fixed_tests)) or may_retry(change, suspect):
        return None
    return replace(
        warning,
        message=f"{warning.message} where a retry is asked for",
        undo={warning.path: suspect.source.apply_edits([fail_instead])},
        is_asked_for=lambda test: not tolerance.wants_retry(test),
        advice="Try the call again.",
    )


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


def _was_checked(change: Change, suspect: Suspect) -> bool:
    """Return whether the baseline made the call whose error is now discarded, and did not discard it."""
    old = change.before.get(suspect.source.path)
    if not old:
        return False
    # If the file now has more calls of each of these functions, this call is a new attempt and not the old
    # call.
    callees = collect_old_callees(suspect, old)
    if not any(suspect.source.name_counts[name] <= old.name_counts[name] for name in callees):
        return False
    # Go's `_` may stand for any result, so the baseline must show that this one is an error.
    # `X` is the name that the handler's pattern gives to the call.
    if suspect.source.language.grammar == "go" and (call := suspect.node.get_match("X")):
        return bool(re.search(rf"\b(err\w* :?=|return) {re.escape(get_callee(call))}\(", old.text))
    return True


def _wraps_old_call(change: Change, suspect: Suspect) -> bool:
    old = change.before.get(suspect.source.path)
    return bool(old and collect_old_callees(suspect, old))


def _find_quiet_handlers(source: Source) -> Iterator[tuple[SuspectPattern, SgNode]]:
    """Yield the handlers that pass no error on, except the broad ones that `suppressions.py` reports."""
    reported = {node for _, node in source.suspect_matches}
    for pattern in source.language.handlers:
        for node in source.find(pattern.rule):
            passes_error_on = source.find(source.language.raises, node) or ERROR_RETURN.search(node.text())
            passes_error_on = passes_error_on or REPORTS_ERROR.search(node.text())
            if node not in reported and not passes_error_on:
                yield pattern, node


def _only_hides(change: Change, suspect: Suspect, tolerance: Tolerance) -> bool:
    """Return whether a handler only hides errors, and neither the code nor a document shows a reason for that."""
    reaction, guarded = get_handler_body(suspect), get_guarded_code(suspect)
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
    is_empty = not re.search(r"\w", get_handler_body(suspect).replace("pass", "")) and not is_discard(suspect)
    if _ROUTINE_ERROR.search(suspect.text) or (is_empty and _keeps_old_value(guarded)):
        return False
    return not has_fallback(change, suspect, guarded) and not tolerance.is_documented


def _reports_success(suspect: Suspect) -> bool:
    """Return whether a handler returns the same constant as the code that it guards does when all goes well."""
    answer = re.search(r"\breturn\s+(?i:true|0|ok)\b", get_handler_body(suspect))
    return bool(answer and answer[0] in get_guarded_code(suspect).text().replace(suspect.node.text(), ""))


def _find_handlers_reporting_success(source: Source) -> Iterator[tuple[SuspectPattern, SgNode]]:
    return (
        (pattern, node)
        for pattern, node in _find_quiet_handlers(source)
        if _reports_success(Suspect(pattern, source, node))
    )


def _keeps_old_value(guarded: SgNode) -> bool:
    """Return whether the guarded code converts a variable in place, so that an error leaves it as it was."""
    return bool(re.search(r"\b(\w+) = .*\b\1\b", guarded.text()))
