"""What a command starts, as a tree of scripts and the calls in them."""

from dataclasses import dataclass, field

from shearpin.judging.harness.shell import ShellCommand

Words = tuple[str, ...]


@dataclass(eq=False)
class ScriptCall:
    """One simple command, and what was learnt by following it."""

    words: Words
    """Without its wrappers."""
    folder: str
    written: ShellCommand
    """How it stands in its script."""
    tool: Words = ()
    """The command that it comes down to, as `twine upload` for `python -m twine upload`."""
    program: str = ""
    """The file of the tree that it executes."""
    targets: list[str] = field(default_factory=list)
    """The make targets or package scripts that it asks for."""
    scripts: list["Script"] = field(default_factory=list)
    """The shell that it runs, in order. The first that fails ends it."""


@dataclass(eq=False)
class Script:
    text: str
    origin: str = ""
    """The file that holds it, if one does."""
    arguments: Words = ()
    options: str = ""
    """What its shell is started with, such as `-e -o pipefail`."""
    forgiven: bool = False
    """Its caller ignores a failure, as make does after a `-`."""
    is_file: bool = False
    """It is all of `origin`, and not a recipe or a package's script."""
    sourced_by: str = ""
    """The text of the script that takes it in with `.`, if one does."""
    calls: dict[int, ScriptCall] = field(default_factory=dict)
    """By where each starts in the text. A script that calls itself makes a cycle."""
