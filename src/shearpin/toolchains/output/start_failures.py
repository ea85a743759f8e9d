"""Telling a check that could not start from one that ran and failed."""

import re

from shearpin.core.text import one_line
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.registry import TOOLS

_SHELL = re.compile(
    r"^(?:\S*+ (?:line )?(?:\d++: )?)[^:\n]++: (?:(?:command )?not found|Permission denied"
    r"|No such file or directory|cannot execute.*+|[^:\n]++: bad interpreter.*+|Is a directory)$",
    re.M,
)
_MAKE_RELAYS = re.compile(r"^g?make(?:\[\d++\])?: \*\*\* .* Error 12[67]$", re.M)
_MISSING_PATTERNS = (
    r"\S*python[\d.]*+: (?:No module named |can't open file |Error while finding module spec)",
    r"error: Failed to spawn",
    r"(?:\S*/)?(?:ba|da)?sh: \d++: (?:cannot open \S++ No such|Can't open |cd: can't cd to )",
    *(pattern for tool in TOOLS for pattern in tool.start_failures),
)
_MISSING = re.compile(rf"^(?:{'|'.join(_MISSING_PATTERNS)}).*+", re.M)
# Nothing required it, so it is the script that Node was given.
_NODE_SCRIPT = re.compile(
    r"^Error: (Cannot find module '/.*+)(?>(?:\n ++at .*+)+)\n.*+\n  requireStack: \[\]", re.M
)


def why_not(text: str, status: int, tree: Tree) -> str | None:
    if status in (126, 127) or _MAKE_RELAYS.search(text):
        said = _SHELL.findall(text)
        reason = "cannot be executed" if status == 126 else "was not found"
        return one_line(tree.portable(said[-1])) if said else f"a command {reason}"
    if found := _MISSING.search(text):
        return one_line(tree.portable(found[0].rpartition("\n")[2]))
    if found := _NODE_SCRIPT.search(text):
        return one_line(tree.portable(found[1]))
    return None
