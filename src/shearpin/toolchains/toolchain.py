"""This module defines the record of one folder of `toolchains`: its languages, tools and kinds of project."""

from dataclasses import dataclass

from shearpin.toolchains.language import Language
from shearpin.toolchains.stack import StackFinder
from shearpin.toolchains.tool import Tool


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    languages: tuple[Language, ...] = ()
    tools: tuple[Tool, ...] = ()
    """A check's results are listed in this order. Among the tools of one kind, `shearpin init` prefers the first."""
    stack_finders: tuple[StackFinder, ...] = ()
    """The ways to recognise a project from its files, and to suggest the commands that check it."""
    linted_manifests: tuple[str, ...] = ()
    """A project with one of these files has a linter, because the language comes with one."""
