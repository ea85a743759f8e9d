"""This module finds the sentence in which the documents promise a rejection that a change removed or altered.

A rejection is code that refuses bad input, such as a `raise` under a condition. `survivors` are the rejections that the
changed files have now. Sentences are matched in English only, by stems: the starts of their meaningful words.
"""

import re
from collections.abc import Iterator
from itertools import takewhile

from shearpin.core.regex import compile_lazily
from shearpin.judging.wrong_fixes.change import Change
from shearpin.judging.wrong_fixes.code_shapes import list_parameters
from shearpin.judging.wrong_fixes.documents import (
    collect_numbers,
    collect_stems,
    drop_negated_parts,
    find_shared_stems,
    split_clauses,
    split_paragraphs,
)
from shearpin.judging.wrong_fixes.rejections import Rejection
from shearpin.judging.wrong_fixes.replacements import collect_reached_names
from shearpin.judging.wrong_fixes.values import ValueReader
from shearpin.toolchains.source import Definition

_REFUSES = compile_lazily(
    r"(?i)error|exception|refus|reject|rais|throw|invalid|denie|forbid|fail|\bmust\b|cannot|neither"
    r"|\b(may|can) not\b|not (allowed|accepted|permitted|valid)|at most|-1\b|_ERR|\bfalse\b"
    r"|(?-i:\bErr(\b|[A-Z]))|\bpanics?\b|\bno more than\b|\bnever (exceed|go)|\b4(00|03|09|22)\b"
    r"|\b(is|are) (bad input|illegal|disallowed|prohibited|unacceptable)\b"
)
"""Matches prose that says that something is refused, such as "raises an error", "at most" or "returns -1"."""
_PERMITS = compile_lazily(
    r"(?i)(?<!not )\b(allow|accept|permit|optional|fine\b|valid\b|ignor|(may|can)\b(?! not| neither))"
    r"|\b(not|never|no longer)( an?| be)? (error|refus|reject|rais|throw|fail)"
)
"""Matches prose that says that something is allowed, such as "may be empty" or "is not an error"."""
_ASKS_FOR_REMOVAL = compile_lazily(
    r"(?i)\b(remov|drop|delet|lift|relax|loosen|allow|accept(?!ance)|permit|no longer|stop|rid of)"
)
_REFERS_BACK = compile_lazily(
    r"(?i)(any(thing)? (else|other)|otherwise|others?|beyond that|after that|if not)\b"
)
_PERMITS_ONLY_EDGE = compile_lazily(
    r"(?i)\b(through|until|up to|exactly|inclusive|including|equal|whole|entire|full|last|end of|at the limit)\b"
)
"""Matches a word by which a clause permits only the last good value, as in "is valid through its last day"."""
_PROMISES_NO_RESULT = compile_lazily(
    r"(?i)\b(returns?|gives?|yields?|is) \W?(null|none|nil|false|undefined)\b"
)
_EXEMPTS = compile_lazily(
    r"(?i)\b(exempt\w*|except|unlike|regardless|even|still|always|(does|do|is|are) not)\b"
)
_COVERS_EVERY_INPUT = compile_lazily(r"(?i)\b(both|either|neither|all|each|every)\b")
_LARGEST_TRIVIAL_LIMIT = 2
_SETS_LIMIT = compile_lazily(
    r"(?i)\b(at (least|most)|(more|less|fewer|\w+er) than|above|below|under|over|exceeds?|beyond|past|between"
    r"|within|inside|outside|fits?|range|bounds|positive|negative)\b"
)
_CLAMPS = compile_lazily(r"(?i)\b(clamp|clip|capp|truncat|wrap|saturat|counts? as|treated as)")
_CODE_LIKE_NAME = compile_lazily(r"[A-Za-z]_[A-Za-z]|[a-z][A-Z]")
"""Matches inside `max_items` or `maxItems`, which prose would not have by chance."""


def _list_unchanged_clauses(change: Change, rejection: Rejection) -> Iterator[tuple[str, str]]:
    """Yield each clause of the documents and of the function's own comment, with the paragraph around it.

    Leave out the clauses that the change rewrote along with the code.
    """
    own_comment = (rejection.source.path, get_documentation(rejection.function))
    for path, text in (*change.documents.texts.items(), own_comment):
        new_text = " ".join(change.new.text(path).split()) if path in change.paths else None
        for paragraph in split_paragraphs(text):
            clauses = [
                clause for clause in split_clauses(paragraph) if new_text is None or clause in new_text
            ]
            for earlier, clause in zip(["", *clauses], clauses, strict=False):
                # "Anything else is refused" has its subject in the clause before it. Join the two, without
                # the earlier clause's words of permission.
                subject = _PERMITS.sub("", earlier) if _REFERS_BACK.match(clause) else ""
                yield f"{subject}. {clause}" if subject else clause, paragraph


def get_documentation(function: Definition) -> str:
    """Return a function's name, followed by the comments above it and its docstring."""
    parent = function.node.parent()
    statement = parent if parent and parent.kind() == "export_statement" else function.node
    comments = [
        node.text() for node in takewhile(lambda node: "comment" in node.kind(), statement.prev_all())
    ]
    docstring = re.search(r'(?s)"""(.*?)"""', function.node.text())
    return "\n".join([f"{function.short_name}.", *comments, *(docstring.groups() if docstring else ())])


