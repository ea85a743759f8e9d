"""This module describes what a command starts, as a tree of scripts and the calls in them."""

from dataclasses import dataclass, field

from shearpin.judging.harness.shell import ShellCommand

Words = tuple[str, ...]


@dataclass(eq=False)
class ScriptCall:
    """One simple command, and what was learnt by following it."""

    words: Words
    """The command's words, without wrappers such as `env` or `uv run`."""
    folder: str
    """The folder in which the command runs."""
    shell_command: ShellCommand
    """The command as it is written in its script."""
    tool: Words = ()
    """The tool that the call runs in the end, with its arguments: `twine upload` for `python -m twine upload`."""
    program: str = ""
    """The project's file that the call executes."""
    targets: list[str] = field(default_factory=list)
    """The make targets or package scripts that the call asks for."""
    scripts: list["Script"] = field(default_factory=list)
    """The shell scripts that the call runs, in order. The first script that fails ends the call."""


@dataclass(eq=False)
class Script:
    """A piece of shell code: a check's command, a script file, a line of a make recipe, or a package's script."""

    text: str
    origin: str = ""
    """The file that holds the script, if there is one."""
    arguments: Words = ()
    options: str = ""
    """The options that the script's shell is started with, such as `-e -o pipefail`."""
    is_failure_ignored: bool = False
    """True if the caller ignores a failure, as make does after a `-`."""
    is_file: bool = False
    """True if the script is the whole of `origin`, and not a make recipe or a package's script."""
    sourced_by: str = ""
    """The text of the script that includes this one with `.` or `source`, if there is one."""
    calls: dict[int, ScriptCall] = field(default_factory=dict)
    """The calls, by their offsets in `text`. They form a cycle if the script calls itself."""
