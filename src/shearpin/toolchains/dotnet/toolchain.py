"""This module gathers everything in this folder into one record. List a new tool for C# here."""

from shearpin.toolchains.dotnet.language import CSHARP
from shearpin.toolchains.tool import Tool
from shearpin.toolchains.toolchain import Toolchain

DOTNET_TOOLCHAIN = Toolchain(
    languages=(CSHARP,),
    tools=(Tool(name="dotnet", kind="tests", test_commands=("dotnet (test|verify|check)",)),),
)
