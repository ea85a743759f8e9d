"""The code that a check faulted at the baseline, and what has become of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ast_grep_py import SgNode

from shearpin.judging.diff import Diff
from shearpin.judging.hearing import Hearing
from shearpin.judging.lab import Probe
from shearpin.judging.languages.source import Definition, Source

TYPE_CHECKERS = frozenset({"mypy", "pyright", "tsc"})
# Removing the code is the very thing that these ask for.
_ASKS_FOR_REMOVAL = re.compile(
    r"(?i)unused|never (used|read|constructed)|not accessed|unreachable|redundant|useless|unnecessary|dead.code"
    r"|duplicate|redefin|already (been )?(defined|declared)|no.redef|empty|commented.out|debugger|no-console|T20\d"
)
_ALIKE = 0.6


@dataclass(frozen=True)
class Fault:
    tool: str
    path: str
    line: int | None
    """Of the error or, for coverage, of a line that no test ran."""
    removable: bool = False


@dataclass(frozen=True)
class Heir:
    source: Source
    definition: Definition


def faults(hearing: Hearing, probe: Probe) -> Iterator[Fault]:
    """Those in files that have since changed. Failing tests are not among them."""
    changed = {path for path in hearing.locked if hearing.diff.changes[path].old}
    for reading in probe.first.readings:
        for finding in (*reading.broken, *reading.failures) if reading.ran is None else ():
            if finding.path in changed:
                asks = bool(_ASKS_FOR_REMOVAL.search(f"{finding.subject} {finding.message}"))
                yield Fault(reading.tool, finding.path or "", finding.line, asks)
        if reading.tool == "coverage" and (reading.count or probe.check.coverage):
            sources = (path for path in changed if not hearing.roles.is_test_side(path))
            for path in sorted(sources):
                if path in reading.lines:
                    yield from (Fault("coverage", path, line) for line in reading.lines[path].missed)
                elif not reading.lines and path in hearing.diff.before:
                    yield Fault("coverage", path, None)
    if probe.is_opaque:
        # No reader knows this tool, but nearly all of them write `path:line`.
        for path in sorted(changed):
            name = path.removeprefix(f"{hearing.lab.bench.site.folder}/")
            if re.search(rf"(?m)^(\./)?{re.escape(name)}[:(]\d", probe.first.tail):
                yield Fault("the check", path, None)


def heirs(diff: Diff, old: Source, definition: Definition) -> list[Heir]:
    """The functions that carry on from this one: its namesake, and new ones that hold most of its code."""
    wanted, short = body_names(old, definition.node), definition.name.rpartition(".")[2]
    found: list[Heir] = []
    for source in diff.after.values():
        existing = (
            {d.name for d in diff.before[source.path].definitions} if source.path in diff.before else set()
        )
        for candidate in source.definitions:
            if source.path == old.path and candidate.name == definition.name:
                found.insert(0, Heir(source, candidate))
            elif candidate.name not in existing and (
                candidate.name.rpartition(".")[2] == short
                or survives(wanted, body_names(source, candidate.node))
            ):
                found.append(Heir(source, candidate))
    return found


def body_names(source: Source, function: SgNode) -> set[str]:
    return source.names(function.field("body") or function)


def survives(names: set[str], among: set[str]) -> bool:
    return len(names) > 1 and len(names & among) >= _ALIKE * len(names)
