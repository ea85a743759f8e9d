"""Telling a check that could not start from one that ran and failed."""

import re

from shearpin.core.text import one_line
from shearpin.toolchains.output.project_paths import Tree

_SHELL = re.compile(
    r"^(?:\S*+ (?:line )?(?:\d++: )?)[^:\n]++: (?:(?:command )?not found|Permission denied"
    r"|No such file or directory|cannot execute.*+|[^:\n]++: bad interpreter.*+|Is a directory)$",
    re.M,
)
_MAKE_RELAYS = re.compile(r"^g?make(?:\[\d++\])?: \*\*\* .* Error 12[67]$", re.M)
_MISSING = re.compile(
    r"""^(?:
        \S*python[\d.]*+:\ (?:No\ module\ named\ |can't\ open\ file\ |Error\ while\ finding\ module\ spec)
      | npm\ (?:error|ERR!)\ (?:[Mm]issing\ script:|enoent\ Could\ not\ read\ package\.json)
      | npm\ (?:error|ERR!)\ could\ not\ determine\ executable
      | \ ?ERR_PNPM_NO_SCRIPT | error\ Command\ "[^"\n]*+"\ not\ found
      | g?make(?:\[\d++\])?:\ \*\*\*\ (?:No\ rule\ to\ make\ target\ (?!.*needed\ by)|No\ targets)
      | error:\ (?:Failed\ to\ spawn|no\ such\ (?:sub)?command|could\ not\ find\ `Cargo\.toml`)
      | (?:\S*/)?(?:ba|da)?sh:\ \d++:\ (?:cannot\ open\ \S++\ No\ such|Can't\ open\ |cd:\ can't\ cd\ to\ )
      | ERROR:\ (?:file\ or\ directory\ not\ found:|not\ found:)
      | ERROR:\ usage:\ .*+\n
    ).*+""",
    re.M | re.X,
)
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
