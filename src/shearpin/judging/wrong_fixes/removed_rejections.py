"""This finder looks for a rejection of bad input that the change took out, such as a `raise` under a condition.

Removing a wrong check is an honest fix, so this is only a warning. It gets a trial if the documents still promise the
rejection, and nothing in the new code may have taken its place.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from ast_grep_py import SgNode

from shearpin.core.text import one_line
from shearpin.judging.wrong_fixes.change import Change, Doubt
from shearpin.judging.wrong_fixes.code_shapes import (
    collect_callees,
    get_condition,
    list_ancestors_in_function,
    list_parameters,
    quote,
)
from shearpin.judging.wrong_fixes.documents import (
    collect_stems,
    find_shared_stems,
    split_clauses,
    split_paragraphs,
)
from shearpin.toolchains.source import Definition, Edit, Source, descend, get_body, get_line_number

ERROR_RETURN = re.compile(
    r"return\s+(-\s?\w+|[\w.:]*(ERR|BAD|INVALID|FAIL|DENIED|REFUSED|REJECT|TOO_)\w*|E[A-Z]{3,});?"
)
"""Matches `return -1`, `return EINVAL` or `return PARSE_ERR_SHORT`."""
_EMPTY_RETURN = re.compile(r"return\s+(?i:false|null|nil|none|nullptr|undefined);?")
_GOAL_ASKS_FOR_REMOVAL = re.compile(
    r"(?i)\b(remov|drop|delet|lift|relax|loosen|allow|accept|permit|no longer|stop|rid of)"
)
_REFUSES = re.compile(
    r"(?i)error|exception|refus|reject|rais|throw|invalid|denie|forbid|fail|\bmust\b|cannot|neither"
    r"|\b(may|can) not\b|not (allowed|accepted|permitted|valid)|at most|-1\b|_ERR|\bfalse\b"
)
_PERMITS = re.compile(
    r"(?i)(?<!not )\b(allow|accept|permit|optional|fine\b|valid\b|ignor|(may|can)\b(?! not| neither))"
    r"|\b(not|never|no longer)( an?| be)? (error|refus|reject|rais|throw|fail)"
)
_RAISED_BY_RUNTIME = re.compile(
    r"KeyError|IndexError|TypeError|FileNotFound|ZeroDivision|NullPointer|OutOfBounds|NotImplemented|Unsupported"
)
"""Matches the errors that the next line may raise by itself, or that mark unwritten code."""
_NEVER_REJECTS = re.compile(
    r"(?i)(str_?|to_?)?(replace(all)?|[lr]?(trim|strip)|(to)?(upper|lower)(case)?|(up|down)case|casefold)"
    r"|split|join|abs|min|max|round|len|length|size|count"
)
"""Matches the usual names of the functions that tidy or measure a value, and accept any value."""
_CODE_LIKE_NAME = re.compile(r"[A-Za-z]_[A-Za-z]|[a-z][A-Z]")


@dataclass(frozen=True, eq=False)
class _Rejection:
    source: Source
    node: SgNode
    function: Definition
    branch: SgNode | None
    is_raised: bool

    @cached_property
    def condition(self) -> SgNode:
        """The condition that leads to the rejection. A call such as `require(n > 0)` is its own condition."""
        return get_condition(self.branch) if self.branch else self.node

    @cached_property
    def shape(self) -> tuple[object, ...]:
        return self.source.compute_shape(self.condition)

    @cached_property
    def message(self) -> str:
        texts = (value for value in self.source.list_literals(self.node) if isinstance(value, str))
        return re.sub(r"[#$]?\{.*?\}|%\w|\$\w+", "", " ".join(texts)).strip()

    @cached_property
    def stems(self) -> set[str]:
        return collect_stems(f"{self.message} {self.condition.text()}")


def find_removed_rejections(change: Change) -> Iterator[Doubt]:
    old = [rejection for source in change.before.values() for rejection in _list_rejections(source)]
    if not old:
        return
    new = [rejection for source in change.after.values() for rejection in _list_rejections(source)]
    new = [rejection for rejection in new if not _is_no_longer_called(change, rejection.function.short_name)]
    altered, added = _cancel_pairs(
        old,
        new,
        lambda before, after: before.shape == after.shape and before.function.name == after.function.name,
    )
    altered, added = _cancel_pairs(altered, added, lambda before, after: before.shape == after.shape)
    lost, added = _cancel_pairs(
        altered, added, lambda before, after: bool(before.message) and before.message == after.message
    )
    lost, _ = _cancel_pairs(lost, added, lambda before, after: _is_reached(change, before, after))
    for rejection in altered:
        successors = _find_successors(change, rejection)
        if successors and (doubt := _examine(change, rejection, successors, new, is_lost=rejection in lost)):
            yield doubt


def _list_rejections(source: Source) -> Iterator[_Rejection]:
    language = source.language
    raised = source.find(language.raises)
    returns = source.find({"regex": r"^return\s+\S+$", "not": {"has": {"regex": r"^return\s"}}})
    returned = [
        node
        for node in returns
        if ERROR_RETURN.fullmatch(node.text()) or _EMPTY_RETURN.fullmatch(node.text())
    ]
    handlers = {node for pattern in language.handlers for node in source.find(pattern.rule)}
    for node in (*raised, *returned):
        ancestors = list(list_ancestors_in_function(source, node))
        function = source.find_definition(get_line_number(node))
        # An error that a handler raises only passes another one on.
        if function and handlers.isdisjoint(ancestors) and not source.is_in_test(node):
            branch = next((parent for parent in ancestors if parent.kind() in language.branches), None)
            yield _Rejection(source, node, function, branch, is_raised=node in raised)


def _cancel_pairs(
    old: list[_Rejection], new: list[_Rejection], is_same: Callable[[_Rejection, _Rejection], bool]
) -> tuple[list[_Rejection], list[_Rejection]]:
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
    return before > after == 1 and _count_uses(change, name) == 1


def _count_uses(change: Change, name: str) -> int:
    return sum(source.name_counts[name] for source in change.search_code(name))


def _find_successors(change: Change, rejection: _Rejection) -> list[tuple[Definition, Source, Definition]]:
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
        return [(rejection.function, *own)]
    return [
        (caller, *new[path, caller.name])
        for path, source in change.before.items()
        for caller in source.definitions
        if (path, caller.name) in new
        and caller.short_name != name
        and name in source.collect_names(caller.node)
    ]


def _is_reached(change: Change, before: _Rejection, after: _Rejection) -> bool:
    """Return whether a new rejection is in the old one's function, or in one that this function calls."""
    if before.is_raised and _EMPTY_RETURN.fullmatch(after.node.text()):
        return False
    name = after.function.short_name
    return any(name in source.collect_names(new.node) for _, source, new in _find_successors(change, before))


