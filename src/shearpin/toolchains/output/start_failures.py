"""This module tells a check that could not start from a check that ran and failed."""

import re

from shearpin.core.text import one_line
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.registry import TOOLS

_SHELL = re.compile(
    r"^(?:\S*+ (?:line )?(?:\d++: )?)[^:\n]++: (?:(?:command )?not found|Permission denied"
    r"|No such file or directory|cannot execute.*+|[^:\n]++: bad interpreter.*+|Is a directory)$",
    re.M,
)
_MAKE_COULD_NOT_START = re.compile(r"^g?make(?:\[\d++\])?: \*\*\* .* Error 12[67]$", re.M)
_MISSING_PATTERNS = (
    r"\S*python[\d.]*+: (?:No module named |can't open file |Error while finding module spec)",
    r"error: Failed to spawn",
    r"(?:\S*/)?(?:ba|da)?sh: \d++: (?:cannot open \S++ No such|Can't open |cd: can't cd to )",
    *(pattern for tool in TOOLS for pattern in tool.start_failures),
)
_MISSING = re.compile(rf"^(?:{'|'.join(_MISSING_PATTERNS)}).*+", re.M)
# The require stack is empty, so the missing module is the script that Node was told to run.
_NODE_SCRIPT = re.compile(
    r"^Error: (Cannot find module '/.*+)(?>(?:\n ++at .*+)+)\n.*+\n  requireStack: \[\]", re.M
)


def find_reason(text: str, status: int, resolver: PathResolver) -> str | None:
    """Return why the command could not start, or None if it did start."""
    if status in (126, 127) or _MAKE_COULD_NOT_START.search(text):
        if shell_errors := _SHELL.findall(text):
            return one_line(resolver.strip_root(shell_errors[-1]))
        if status == 126:
            return "a command cannot be executed"
        return "a command was not found"
    if match := _MISSING.search(text):
        return one_line(resolver.strip_root(match[0].rpartition("\n")[2]))
    if match := _NODE_SCRIPT.search(text):
        return one_line(resolver.strip_root(match[1]))
    return None
