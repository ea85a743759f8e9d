"""What a project is built with, and the commands that check it. Files are read; nothing is run."""

from pathlib import Path

from shearpin.specfile.stack import compiled, make, node, python
from shearpin.specfile.stack.record import Stack, Tool

__all__ = ["Stack", "Tool", "detect"]


def detect(folder: Path) -> Stack | None:
    """Of several stacks in one folder, the first that has tests. `.tests.run` is its test command."""
    finders = (compiled.go, compiled.rust, python.declared, node.find, make.find, python.undeclared)
    found = [stack for find in finders if (stack := find(folder))]
    best = next((stack for stack in found if stack.tested), found[0] if found else None)
    return best and make.complete(best, folder)
