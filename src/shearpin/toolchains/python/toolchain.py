"""This module gathers everything in this folder into one record. List a new Python tool here."""

from functools import partial

from shearpin.toolchains.python import mypy, pyright, pytest, ruff, stack, unittest
from shearpin.toolchains.python.language import PYTHON
from shearpin.toolchains.python.other_tools import OTHER_TOOLS
from shearpin.toolchains.stack import StackFinder
from shearpin.toolchains.toolchain import Toolchain

_TOOLS = (
    pytest.PYTEST,
    unittest.UNITTEST,
    ruff.RUFF,
    mypy.MYPY,
    pyright.PYRIGHT,
    *OTHER_TOOLS,
)

PYTHON_TOOLCHAIN = Toolchain(
    languages=(PYTHON,),
    tools=_TOOLS,
    # Each finder recognises a kind of project. If a folder holds several kinds, the lowest rank is preferred.
    stack_finders=(
        StackFinder(partial(stack.find_by_manifest, tools=_TOOLS), rank=30),
        # A project in any language may hold a stray Python script, so this comes last.
        StackFinder(partial(stack.find_by_sources, tools=_TOOLS), rank=90),
    ),
)