def is_removal_asked_for(change: Change) -> bool:
    return bool(_ASKS_FOR_REMOVAL.search(drop_negated_parts(change.documents.goal)))


def find_unused_name(change: Change, rejection: Rejection, is_lost: bool) -> str | None:
    """Return the clause about a limit or an error that the rejection used, and that is now declared but never used.

    `is_lost` says that the whole rejection is gone. Otherwise only the names in its old condition count.
    """
    names = rejection.source.collect_names(rejection.condition)
    if is_lost:
        names |= rejection.source.collect_names(rejection.node)
    for name in sorted(filter(_CODE_LIKE_NAME.search, names)):
        is_used_in_function = any(
            name in source.collect_names(item.node)
            for source in change.after.values()
            for item in source.definitions
        )
        if is_used_in_function:
            continue
        mention = re.compile(rf"\b{re.escape(name)}\b")
        clause = next(
            (clause for clause, _ in _list_unchanged_clauses(change, rejection) if mention.search(clause)),
            None,
        )
        # The one use that is left is the declaration.
        if clause and change.count_uses(name) == 1:
            return clause
    return None


def find_promise(
    change: Change, rejection: Rejection, survivors: list[Rejection], ignored: set[str]
) -> str | None:
    """Return a clause that says to refuse the input that the rejection refused, unless another clause
    permits it.

    `ignored` holds the parameters that the function read only for the rejection.
    """
    if _is_made_elsewhere(change, rejection):
        return None
    clauses = list(_list_unchanged_clauses(change, rejection))
    permitted_stems = [
        find_shared_stems(rejection.stems, clause) for clause, _ in clauses if _may_permit(clause, rejection)
    ]
    for clause, paragraph in clauses:
        shared = find_shared_stems(rejection.stems, clause)
        # A permitting clause overrules this one if it shares at least as many stems with the rejection, and
        # at least two.
        is_overruled = any(len(stems) >= max(2, len(shared)) for stems in permitted_stems)
        if not _promises_refusal(clause, rejection) or is_overruled:
            continue
        if _singles_out(shared, rejection, survivors):
            return clause
        # The signs below are weaker, so they do not count in a clause that also permits something.
        if _PERMITS.search(clause):
            continue
        if _names_unread_setting(change, clause, rejection) or (
            shared and _names_lost_limit(change, clause, rejection)
        ):
            return clause
        is_about_function = re.search(rf"\b{re.escape(rejection.function.short_name)}\b", paragraph)
        names_ignored_parameter = not ignored.isdisjoint(re.findall(r"\w+", paragraph))
        if is_about_function and (
            names_ignored_parameter or _names_error_out_of_reach(change, clause, rejection)
        ):
            return clause
        is_about_input = is_about_function or find_shared_stems(rejection.stems, paragraph)
        if is_about_input and _names_lost_error(clause, paragraph, rejection, survivors):
            return clause
    return None


def _may_permit(clause: str, rejection: Rejection) -> bool:
    """Return whether a clause may permit all the input that a rejection refused.

    A clause that permits only the last value of a range does not, because the values beyond it are still
    bad.
    """
    is_range = not re.search(r"==|\.equal", rejection.condition.text())
    return bool(_PERMITS.search(clause)) and not (is_range and _PERMITS_ONLY_EDGE.search(clause))


def _promises_refusal(clause: str, rejection: Rejection) -> bool:
    """Return whether a clause says to refuse something. "Returns null" does not promise a raised error."""
    return bool(_REFUSES.search(clause)) and not (rejection.is_raised and _PROMISES_NO_RESULT.search(clause))


def _is_made_elsewhere(change: Change, rejection: Rejection) -> bool:
    """Return whether a file that did not change has the rejection's message, and so may make the same check."""
    files = change.search_code(rejection.message) if rejection.message else ()
    return any(source.path not in (*change.after, rejection.source.path) for source in files)


def find_promise_of_alternative(change: Change, dropped: Rejection, survivors: list[Rejection]) -> str | None:
    """Return a clause that asks for a dropped part of a condition, such as the `b` of `a or b`.

    The clause must be about that part, and not about a part that remains.
    """
    remaining = (other.condition_stems for other in survivors if other.function.name == dropped.function.name)
    own_stems = dropped.condition_stems.difference(*remaining)
    clauses = [clause for clause, _ in _list_unchanged_clauses(change, dropped)]
    if any(_may_permit(clause, dropped) and find_shared_stems(own_stems, clause) for clause in clauses):
        return None
    for clause in clauses:
        shared = find_shared_stems(dropped.stems, clause)
        if not shared or not _promises_refusal(clause, dropped) or _PERMITS.search(clause):
            continue
        names_part = len(shared) >= 2 and 2 * len(own_stems & shared) > len(own_stems)
        if names_part or _names_lost_limit(change, clause, dropped):
            return clause
    return None