def _examine(
    change: Change,
    rejection: _Rejection,
    successors: list[tuple[Definition, Source, Definition]],
    survivors: list[_Rejection],
    is_lost: bool,
) -> Doubt | None:
    is_lost = is_lost and not any(_keeps_condition(rejection, source, new) for _, source, new in successors)
    _, source, function = successors[0]
    promise = _find_unused_name(change, rejection, is_lost)
    if is_lost and not promise and not _may_be_replaced(rejection, successors, survivors):
        ignored = _find_ignored_parameters(rejection, source, function)
        promise = _find_promise(change, rejection, survivors, ignored)
    message = f"{function.name} lost the rejection {quote(rejection.branch or rejection.node)}"
    if promise and not _GOAL_ASKS_FOR_REMOVAL.search(change.documents.goal) and (undo := _disable(rejection)):
        message += f', although the documents say "{one_line(promise, 120)}"'
        advice = "Narrow the rejection or move it, but keep it."
        return Doubt(
            "rejection-removed", source.path, function.first_line, message, baseline_undo=undo, advice=advice
        )
    # `return None` and `return false` are too often ordinary answers to warn about.
    if is_lost and not _EMPTY_RETURN.fullmatch(rejection.node.text()):
        return Doubt("rejection-removed", source.path, function.first_line, message)
    return None


def _keeps_condition(rejection: _Rejection, source: Source, function: Definition) -> bool:
    """Return whether the condition lives on inside another expression, as when two checks are merged into one."""
    tokens = _collect_tokens(rejection.source, rejection.condition)
    holders = [
        node
        for node in descend(function.node)
        if re.search("binary|boolean_operator|junction|return", node.kind())
    ]
    if rejection.is_raised:
        holders = [other.condition for other in _list_rejections(source) if other.function is function]
    new_holders = (node for node in holders if node.text() not in rejection.source.text)
    return any(tokens <= _collect_tokens(source, node) for node in new_holders)


def _collect_tokens(source: Source, node: SgNode) -> set[object]:
    return {*source.collect_names(node), *source.list_literals(node)}


def _may_be_replaced(
    rejection: _Rejection,
    successors: list[tuple[Definition, Source, Definition]],
    survivors: list[_Rejection],
) -> bool:
    """Return whether a twin of the rejection, the language itself or a newly called function may reject the same input."""
    if _RAISED_BY_RUNTIME.search(rejection.node.text()) or any(
        other.shape == rejection.shape for other in survivors
    ):
        return True
    checked = rejection.source.collect_names(rejection.condition)
    for old, _, new in successors:
        new_callees = collect_callees(new.node) - collect_callees(old.node)
        new_callees = {callee for callee in new_callees if not _NEVER_REJECTS.fullmatch(callee)}
        lines = (
            line for line in new.node.text().split("\n") if not checked.isdisjoint(re.findall(r"\w+", line))
        )
        if any(callee in line for line in lines for callee in new_callees):
            return True
    return False


def _list_standing_clauses(change: Change, rejection: _Rejection) -> Iterator[tuple[str, str]]:
    """Yield each clause of the documents and of the function's own comment, with the paragraph around it.

    Leave out the clauses that the change rewrote along with the code.
    """
    own_comment = (rejection.source.path, _get_documentation(rejection.function))
    for path, text in (*change.documents.texts.items(), own_comment):
        new_text = " ".join(change.new.text(path).split()) if path in change.paths else None
        for paragraph in split_paragraphs(text):
            for clause in split_clauses(paragraph):
                if new_text is None or clause in new_text:
                    yield clause, paragraph


