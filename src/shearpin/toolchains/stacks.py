"""This module detects a project's stack: what it is built with, and which commands check it.

It reads files and runs nothing.
"""

from pathlib import Path

from shearpin.toolchains.other import make
from shearpin.toolchains.python import stack as python_stack
from shearpin.toolchains.python.toolchain import PYTHON_TOOLCHAIN
from shearpin.toolchains.registry import TOOLCHAINS
from shearpin.toolchains.stack import Stack

_FINDERS = sorted(
    (finder for toolchain in TOOLCHAINS for finder in toolchain.stack_finders), key=lambda finder: finder.rank
)


def detect(folder: Path) -> Stack | None:
    """Return the folder's stack. If it has several, prefer the first that has tests."""
    stacks = [stack for finder in _FINDERS if (stack := finder.find(folder))]
    if not stacks:
        return None
    best = next((stack for stack in stacks if stack.has_tests), stacks[0])
    return make.add_missing_checks(best, folder)


def assume_python(folder: Path) -> Stack:
    """Return the stack to use for a folder in which no project was found."""
    return python_stack.describe(folder, PYTHON_TOOLCHAIN.tools)
