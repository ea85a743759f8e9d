"""This module gathers everything in this folder into one record. List a new tool for C and C++ here."""

from shearpin.toolchains.c.language import CPP, C
from shearpin.toolchains.tool import Tool
from shearpin.toolchains.toolchain import Toolchain

C_TOOLCHAIN = Toolchain(
    languages=(C, CPP),
    tools=(Tool(name="ctest", kind="tests", test_commands=("ctest",)),),
)