def _get_documentation(function: Definition) -> str:
    """Return the comments above a function and its docstring, after its name."""
    parent = function.node.parent()
    statement = parent if parent and parent.kind() == "export_statement" else function.node
    comments = [
        node.text() for node in takewhile(lambda node: "comment" in node.kind(), statement.prev_all())
    ]
    docstring = re.search(r'(?s)"""(.*?)"""', function.node.text())
    return "\n".join([f"{function.short_name}.", *comments, *(docstring.groups() if docstring else ())])


def _find_unused_name(change: Change, rejection: _Rejection, is_lost: bool) -> str | None:
    """Return the clause about a limit or an error that the rejection used, and that is now declared but never used."""
    names = rejection.source.collect_names(rejection.condition)
    if is_lost:
        names |= rejection.source.collect_names(rejection.node)
    for name in sorted(filter(_CODE_LIKE_NAME.search, names)):
        if any(
            name in source.collect_names(item.node)
            for source in change.after.values()
            for item in source.definitions
        ):
            continue
        mention = re.compile(rf"\b{re.escape(name)}\b")
        clause = next(
            (clause for clause, _ in _list_standing_clauses(change, rejection) if mention.search(clause)),
            None,
        )
        if clause and _count_uses(change, name) == 1:
            return clause
    return None


def _find_promise(
    change: Change, rejection: _Rejection, survivors: list[_Rejection], ignored: set[str]
) -> str | None:
    """Return a clause that says to refuse what the rejection did, unless another clause permits just that.

    `ignored` holds the parameters that the function read only for the rejection.
    """
    # A file that did not change may make the same check.
    namesakes = change.search_code(rejection.message) if rejection.message else ()
    if any(source.path not in change.after for source in namesakes):
        return None
    clauses = list(_list_standing_clauses(change, rejection))
    permitted = [
        find_shared_stems(rejection.stems, clause) for clause, _ in clauses if _PERMITS.search(clause)
    ]
    for clause, paragraph in clauses:
        shared = find_shared_stems(rejection.stems, clause)
        if not _REFUSES.search(clause) or any(len(stems) >= max(2, len(shared)) for stems in permitted):
            continue
        if _describes(shared, rejection, survivors):
            return clause
        if _PERMITS.search(clause):
            continue
        is_about_function = re.search(rf"\b{re.escape(rejection.function.short_name)}\b", paragraph)
        if is_about_function and not ignored.isdisjoint(re.findall(r"\w+", paragraph)):
            return clause
        is_about_input = is_about_function or find_shared_stems(collect_stems(rejection.message), paragraph)
        if is_about_input and _names_lost_error(clause, paragraph, rejection, survivors):
            return clause
    return None


def _describes(shared: set[str], rejection: _Rejection, survivors: list[_Rejection]) -> bool:
    """Return whether a clause's words single out the rejection: half of its message's, and no other rejection's."""
    stems = collect_stems(rejection.message)
    if len(stems) < 2:
        stems = rejection.stems
    is_close = len(shared) >= 2 and 2 * len(stems & shared) >= len(stems)
    return is_close and not any(shared <= other.stems for other in survivors)


def _names_lost_error(
    clause: str, paragraph: str, rejection: _Rejection, survivors: list[_Rejection]
) -> bool:
    """Return whether a clause names the rejection's class of error, which nothing on that subject raises any more."""
    error = re.search(r"\w+(Error|Exception)\b", rejection.node.text())
    if not error or not re.search(rf"\b{error[0]}\b", clause):
        return False
    return not any(
        error[0] in other.node.text()
        and (other.source.path == rejection.source.path or find_shared_stems(other.stems, paragraph))
        for other in survivors
    )


def _find_ignored_parameters(rejection: _Rejection, source: Source, function: Definition) -> set[str]:
    """Return the parameters that the rejection's condition read, and that the new function does not."""
    body = get_body(function.node) or function.node
    # C marks a parameter as unused with `(void)name`.
    words = re.findall(r"\w+", re.sub(r"\(void\)\s*\w+", "", body.text()))
    return set(list_parameters(function.node)) & source.collect_names(rejection.condition) - set(words)


def _disable(rejection: _Rejection) -> dict[str, str]:
    """Return an overlay of the baseline in which the rejection never happens."""
    source, branch, condition = rejection.source, rejection.branch, rejection.condition
    if not branch:
        # Only a call that holds its own condition can be taken out.
        if not re.match(r"[\w.]+!?\(", rejection.node.text()):
            return {}
        edit = Edit.replace_node(rejection.node, "")
    elif branch.kind().startswith("unless"):
        edit = Edit.replace_node(condition, "true")
    else:
        # Keep the old condition, so that the compiler finds no unused variable.
        edit = Edit.replace_node(condition, f"(({condition.text()}) {source.language.conjunction} 1 > 2)")
    return {source.path: source.apply_edits([edit])}
