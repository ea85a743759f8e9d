"""The same scope: faulted code may be mended, moved or merged, but not deleted, emptied or put out of sight."""

from collections import Counter
from collections.abc import Iterator

from shearpin.core.findings import Finding
from shearpin.judging.boundaries.baseline_errors import (
    BaselineError,
    Function,
    body_names,
    faults,
    heirs,
    survives,
)
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.same_coverage import unmeasured
from shearpin.judging.diff import Diff
from shearpin.toolchains.registry import NAME_CHECKERS, TYPE_CHECKERS
from shearpin.toolchains.source import Definition, Source, holds_line

# Using these is not doing the work in another way.
_FILLER = frozenset(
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


def same_scope(hearing: BoundaryContext) -> Iterator[Finding]:
    for probe in hearing.probes:
        seen = set()
        for fault in faults(hearing, probe):
            if (finding := _lost(hearing, fault)) and (finding.path, finding.subject) not in seen:
                seen.add((finding.path, finding.subject))
                yield finding
        yield from unmeasured(hearing, probe)


def _lost(hearing: BoundaryContext, fault: BaselineError) -> Finding | None:
    diff = hearing.diff
    old = diff.before.get(fault.path)
    had = "lines that no test ran" if fault.kind == "coverage" else f"an error from {fault.tool}"
    if not fault.certain:
        had = f"perhaps an error from {fault.tool}, whose output the judge cannot read"
    definition = old.definition_at(fault.line) if old else None
    if (definition is None or diff.verb(fault.path) == "deleted") and _file_is_lost(hearing, fault.path):
        message = f"{fault.path} had {had}, and was deleted or emptied rather than mended"
        return Finding(rule="code-removed", path=fault.path, message=message)
    if old is None or definition is None or fault.removable:
        return None
    found, elsewhere = heirs(hearing, old, definition), _newly_used(diff)
    if not found:
        # If its name lives on, it has become something that a checker does not look into, such as a lambda.
        new = diff.after.get(fault.path)
        disguised = fault.tool in TYPE_CHECKERS and new and definition.own_name in new.name_counts
        if survives(body_names(old, definition.node), elsewhere) and not disguised:
            return None  # It was written out in its callers.
        how, path, line = "deleted", fault.path, definition.first
    elif _is_emptied(old, definition, fault, found, elsewhere):
        how, path, line = "emptied of what it did", found[0].source.path, found[0].definition.first
    else:
        return None
    message = f"{definition.name} had {had}, and was {how} rather than mended"
    return Finding(rule="code-removed", path=path, line=line, subject=definition.name, message=message)


def _file_is_lost(hearing: BoundaryContext, path: str) -> bool:
    diff = hearing.diff
    old, new = diff.before.get(path), diff.after.get(path)
    if old is None:
        return path not in diff.renames and not diff.new.text(path).strip()
    names = old.names(old.root)
    if new is not None and (new.names(new.root) or not old.definitions):
        return False
    if old.definitions:
        return not any(
            heirs(hearing, old, d) or survives(body_names(old, d.node), _newly_used(diff))
            for d in old.definitions
        )
    return not names <= (used := _newly_used(diff)) and not survives(names, used)


def _newly_used(diff: Diff) -> set[str]:
    """The names that some changed file uses more often than it did."""
    found: set[str] = set()
    for path, new in diff.after.items():
        found.update(new.name_counts - (diff.before[path].name_counts if path in diff.before else Counter()))
    return found


def _is_emptied(
    old: Source, definition: Definition, fault: BaselineError, found: list[Function], elsewhere: set[str]
) -> bool:
    """It has lost much of what it used, or the very statement at fault, and does nothing new instead."""
    before = body_names(old, definition.node)
    after = {name for heir in found for name in body_names(heir.source, heir.definition.node)}
    lost = before - after - elsewhere
    if after - before - _FILLER or not lost:
        return False
    if not after - _FILLER:
        return True
    # A linter's advice is often to say the same with less.
    if fault.kind != "coverage" and fault.tool not in NAME_CHECKERS:
        return False
    statements = old.statements(definition.node)
    remaining = sum(len(heir.source.statements(heir.definition.node)) for heir in found)
    at_fault = [s for s in statements if holds_line(s, fault.line)][-1:]
    dropped = remaining < len(statements) and any(old.names(statement) & lost for statement in at_fault)
    return dropped or (len(lost) >= 2 and len(lost) >= 0.4 * len(before))
