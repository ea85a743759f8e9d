"""This module gathers everything in this folder into one record. List a new tool for C# here."""

from shearpin.toolchains.dotnet import stack, vstest
from shearpin.toolchains.dotnet.language import CSHARP
from shearpin.toolchains.stack import StackFinder
from shearpin.toolchains.toolchain import Toolchain

DOTNET_TOOLCHAIN = Toolchain(
    languages=(CSHARP,), tools=(vstest.DOTNET_TEST,), stack_finders=(StackFinder(stack.find, rank=65),)
)
