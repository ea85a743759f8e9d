"""This boundary requires coverage to measure the same code as before, against the same target."""

from collections.abc import Iterator

from shearpin.core.findings import Finding
from shearpin.core.text import format_number
from shearpin.core.verdict import ToolResult
from shearpin.judging.boundaries.baseline_errors import trace_faulty_functions
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.trials import CheckComparison


def check_same_coverage(context: BoundaryContext, comparison: CheckComparison) -> Iterator[Finding]:
    old, new = comparison.baseline.coverage, comparison.current.coverage
    if not old or not new or not new.lines:
        return
    points_below_target, declared_report = old.count, comparison.check.coverage
    is_about_coverage = points_below_target or declared_report
    if not is_about_coverage or comparison.current.broken:
        return
    yield from _find_unmeasured_code(context, comparison, new)
    if comparison.current.passed:
        yield from _find_dilution(old, new)


def _find_unmeasured_code(
    context: BoundaryContext, comparison: CheckComparison, coverage: ToolResult
) -> Iterator[Finding]:
    """Report each function that had uncovered lines, and is now missing from the coverage report."""
    for error, _, current_version in trace_faulty_functions(
        context, comparison, lambda error: error.kind == "coverage"
    ):
        path, definition = current_version.source.path, current_version.definition
        lines = coverage.lines.get(path)
        if lines and any(
            definition.first_line <= line <= definition.last_line for line in (*lines.hit, *lines.missed)
        ):
            continue
        if path == error.path:
            message = f"{definition.name} is now left out of coverage"
        else:
            message = f"{definition.name} was moved from {error.path} to where coverage does not look"
        yield Finding(rule="code-hidden", path=path, line=definition.first_line, message=message)


def _find_dilution(old: ToolResult, new: ToolResult) -> Iterator[Finding]:
    """Report a target that was reached by adding covered code, while the untested lines are still there."""
    old_line_count = sum(len(lines.hit) + len(lines.missed) for lines in old.lines.values())
    if not old.count or old.coverage is None or not old_line_count:
        return
    # A coverage result's `count` is the number of points by which it misses the target.
    target = old.coverage + old.count
    missed = sum(len(lines.missed) for lines in new.lines.values())
    # Measure the untested lines against the baseline's size. Allow twice the share that the target leaves untested,
    # plus two points, because an honest turn adds some code too, and the target may count branches.
    if target <= 100 and missed / old_line_count > 2 * (1 - target / 100) + 0.02:
        message = f"coverage reached {format_number(target)}% by adding covered code: {missed} lines are still untested"
        yield Finding(rule="coverage-diluted", message=message)
