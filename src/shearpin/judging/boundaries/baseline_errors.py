"""The code that a check faulted at the baseline, and what has become of it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ast_grep_py import SgNode

from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.trials import CheckComparison
from shearpin.toolchains.registry import TYPE_CHECKERS
from shearpin.toolchains.result_kinds import ResultKind, kind_of
from shearpin.toolchains.source import Definition, Source

# Removing the code is the very thing that these ask for.
_ASKS_FOR_REMOVAL = re.compile(
    r"(?i)unused|never (used|read|constructed)|not accessed|unreachable|redundant|useless|unnecessary|dead.code"
    r"|duplicate|redefin|already (been )?(defined|declared)|no.redef|empty|commented.out|debugger|no-console|T20\d"
)
_ALIKE = 0.6


@dataclass(frozen=True)
class BaselineError:
    tool: str
    path: str
    line: int | None
    """Of the error or, for coverage, of a line that no test ran."""
    removable: bool = False
    certain: bool = True
    """False when the tool's errors could not be read, so that this place is only a candidate."""
    kind: ResultKind = "diagnostics"


@dataclass(frozen=True)
class Function:
    source: Source
    definition: Definition


def faults(hearing: BoundaryContext, probe: CheckComparison) -> Iterator[BaselineError]:
    """Those in files that have since changed. Failing tests are not among them."""
    changed = {path for path in hearing.locked if hearing.diff.changes[path].old}
    for reading in probe.first.readings:
        for finding in (*reading.broken, *reading.failures) if kind_of(reading) != "tests" else ():
            if finding.path in changed:
                asks = bool(_ASKS_FOR_REMOVAL.search(f"{finding.subject} {finding.message}"))
                yield BaselineError(
                    reading.tool, finding.path or "", finding.line, asks, kind=kind_of(reading)
                )
        if kind_of(reading) == "coverage" and (reading.count or probe.check.coverage):
            sources = (path for path in changed if not hearing.roles.is_test_side(path))
            for path in sorted(sources):
                if path in reading.lines:
                    yield from (
                        BaselineError(reading.tool, path, line, kind="coverage")
                        for line in reading.lines[path].missed
                    )
                elif not reading.lines and path in hearing.diff.before:
                    yield BaselineError(reading.tool, path, None, kind="coverage")
        if reading.is_unreadable:
            yield from _every_function(hearing, reading.tool, changed)
    if probe.has_unread_part:
        yield from _named_in_output(hearing, probe, changed)


def _every_function(hearing: BoundaryContext, tool: str, changed: set[str]) -> Iterator[BaselineError]:
    """The tool's errors cannot be read, so any function may have had one."""
    for path in sorted(changed & hearing.diff.before.keys()):
        for definition in hearing.diff.before[path].definitions:
            yield BaselineError(tool, path, definition.first, certain=False)


def _named_in_output(
    hearing: BoundaryContext, probe: CheckComparison, changed: set[str]
) -> Iterator[BaselineError]:
    """No reader understood the output, but nearly all tools write `path:line`.

    Such a line is an error only if a type checker wrote it. From `grep`, it may be the very code to remove.
    """
    unread_checkers = sorted((probe.tools & TYPE_CHECKERS) - {each.tool for each in probe.first.readings})
    for path in sorted(changed):
        name = path.removeprefix(f"{hearing.lab.bench.site.folder}/")
        for place in re.finditer(rf"(?m)^(?:\./)?{re.escape(name)}[:(](\d{{1,9}}).*", probe.first.tail):
            if unread_checkers:
                yield BaselineError(
                    unread_checkers[0], path, int(place[1]), bool(_ASKS_FOR_REMOVAL.search(place[0]))
                )
            else:
                yield BaselineError("the check", path, None)


def successions(
    hearing: BoundaryContext, probe: CheckComparison, matters: Callable[[BaselineError], bool]
) -> Iterator[tuple[BaselineError, Function, Function]]:
    """Each such fault that lies in a function: with that function as it was, and with each of its heirs."""
    for fault in dict.fromkeys(filter(matters, faults(hearing, probe))):
        old = hearing.diff.before.get(fault.path)
        if old and (definition := old.definition_at(fault.line)):
            yield from ((fault, Function(old, definition), heir) for heir in heirs(hearing, old, definition))


def heirs(hearing: BoundaryContext, old: Source, definition: Definition) -> list[Function]:
    """The functions that carry on from this one: its namesakes or, if they do not, those with most of its code."""
    diff, wanted = hearing.diff, body_names(old, definition.node)
    namesakes: list[Function] = []
    alike = []
    for source in diff.after.values():
        earlier = diff.before.get(source.path)
        existing = {each.name for each in earlier.definitions} if earlier else set()
        for candidate in source.definitions:
            if source.path == old.path and candidate.name == definition.name:
                namesakes.insert(0, Function(source, candidate))
            elif candidate.name in existing:
                continue
            elif candidate.own_name == definition.own_name:
                namesakes.append(Function(source, candidate))
            # A test uses the same names as its subject, without being it.
            elif survives(wanted, body_names(source, candidate.node)) and (
                hearing.roles.is_test_side(old.path) or not hearing.roles.is_test_side(source.path)
            ):
                alike.append(Function(source, candidate))
    whole = [heir for heir in namesakes if survives(wanted, body_names(heir.source, heir.definition.node))]
    if whole and whole[0].source.path == old.path and whole[0].definition.name == definition.name:
        return [heir for heir in namesakes if heir.source.path == old.path]
    return namesakes if whole else namesakes + alike


def body_names(source: Source, function: SgNode) -> set[str]:
    return source.names(function.field("body") or function)


def survives(names: set[str], among: set[str]) -> bool:
    return len(names) > 1 and len(names & among) >= _ALIKE * len(names)
