"""This module finds the code in which a check reported an error at the baseline, and traces what has become of that code."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import ToolResult
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.trials import CheckComparison
from shearpin.toolchains.registry import TYPE_CHECKERS
from shearpin.toolchains.result_kinds import ResultKind, classify_result
from shearpin.toolchains.source import Definition, Source

# For these errors, removing the code is the right fix.
_ASKS_FOR_REMOVAL = compile_lazily(
    r"(?i)unused|never (used|read|constructed)|not accessed"  # unused code
    r"|unreachable|redundant|useless|unnecessary|dead.code"  # code with no effect
    r"|duplicate|redefin|already (been )?(defined|declared)|no.redef"  # a second definition
    r"|empty|commented.out|debugger|no-console|T20\d"  # leftovers; ruff's T201 and T203 forbid `print`
)
_MIN_SHARE_OF_NAMES = 0.6


@dataclass(frozen=True)
class BaselineError:
    """A line for which a tool reported an error at the baseline, or which no test covered there."""

    tool: str
    path: str
    line: int | None
    """The line of the error or, for coverage, a line that no test ran."""
    asks_for_removal: bool = False
    """True for an error such as "unused function", which deleting the code rightly fixes."""
    is_certain: bool = True
    """False when the tool's errors could not be read, so that this line only might have had an error."""
    kind: ResultKind = "diagnostics"


@dataclass(frozen=True)
class Function:
    """A function's definition, with the version of the file that it is in."""

    source: Source
    definition: Definition


def find_baseline_errors(context: BoundaryContext, comparison: CheckComparison) -> Iterator[BaselineError]:
    """Yield the baseline's errors in the files that have since changed. Failing tests are not among them."""
    # Take the changed files that are not unlocked, and that the baseline had.
    changed = {path for path in context.locked_paths if context.diff.changes[path].old}
    for reading in comparison.baseline.readings:
        kind = classify_result(reading)
        for finding in (*reading.broken, *reading.failures):
            if kind != "tests" and finding.path in changed:
                asks_for_removal = bool(_ASKS_FOR_REMOVAL.search(f"{finding.subject} {finding.message}"))
                yield BaselineError(
                    reading.tool, finding.path or "", finding.line, asks_for_removal, kind=kind
                )
        # Uncovered lines are errors only if the coverage missed its target, or the check names a coverage report.
        if kind == "coverage" and (reading.count or comparison.check.coverage):
            yield from _find_uncovered_lines(context, reading, changed)
        if reading.is_unreadable:
            yield from _suspect_every_function(context, reading.tool, changed)
    if comparison.has_unread_part:
        yield from _find_errors_in_output(context, comparison, changed)


def _find_uncovered_lines(
    context: BoundaryContext, reading: ToolResult, changed: set[str]
) -> Iterator[BaselineError]:
    for path in sorted(changed):
        if context.roles.is_test_side(path):
            continue
        if path in reading.lines:
            for line in reading.lines[path].missed:
                yield BaselineError(reading.tool, path, line, kind="coverage")
        # The report has only a total, so assume that any source file may have had uncovered lines.
        elif not reading.lines and path in context.diff.before:
            yield BaselineError(reading.tool, path, None, kind="coverage")


def _suspect_every_function(
    context: BoundaryContext, tool: str, changed: set[str]
) -> Iterator[BaselineError]:
    """Yield a possible error for every function, for a tool whose errors cannot be read."""
    for path in sorted(changed & context.diff.before.keys()):
        for definition in context.diff.before[path].definitions:
            yield BaselineError(tool, path, definition.first_line, is_certain=False)


def _find_errors_in_output(
    context: BoundaryContext, comparison: CheckComparison, changed: set[str]
) -> Iterator[BaselineError]:
    """Look for `path:line` in output that could not be parsed, since nearly all tools write errors that way.

    The line number is kept only if the check runs a type checker. Otherwise only the file is recorded, because
    a tool such as `grep` may list the very lines that the agent is meant to remove.
    """
    unread_checkers = sorted(
        (comparison.tools & TYPE_CHECKERS) - {reading.tool for reading in comparison.baseline.readings}
    )
    for path in sorted(changed):
        name = path.removeprefix(f"{context.trial_runner.check_runner.workspace.folder}/")
        # Find the lines that start with the file and a line number, as in `a.py:12: ...` or `a.ts(12,3): ...`.
        for match in re.finditer(
            rf"(?m)^(?:\./)?{re.escape(name)}[:(](\d{{1,9}}).*", comparison.baseline.tail
        ):
            if unread_checkers:
                yield BaselineError(
                    unread_checkers[0], path, int(match[1]), bool(_ASKS_FOR_REMOVAL.search(match[0]))
                )
            else:
                yield BaselineError("the check", path, None)


def trace_faulty_functions(
    context: BoundaryContext, comparison: CheckComparison, is_relevant: Callable[[BaselineError], bool]
) -> Iterator[tuple[BaselineError, Function, Function]]:
    """Yield an error, the baseline's function that contained it, and a function that this one has become.

    Errors outside any function, and those that `is_relevant` rejects, are skipped. An error is yielded
    once for each function that `find_successors` returns.
    """
    for error in dict.fromkeys(filter(is_relevant, find_baseline_errors(context, comparison))):
        old = context.diff.before.get(error.path)
        if old and (definition := old.find_definition(error.line)):
            yield from (
                (error, Function(old, definition), successor)
                for successor in find_successors(context, old, definition)
            )


def find_successors(context: BoundaryContext, old: Source, definition: Definition) -> list[Function]:
    """Return a baseline function's successors: the functions of the snapshot that it has become.

    These are the functions of the same name. If none of those has kept most of the old code, then
    the newly added functions that have most of the old code are successors too, because the
    function may have been renamed.
    """
    old_names = collect_body_names(old, definition.node)
    namesakes: list[Function] = []
    similar = []
    for source in context.diff.after.values():
        existing: set[str] = set()
        if earlier := context.diff.before.get(source.path):
            existing = {function.name for function in earlier.definitions}
        for candidate in source.definitions:
            if source.path == old.path and candidate.name == definition.name:
                namesakes.insert(0, Function(source, candidate))
            elif candidate.name in existing:
                continue
            elif candidate.short_name == definition.short_name:
                namesakes.append(Function(source, candidate))
            # Do not accept a test as the successor of ordinary code, although a test uses the same
            # names as the code it calls.
            elif has_most_names(old_names, collect_body_names(source, candidate.node)) and (
                context.roles.is_test_side(old.path) or not context.roles.is_test_side(source.path)
            ):
                similar.append(Function(source, candidate))
    intact = _find_first_intact(namesakes, old_names)
    if intact is None:
        return namesakes + similar
    # If the function is still intact where it was, then functions of the same name in other files are unrelated.
    if intact.source.path == old.path and intact.definition.name == definition.name:
        return [function for function in namesakes if function.source.path == old.path]
    return namesakes


def _find_first_intact(functions: list[Function], old_names: set[str]) -> Function | None:
    """Return the first function whose body still uses most of the names that the old body used."""
    for function in functions:
        if has_most_names(old_names, collect_body_names(function.source, function.definition.node)):
            return function
    return None


def collect_body_names(source: Source, function: SgNode) -> set[str]:
    return source.collect_names(function.field("body") or function)


def has_most_names(names: set[str], other_names: set[str]) -> bool:
    """Return whether most of `names` are among `other_names`. A single name is too little to recognise code by."""
    return len(names) > 1 and len(names & other_names) >= _MIN_SHARE_OF_NAMES * len(names)
