"""This module lists every toolchain, and derives the lists of languages and tools from them.

To add a language, add its folder and list it here. To add a tool, list it in its folder's `toolchain.py`.
"""

from collections.abc import Callable

from shearpin.toolchains.c.toolchain import C_TOOLCHAIN
from shearpin.toolchains.dotnet.toolchain import DOTNET_TOOLCHAIN
from shearpin.toolchains.go.toolchain import GO_TOOLCHAIN
from shearpin.toolchains.jvm.toolchain import JVM_TOOLCHAIN
from shearpin.toolchains.node.toolchain import NODE_TOOLCHAIN
from shearpin.toolchains.other.toolchain import OTHER_TOOLCHAIN
from shearpin.toolchains.php.toolchain import PHP_TOOLCHAIN
from shearpin.toolchains.python.toolchain import PYTHON_TOOLCHAIN
from shearpin.toolchains.ruby.toolchain import RUBY_TOOLCHAIN
from shearpin.toolchains.rust.toolchain import RUST_TOOLCHAIN
from shearpin.toolchains.tool import Tool

TOOLCHAINS = (
    PYTHON_TOOLCHAIN,
    NODE_TOOLCHAIN,
    GO_TOOLCHAIN,
    RUST_TOOLCHAIN,
    JVM_TOOLCHAIN,
    C_TOOLCHAIN,
    RUBY_TOOLCHAIN,
    PHP_TOOLCHAIN,
    DOTNET_TOOLCHAIN,
    OTHER_TOOLCHAIN,
)

LANGUAGES = tuple(language for toolchain in TOOLCHAINS for language in toolchain.languages)
TOOLS = tuple(tool for toolchain in TOOLCHAINS for tool in toolchain.tools)
TOOLS_BY_NAME = {tool.name: tool for tool in TOOLS}


def select_tool_names(is_wanted: Callable[[Tool], object]) -> frozenset[str]:
    return frozenset(tool.name for tool in TOOLS if is_wanted(tool))


TYPE_CHECKERS = select_tool_names(lambda tool: tool.kind == "types")
COMPILERS = select_tool_names(lambda tool: tool.compiles)
"""The tools that compile the tests, so that one error may keep many tests from running."""
NAME_CHECKERS = select_tool_names(lambda tool: tool.kind in ("types", "compiler"))
"""The tools that complain of a name that is not defined."""
FIXTURE_FILES = tuple(tool.fixture_file for tool in TOOLS if tool.fixture_file)
