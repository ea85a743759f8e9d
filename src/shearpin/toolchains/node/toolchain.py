"""This module gathers everything in this folder into one record. List a new JavaScript or TypeScript tool here."""

from functools import partial

from shearpin.toolchains.node import eslint, jest, node_test, stack, tsc, vitest
from shearpin.toolchains.node.language import JAVASCRIPT, TSX, TYPESCRIPT
from shearpin.toolchains.node.other_tools import OTHER_TOOLS
from shearpin.toolchains.node.task_runners import TASK_RUNNERS
from shearpin.toolchains.stack import StackFinder
from shearpin.toolchains.toolchain import Toolchain

_TOOLS = (
    vitest.VITEST,
    jest.JEST,
    node_test.NODE_TEST,
    tsc.TSC,
    eslint.ESLINT,
    *OTHER_TOOLS,
    *TASK_RUNNERS,
)

NODE_TOOLCHAIN = Toolchain(
    languages=(JAVASCRIPT, TYPESCRIPT, TSX),
    tools=_TOOLS,
    # The finder recognises a Node project. If a folder holds several kinds of project, the lowest rank is preferred.
    stack_finders=(StackFinder(partial(stack.find, tools=_TOOLS), rank=40),),
)
