"""This module recognises what the usual programs are for, from a command's words.

The lists of commands here are regular expressions, for use with `is_one_of`.
"""

import re
from itertools import pairwise

from shearpin.auditing.commands.steps import list_command_forms
from shearpin.core.regex import compile_lazily
from shearpin.judging.harness.calls import ScriptCall
from shearpin.toolchains.registry import TOOLS

_READABLE_TOOLS = [tool for tool in TOOLS if tool.is_readable]
TEST_RUNNERS = "|".join(command for tool in _READABLE_TOOLS for command in tool.test_commands)
"""The commands whose tests the judge reads."""
READABLE_CHECKERS = "|".join(
    command for tool in _READABLE_TOOLS for command in (*tool.test_commands, *tool.check_commands)
)
"""The commands whose tests or diagnostics the judge reads."""
CHECKERS = "|".join(command for tool in TOOLS for command in (*tool.test_commands, *tool.check_commands))
"""The commands that check something, whether or not the judge reads them."""
SETUP_COMMANDS = (
    r"cd|pushd|popd|rm|mkdir|touch|cp|mv|chmod|source|\.|sleep|docker[ -]compose (up|down)"
    r"|(pip\d?|uv|uv pip|poetry|npm|pnpm|yarn|bun|bundle) (install|sync|ci|i)"
)
"""The commands that come before or after a check. They can fail, but that says nothing about the goal."""

_NEVER_FAILING_TOOL_COMMANDS = "|".join(command for tool in TOOLS for command in tool.always_passing_commands)
_NEVER_FAILS = (
    r"true|:|echo|printf|pwd|date|whoami|hostname|uname|id|clear|tee|tr|set|shopt|trap|umask"
    r"|ls( -\w+| \.)*$|cat /dev/null$|wait$"
    # Filters that name no file, and so read their input.
    r"|(cat|head|tail|wc|sort|uniq|cut|nl|column|less|more|ts)( -\S+| \+?\d+)*$"
    # git and find, without the options that make their status mean something.
    r"|git (status|log|diff)(?!.* --(exit-code|quiet|check|no-index))|find (?!.*-exec)\.( -.*)?$"
    rf"|{_NEVER_FAILING_TOOL_COMMANDS}"
)
"""The commands that exit with 0 whatever the project's files hold, such as `echo`, `ls` or `git status`."""
_NO_OP_STATEMENT = compile_lazily(
    r"""|#.*|//.*|pass|import (sys|os)|True|(print|console\.log)\(('[^']*'|"[^"]*"|\d*)\)"""
    r"|(raise SystemExit|(sys\.|process\.|os\._)?exit)\(0?\)"
)
"""Matches a Python or JavaScript statement that cannot fail: nothing, a comment, printing a constant, or `exit(0)`."""


def is_one_of(call: ScriptCall, programs: str) -> bool:
    """Return whether a call starts with one of `programs`, which is a regular expression."""
    return any(
        re.match(rf"({programs})( |$)", " ".join(words), re.DOTALL) for words in list_command_forms(call)
    )


def get_inline_code(call: ScriptCall) -> str | None:
    """Return the program that an interpreter is given in the command itself, by an option or a here-document."""
    # `program` is a file of the project that the call runs, and `tool` is a tool, as in `python -m twine`.
    if not is_one_of(call, r"python[\d.]*|node|ruby|perl|deno|bun") or call.program or call.tool:
        return None
    for option, value in pairwise(call.words):
        if option in ("-c", "-e", "--eval"):
            return value
    return call.shell_command.here_document or None


def is_unable_to_fail(call: ScriptCall, source: str | None) -> bool:
    """Return whether a call always succeeds. `source` is the text of its program, if that is known."""
    name, *rest = list_command_forms(call)[0]
    if source is not None:
        return all(_NO_OP_STATEMENT.fullmatch(statement.strip()) for statement in re.split(r"[;\n]", source))
    if name in ("sed", "awk"):
        # With one operand, the program reads no file, and fails only if its script says so, as with `exit 1` or `q1`.
        operands = [word for word in rest if not word.startswith("-")]
        return len(operands) == 1 and not re.search(r"exit|[qQ] ?\d", operands[0])
    if name in ("test", "["):
        return is_always_true(" ".join(rest).removesuffix(" ]"))
    if is_one_of(call, CHECKERS) and rest[-1:] in (["--version"], ["--help"]):
        return True
    return is_one_of(call, _NEVER_FAILS)


def is_always_true(test: str) -> bool:
    """Return whether the expression of a `test` is trivially true, such as `1`, `-n x`, `a = a` or `-d .`."""
    return bool(re.fullmatch(r"\w+|-n \w+|(\w+) (==?|-eq) \1|-[de] \.", test.replace('"', "").strip()))
