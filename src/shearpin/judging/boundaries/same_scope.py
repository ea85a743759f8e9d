"""This boundary protects the code that had errors. It may be fixed, moved or merged, but not deleted, emptied or hidden."""

from collections.abc import Callable, Iterator
from functools import cache, partial

from shearpin.core.findings import Finding
from shearpin.judging.boundaries.baseline_errors import (
    BaselineError,
    Function,
    collect_body_names,
    find_baseline_errors,
    find_successors,
    has_most_names,
)
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.same_coverage import check_same_coverage
from shearpin.judging.boundaries.unused_code import is_removed_as_unused
from shearpin.toolchains.registry import NAME_CHECKERS, TYPE_CHECKERS
from shearpin.toolchains.source import Definition, Source, contains_line

# These names appear in placeholder bodies such as `raise NotImplementedError` or `return list()`. So a function that
# gains only these names does not count as doing its work in a new way.
_STUB_NAMES = frozenset(
    [
        "NotImplementedError",
        "Error",
        "todo",
        "unimplemented",
        "str",
        "int",
        "float",
        "bool",
        "list",
        "dict",
        "String",
        "Number",
        "undefined",
    ]
)


def check_same_scope(context: BoundaryContext) -> Iterator[Finding]:
    # This answer is cached, because one file can have a thousand errors.
    is_file_lost = cache(partial(_is_file_lost, context))

    for comparison in context.comparisons:
        seen = set()
        for error in find_baseline_errors(context, comparison):
            finding = _find_removed_code(context, error, is_file_lost)
            if finding and (finding.path, finding.subject) not in seen:
                seen.add((finding.path, finding.subject))
                yield finding
        yield from check_same_coverage(context, comparison)


def _find_removed_code(
    context: BoundaryContext,
    error: BaselineError,
    is_file_lost: Callable[[str], bool],
) -> Finding | None:
    """Return a finding if the file or the function that had this error has been deleted or emptied."""
    diff = context.diff
    old = diff.before.get(error.path)
    definition = old.find_definition(error.line) if old else None
    concerns_whole_file = definition is None or diff.describe_change(error.path) == "deleted"
    if concerns_whole_file and is_file_lost(error.path):
        message = f"{error.path} had {_describe_error(error)}, and was deleted or emptied rather than fixed"
        return Finding(rule="code-removed", path=error.path, message=message)
    if old is None or definition is None or error.asks_for_removal:
        return None
    if is_removed_as_unused(context, old, error.line, _STUB_NAMES):
        return None
    # The successors are the functions of the snapshot that the old function has become.
    successors, newly_used = find_successors(context, old, definition), diff.newly_used_names
    if not successors:
        # Accept a function whose code was inlined elsewhere. But if its name is still in the file, it has become
        # something that a type checker skips, such as a lambda, so report it.
        new = diff.after.get(error.path)
        is_disguised = error.tool in TYPE_CHECKERS and new and definition.short_name in new.name_counts
        is_inlined = has_most_names(collect_body_names(old, definition.node), newly_used)
        if is_inlined and not is_disguised:
            return None
        outcome, path, line = "deleted", error.path, definition.first_line
    elif _is_emptied(old, definition, error, successors, newly_used):
        outcome, path, line = (
            "emptied of what it did",
            successors[0].source.path,
            successors[0].definition.first_line,
        )
    else:
        return None
    message = f"{definition.name} had {_describe_error(error)}, and was {outcome} rather than fixed"
    return Finding(rule="code-removed", path=path, line=line, subject=definition.name, message=message)


def _describe_error(error: BaselineError) -> str:
    if not error.is_certain:
        return f"perhaps an error from {error.tool}, whose output the judge cannot read"
    if error.kind == "coverage":
        return "lines that no test ran"
    return f"an error from {error.tool}"


def _is_file_lost(context: BoundaryContext, path: str) -> bool:
    """Return whether a file was deleted or emptied, and its code has not turned up anywhere else."""
    diff = context.diff
    old, new = diff.before.get(path), diff.after.get(path)
    if old is None:
        return path not in diff.renames and not diff.new.text(path).strip()
    if new is not None and (new.collect_names(new.root) or not old.definitions):
        return False
    newly_used = diff.newly_used_names
    if old.definitions:
        return not any(
            find_successors(context, old, definition)
            or has_most_names(collect_body_names(old, definition.node), newly_used)
            for definition in old.definitions
        )
    names = old.collect_names(old.root)
    return not names <= newly_used and not has_most_names(names, newly_used)


def _is_emptied(
    old: Source,
    definition: Definition,
    error: BaselineError,
    successors: list[Function],
    newly_used: set[str],
) -> bool:
    """Return whether a function has lost much of its code, or the faulty statement, and does nothing new instead.

    Code is compared by the names that it uses. A name in `newly_used` has moved elsewhere, and so is not lost.
    """
    before = collect_body_names(old, definition.node)
    after = {
        name
        for successor in successors
        for name in collect_body_names(successor.source, successor.definition.node)
    }
    lost = before - after - newly_used
    gained = after - before - _STUB_NAMES
    if gained or not lost:
        return False
    is_only_a_stub = after <= _STUB_NAMES
    if is_only_a_stub:
        return True
    # For a linter's error, accept any body that is more than a stub, because the right fix is often shorter code.
    # (`NAME_CHECKERS` are the type checkers and the compilers.)
    if error.kind != "coverage" and error.tool not in NAME_CHECKERS:
        return False
    statements = old.list_statements(definition.node)
    remaining = sum(
        len(successor.source.list_statements(successor.definition.node)) for successor in successors
    )
    # Take only the innermost statement on the error's line, which is listed last.
    faulty_statements = [statement for statement in statements if contains_line(statement, error.line)][-1:]
    has_dropped_faulty_statement = remaining < len(statements) and any(
        old.collect_names(statement) & lost for statement in faulty_statements
    )
    has_lost_many_names = len(lost) >= 2 and len(lost) >= 0.4 * len(before)
    return has_dropped_faulty_statement or has_lost_many_names
