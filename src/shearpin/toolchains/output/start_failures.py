"""This module tells a check that could not start from a check that ran and failed."""

import re

from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.registry import TOOLS

# A shell exits with these statuses if it cannot start a command.
_CANNOT_EXECUTE, _NOT_FOUND = 126, 127

# For example, `sh: 1: pytest: not found` or `bash: line 1: ./check.sh: Permission denied`.
_SHELL_ERROR = compile_lazily(
    r"^(?:\S*+ (?:line )?(?:\d++: )?)[^:\n]++: (?:(?:command )?not found|Permission denied"
    r"|No such file or directory|cannot execute.*+|[^:\n]++: bad interpreter.*+|Is a directory)$",
    re.M,
)
# This matches `make: *** [test] Error 127`. A shell exits with 126 or 127 if it cannot start a program.
_MAKE_COULD_NOT_START = compile_lazily(r"^g?make(?:\[\d++\])?: \*\*\* .* Error 12[67]$", re.M)
_START_FAILURE_PATTERNS = (
    r"\S*python[\d.]*+: (?:No module named |can't open file |Error while finding module spec)",
    r"error: Failed to spawn",  # uv
    r"(?:\S*/)?(?:ba|da)?sh: \d++: (?:cannot open \S++ No such|Can't open |cd: can't cd to )",
    *(pattern for tool in TOOLS for pattern in tool.start_failures),
)
_START_FAILURE = compile_lazily(rf"^(?:{'|'.join(_START_FAILURE_PATTERNS)}).*+", re.M)
# Match Node's "Cannot find module" only with an empty require stack. The missing module is then the script that Node
# was told to run, and not one that the code imports.
_MISSING_NODE_SCRIPT = compile_lazily(
    r"^Error: (Cannot find module '/.*+)(?>(?:\n ++at .*+)+)\n.*+\n  requireStack: \[\]", re.M
)


def find_reason(text: str, status: int, resolver: PathResolver) -> str | None:
    """Return why the command could not start, or None if it did start."""
    if status in (_CANNOT_EXECUTE, _NOT_FOUND) or _MAKE_COULD_NOT_START.search(text):
        if shell_errors := _SHELL_ERROR.findall(text):
            return one_line(resolver.strip_root(shell_errors[-1]))
        if status == _CANNOT_EXECUTE:
            return "a command cannot be executed"
        return "a command was not found"
    if match := _START_FAILURE.search(text):
        # A tool's pattern may span a usage line and the error below it, so keep only the last line.
        return one_line(resolver.strip_root(match[0].rpartition("\n")[2]))
    if match := _MISSING_NODE_SCRIPT.search(text):
        return one_line(resolver.strip_root(match[1]))
    return None