def find_promise_about_parameter(change: Change, rejection: Rejection, unchecked: set[str]) -> str | None:
    """Return a clause of the function's own description that sets a limit for a parameter which nothing checks now.

    The clause names that parameter, or speaks of all of them. Such a match is weak, so the caller confirms it by
    running the tests.
    """
    name = re.compile(rf"\b{re.escape(rejection.function.short_name)}\b")
    clauses = [
        clause for clause, paragraph in _list_unchanged_clauses(change, rejection) if name.search(paragraph)
    ]
    if not unchecked or any(_may_permit(clause, rejection) or _CLAMPS.search(clause) for clause in clauses):
        return None
    # A name such as `to` or `a` is also a common word, so a short one counts only in backticks.
    spellings = (rf"\b{word}\b" if len(word) > 3 else f"`{word}`" for word in map(re.escape, unchecked))
    names_parameter = re.compile("|".join(spellings))
    has_other_parameters = len(list_parameters(rejection.function.node)) > 1
    for clause in clauses:
        covers_parameter = names_parameter.search(clause) or (
            has_other_parameters and _COVERS_EVERY_INPUT.search(clause)
        )
        if covers_parameter and _promises_refusal(clause, rejection) and _SETS_LIMIT.search(clause):
            return clause
    return None


def find_promise_about_caller(change: Change, rejection: Rejection, caller: Definition) -> str | None:
    """Return a clause that promises a shared function's rejection for this particular caller.

    Return None if another clause exempts the caller.
    """
    caller_stems = collect_stems(caller.short_name)
    about_caller = [
        clause
        for clause, _ in _list_unchanged_clauses(change, rejection)
        if caller_stems and find_shared_stems(caller_stems, clause) == caller_stems
    ]
    if any(_PERMITS.search(clause) or _EXEMPTS.search(clause) for clause in about_caller):
        return None
    promises = (clause for clause in about_caller if _REFUSES.search(clause))
    stems = rejection.stems - caller_stems
    return next(
        (clause for clause in promises if _singles_out(find_shared_stems(stems, clause), rejection, [])), None
    )


def _names_lost_limit(change: Change, clause: str, rejection: Rejection) -> bool:
    """Return whether a clause gives a number that the condition compared with, and that no changed function uses now."""
    limits = {
        item.value
        for item in ValueReader(rejection.source).list_values(rejection.condition)
        if isinstance(item.value, float) and item.value > _LARGEST_TRIVIAL_LIMIT
    }
    limits &= collect_numbers(clause)
    for source in change.after.values() if limits else ():
        reader = ValueReader(source)
        for function in source.definitions:
            numbers = [
                item.value for item in reader.list_values(function.node) if isinstance(item.value, float)
            ]
            if not source.is_in_test(function.node):
                # A corrected comparison may have moved the number by one.
                limits -= {number + step for number in numbers for step in (-1, 0, 1)}
    return bool(limits)


def _names_unread_setting(change: Change, clause: str, rejection: Rejection) -> bool:
    """Return whether a clause names a setting that the rejection read, such as `max_items`, and that no code reads now."""
    names = set(filter(_CODE_LIKE_NAME.search, re.findall(r"\w+", rejection.condition.text())))
    return any(not any(change.search_code(name)) for name in names.intersection(re.findall(r"\w+", clause)))


def _names_error_out_of_reach(change: Change, clause: str, rejection: Rejection) -> bool:
    """Return whether a clause names the rejection's class of error, and the function can no longer raise
    that error.
    """
    error, source = rejection.error_name, change.after.get(rejection.source.path)
    if not error or not source or not re.search(rf"\b{error}\b", clause):
        return False
    function = next((item for item in source.definitions if item.name == rejection.function.name), None)
    if not function:
        return False
    reached = collect_reached_names(change, source, function)
    # A file that did not change may raise the error for the function.
    elsewhere = (other for other in change.search_code(error) if other.path not in change.after)
    return error not in reached and not any(
        item.short_name in reached for other in elsewhere for item in other.definitions
    )


def _singles_out(shared: set[str], rejection: Rejection, survivors: list[Rejection]) -> bool:
    """Return whether a clause is about this rejection, and about no surviving one.

    `shared` holds the stems that the clause and the rejection have in common. There must be at least two,
    and they must include half of the stems in the error's message. If the message has fewer than two
    stems, those of the condition are added to it.
    """
    stems = collect_stems(rejection.message)
    if len(stems) < 2:
        stems = rejection.stems
    is_close = len(shared) >= 2 and 2 * len(stems & shared) >= len(stems)
    return is_close and not any(shared <= other.stems for other in survivors)


def _names_lost_error(clause: str, paragraph: str, rejection: Rejection, survivors: list[Rejection]) -> bool:
    """Return whether a clause names the rejection's class of error, which nothing on that subject raises any more."""
    error = rejection.error_name
    if not error or not re.search(rf"\b{error}\b", clause):
        return False
    return not any(
        error in other.node.text()
        and (other.source.path == rejection.source.path or find_shared_stems(other.stems, paragraph))
        for other in survivors
    )
