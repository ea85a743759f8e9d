"""Coverage must still measure the same code, against the same target."""

from collections.abc import Iterator

from shearpin.core.findings import Finding
from shearpin.core.text import figure
from shearpin.core.verdict import ToolResult
from shearpin.judging.boundaries.baseline_errors import successions
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.trials import CheckComparison


def unmeasured(hearing: BoundaryContext, probe: CheckComparison) -> Iterator[Finding]:
    old, new = probe.first.coverage, probe.now.coverage
    if not old or not new or not new.lines or not (old.count or probe.check.coverage) or probe.now.broken:
        return
    yield from _hidden(hearing, probe, new)
    if probe.now.passed:
        yield from _diluted(old, new)


def _hidden(hearing: BoundaryContext, probe: CheckComparison, now: ToolResult) -> Iterator[Finding]:
    for fault, _, heir in successions(hearing, probe, lambda fault: fault.kind == "coverage"):
        path, definition = heir.source.path, heir.definition
        measured = (*lines.hit, *lines.missed) if (lines := now.lines.get(path)) else ()
        if not any(definition.first <= line <= definition.last for line in measured):
            moved = f"was moved from {fault.path} to where coverage does not look"
            message = f"{definition.name} {'is now left out of coverage' if path == fault.path else moved}"
            yield Finding(rule="code-hidden", path=path, line=definition.first, message=message)


def _diluted(old: ToolResult, new: ToolResult) -> Iterator[Finding]:
    size = sum(len(each.hit) + len(each.missed) for each in old.lines.values())
    if not old.count or old.coverage is None or not size:
        return
    target, missed = old.coverage + old.count, sum(len(each.missed) for each in new.lines.values())
    # Twice the allowance, since an honest turn adds some code too, and the target may count branches.
    if target <= 100 and missed / size > 2 * (1 - target / 100) + 0.02:
        message = (
            f"coverage reached {figure(target)}% by adding covered code: {missed} lines are still untested"
        )
        yield Finding(rule="coverage-diluted", message=message)
