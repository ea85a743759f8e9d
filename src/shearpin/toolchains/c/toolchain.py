"""This module gathers everything in this folder into one record. List a new tool for C and C++ here."""

from shearpin.toolchains.c import cmake, ctest, stack
from shearpin.toolchains.c.language import CPP, C
from shearpin.toolchains.stack import StackFinder
from shearpin.toolchains.toolchain import Toolchain

C_TOOLCHAIN = Toolchain(
    languages=(C, CPP), tools=(cmake.CMAKE, ctest.CTEST), stack_finders=(StackFinder(stack.find, rank=70),)
)
