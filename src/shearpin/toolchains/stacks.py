"""What a project is built with, and the commands that check it. Files are read; nothing is run."""

from pathlib import Path

from shearpin.toolchains.go import stack as go
from shearpin.toolchains.node import stack as node
from shearpin.toolchains.other import make
from shearpin.toolchains.python import stack as python
from shearpin.toolchains.rust import stack as rust
from shearpin.toolchains.stack import Stack, Tool

__all__ = ["Stack", "Tool", "detect"]


def detect(folder: Path) -> Stack | None:
    """Of several stacks in one folder, the first that has tests. `.tests.run` is its test command."""
    finders = (go.find, rust.find, python.declared, node.find, make.find, python.undeclared)
    found = [stack for find in finders if (stack := find(folder))]
    best = next((stack for stack in found if stack.tested), found[0] if found else None)
    return best and make.complete(best, folder)
