"""Finding what a project is built with, and the commands that check it. Files are read; nothing is run."""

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
    """Of several stacks in one folder, the first that has tests. `.tests.run` is its test command."""
    found = [stack for finder in _FINDERS if (stack := finder.find(folder))]
    if not found:
        return None
    best = next((stack for stack in found if stack.tested), found[0])
    return make.complete(best, folder)


def assume_python(folder: Path) -> Stack:
    """The stack for a folder in which no project was found."""
    return python_stack.describe(folder, PYTHON_TOOLCHAIN.tools)
