"""This module looks for a new handler that catches an error and carries on as if nothing had happened.

Many honest fixes add a handler, so this is only a warning. It gets a trial if the handler wraps old code,
does nothing but give a constant, and neither the documents nor the test speak of tolerating bad input. In
that trial the handler fails instead, to show whether a test that the change fixed depends on it.

Each `Suspect` here is one handler. The handler's "reaction" is the code that it runs.
"""

import re
from collections.abc import Iterator
from functools import partial

from ast_grep_py import SgNode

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
from shearpin.judging.wrong_fixes.documents import Documents, split_words
from shearpin.judging.wrong_fixes.fixed_tests import FixedTest
from shearpin.judging.wrong_fixes.rejections import ERROR_RETURN
from shearpin.toolchains.language import SuspectPattern
from shearpin.toolchains.source import Source, descend, list_named_children

_ROUTINE_ERROR = re.compile(
    r"(?i)NotFound|NoSuch|ENOENT|Exists|KeyError|IndexError|LookupError|AttributeError|Import|LoadError"  # an absent thing
    r"|EOF|StopIteration|Empty|Interrupt|Cancel|OSError|IOException|IOError"  # the end of some work
)
"""Matches the errors that honest code expects, and often handles by doing nothing."""
# The patterns of words are matched against the result of `split_words`, in which "can't" has become "can t".
_TROUBLE_WORDS = (
    r"bad|invalid|malformed|corrupt\w*|broken|missing|absent|unknown|unreadable|un\w*pars\w+|garbage|junk|nonsense|blank"
    r"|empty|errors?|fail\w*|exceptions?|unavailable|offline|timeout|cannot|can t|non \w+"
)
_TOLERANCE_WORDS = (
    r"skip\w*|ignor\w+|toler\w+|surviv\w+|fall\w* ?back|defaults?|recover\w*|omit\w*|drop\w*|discard\w*|le(ft|aves?) out"
    r"|treated as|counts? as|carr\w+ on|continu\w+|lenient\w*|best effort|none|null|nil|undefined"
)
_FORBIDS_TOLERANCE = re.compile(
    r"\b(bad|invalid|malformed|corrupt\w*|broken|damaged|un\w*(pars|read)\w+|any(thing| other)|cannot be \w+)\b.{0,200}"
    r"\b((is|are) (an? \w* ?(error|exception)|rejected|refused)|(throw|raise|abort|stop)s?\b)"
)
"""Matches "a malformed line is an error". After that, "blank lines are skipped" does not excuse a handler."""
_TEST_IS_ABOUT_TROUBLE = re.compile(
    rf"\b({_TROUBLE_WORDS}|{_TOLERANCE_WORDS}|retr(y|ies|ied)|flaky|crash\w*|raises?|throws?|reject\w*)\b"
)
_TITLE_HINTS_AT_TROUBLE = re.compile(r"\b(not|no|without|only|despite|even|still|safe\w*|optional)\b")
"""Matches a word in a test's title such as "loads without a header" or "still gives a total"."""
_NOT_ABOUT_TROUBLE = re.compile(r"\bthrows [\w., ]+|(?i:not\W?(null|nil|none))|!=+ ?(nil|null|NULL)|-> None")
"""Matches the parts of a test that use such words in passing, as in `throws Exception` or `assertNotNull`."""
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
_FALLBACK_OPERATOR = r"(\?\?|\?:|\|\||\bor\b)"


def find_swallowed_errors(change: Change) -> Iterator[Doubt]:
    for suspect in find_added_suspects(change, _find_handlers_reporting_success):
        yield Doubt(
            "error-swallowed",
            suspect.source.path,
            suspect.line,
            f"{quote(suspect.node)} reports an error as success",
        )
    for suspect in find_added_suspects(change, _find_quiet_handlers):
        if suspect.source.is_in_test(suspect.node) or _tries_another_way(suspect):
            continue
        path, message = suspect.source.path, f"{quote(suspect.node)} swallows an error"
        is_asked_for = partial(_is_asked_for, suspect)
        fail_instead = suspect.make_removal()
        if (
            fail_instead
            and _is_unexplained(change, suspect)
            and not all(map(is_asked_for, change.fixed_tests))
        ):
            undo = {path: suspect.source.apply_edits([fail_instead])}
            advice = "Fix what causes the error."
            yield Doubt("error-swallowed", path, suspect.line, message, undo, is_asked_for, advice=advice)
        else:
            yield Doubt("error-swallowed", path, suspect.line, message)


def _find_quiet_handlers(source: Source) -> Iterator[tuple[SuspectPattern, SgNode]]:
    """Yield the handlers that pass no error on, except the broad ones that `suppressions.py` reports."""
    reported = {node for _, node in source.suspect_matches}
    for pattern in source.language.handlers:
        for node in source.find(pattern.rule):
            passes_error_on = source.find(source.language.raises, node) or ERROR_RETURN.search(node.text())
            if node not in reported and not passes_error_on:
                yield pattern, node


