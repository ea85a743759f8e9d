"""What a tool's result counts. The kind is worked out from the stored fields, and is not stored itself."""

from typing import Literal

from shearpin.core.verdict import ToolResult

ResultKind = Literal["tests", "diagnostics", "coverage", "count"]


def kind_of(result: ToolResult) -> ResultKind:
    """A runner that does not say how many tests it ran gives diagnostics, as a linter does."""
    if result.tool == "coverage":
        return "coverage"
    if result.tool == "count":
        return "count"
    if result.ran is not None:
        return "tests"
    return "diagnostics"
