"""This module gathers everything in this folder into one record. List a new Go tool here."""

from shearpin.toolchains.go import go_test, stack
from shearpin.toolchains.go.language import GO
from shearpin.toolchains.stack import StackFinder
from shearpin.toolchains.tool import Tool
from shearpin.toolchains.toolchain import Toolchain

GO_TOOLCHAIN = Toolchain(
    languages=(GO,),
    tools=(
        go_test.GO_TEST,
        Tool(name="golangci-lint", kind="lint", settings=(".golangci.*",), check_commands=("golangci-lint",)),
        # gofmt exits with 0 for unformatted files, except that `-d` may fail.
        Tool(name="gofmt", kind="format", always_passing_commands=("gofmt(?!.* -d)",)),
    ),
    # The finder recognises a Go project. If a folder holds several kinds of project, the lowest rank is preferred.
    stack_finders=(StackFinder(stack.find, rank=10),),
    # A project with this file counts as having a linter, because Go comes with one.
    linted_manifests=("go.mod",),
)