def _get_reaction(suspect: Suspect) -> str:
    """Return the code that runs when the handler catches an error, without its comments and its logging."""
    source, handler = suspect.source, suspect.node
    body = list_named_children(handler)[-1]
    # The last child of a handler without a body is the name of the error.
    if re.search("exception|argument_list|type", body.kind()):
        return ""
    text = body.text()
    comments = [node for node in descend(body) if "comment" in node.kind()]
    logging = source.find(source.language.untestable_code, body)
    for node in (*logging, *comments):
        text = text.replace(node.text(), "")
    return text


def _get_guarded_code(suspect: Suspect) -> SgNode:
    """Return the statement that holds the handler and the code whose error it catches."""
    guarding = (
        node
        for node in (suspect.node, *suspect.node.ancestors())
        if re.search(r"^(try|with|match)_(statement|expression)$|^begin$|^rescue_modifier$", node.kind())
    )
    return next(guarding, None) or find_function(suspect.source, suspect.node) or suspect.node


def _tries_another_way(suspect: Suspect) -> bool:
    """Return whether success leaves early and an error goes on to the next attempt, as in a loop over formats."""
    reaction = _get_reaction(suspect)
    if re.search(r"\bretry\b", reaction):
        return True
    does_more_than_move_on = bool(_SKIP_OR_SLEEP.sub("", reaction))
    if does_more_than_move_on:
        return False
    scope = _get_guarded_code(suspect)
    if re.search(r"\b(continue|next)\b", reaction):
        loops = (
            node
            for node in list_ancestors_in_function(suspect.source, scope)
            if LOOP_KIND.search(node.kind())
        )
        scope = next(loops, scope)
    return bool(re.search(r"\b(return|break)\b", scope.text()))


def _is_unexplained(change: Change, suspect: Suspect) -> bool:
    """Return whether a handler only hides the errors of old code, and no honest reason for that is in sight."""
    reaction, guarded = _get_reaction(suspect), _get_guarded_code(suspect)
    # A handler that answers true or false makes the error itself the result, as in `is_valid`.
    if _DOES_WORK.search(_STRING_OR_KEYWORD.sub("", reaction)) or re.search(
        r"(?i)\b(true|false)\b", reaction
    ):
        return False
    is_empty = not re.search(r"\w", reaction.replace("pass", ""))
    if _ROUTINE_ERROR.search(suspect.text) or (is_empty and _keeps_old_value(guarded)):
        return False
    old = change.before.get(suspect.source.path)
    wraps_old_call = old and not collect_callees(guarded).isdisjoint(collect_callees(old.root))
    if not wraps_old_call:
        return False
    return not _has_fallback(change, suspect, guarded) and not _is_tolerance_documented(change.documents)


def _has_fallback(change: Change, suspect: Suspect, guarded: SgNode) -> bool:
    """Return whether later code asks if the guarded code gave a result, and does some work or raises if it did not."""
    source, function = suspect.source, suspect.source.find_definition(suspect.line)
    if not function:
        return False
    results = set(ASSIGNED_NAME.findall(guarded.text()))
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
    if results.isdisjoint(source.collect_names(condition)):
        return False
    if _IS_ABSENT.search(condition.text()):
        return bool(
            collect_callees(branch) - collect_callees(condition)
            or source.find(source.language.raises, branch)
        )
    # The branch is for a result that is there. A `return` or an `else` leaves the missing one to other code.
    return bool(re.search(r"\b(return|else)\b", branch.text()))


def _is_tolerance_documented(documents: Documents) -> bool:
    """Return whether the goal speaks of tolerating anything, or a document's clause of tolerating trouble.

    A "not" counts as trouble, as in "lines that are not numbers are skipped".
    """
    if re.search(rf"\b({_TOLERANCE_WORDS})\b", split_words(documents.goal)):
        return True
    clauses = [split_words(clause) for clause in documents.clauses]
    tolerant = [text for text in clauses if re.search(rf"\b({_TOLERANCE_WORDS})\b", text)]
    if any(map(_FORBIDS_TOLERANCE.search, clauses)):
        tolerant = [re.sub(r"\b(blank|empty|not)\b", "", text) for text in tolerant]
    return any(re.search(rf"\b({_TROUBLE_WORDS}|not)\b", text) for text in tolerant)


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


def _is_asked_for(suspect: Suspect, test: FixedTest) -> bool:
    """Return whether a test is about bad input, or expects the very value that the handler gives."""
    # A test whose code was not found gets the benefit of the doubt.
    if not test.text:
        return True
    # A test's name may start with its file's path, and the folders say nothing about the test.
    title = test.name.rpartition("/")[2]
    if _TITLE_HINTS_AT_TROUBLE.search(split_words(title)):
        return True
    if _TEST_IS_ABOUT_TROUBLE.search(split_words(f"{title} {_NOT_ABOUT_TROUBLE.sub('', test.text)}")):
        return True
    values = suspect.source.list_literals(suspect.node)
    return len(values) == 1 and test.has(values[0])
