"""This module says what a tool's result counts. The kind is derived from the stored fields, and is not stored."""

from typing import Literal

from shearpin.core.verdict import ToolResult

ResultKind = Literal["tests", "diagnostics", "coverage", "count"]
"""Diagnostics are the problems that a tool such as a linter reports.

"count" is the number that a check's own `count` pattern reads from the output.
"""


def classify_result(result: ToolResult) -> ResultKind:
    """Return the kind of a result. If a runner does not say how many tests it ran, its failures are diagnostics."""
    if result.tool == "coverage":
        return "coverage"
    if result.tool == "count":
        return "count"
    if result.ran is not None:
        return "tests"
    return "diagnostics"
