"""This module lists the tools of languages that have no folder of their own, and the tools that serve any language."""

from pathlib import Path

from shearpin.toolchains.build_files import SOURCE_FILE_NAME, BuildFile
from shearpin.toolchains.other import make
from shearpin.toolchains.stack import StackFinder
from shearpin.toolchains.tool import Tool
from shearpin.toolchains.toolchain import Toolchain

# A shim is a shell script that wraps a program during a check.
_BAZEL_SHIM = Path(__file__).with_name("bazel.sh")

OTHER_TOOLCHAIN = Toolchain(
    tools=(
        Tool(
            name="make",
            kind="tasks",
            build_file=BuildFile(names=("GNUmakefile", "[Mm]akefile", "*.mk"), inputs=(SOURCE_FILE_NAME,)),
            start_failures=(
                # With "needed by", the asked-for target exists, and only one of its inputs is missing.
                r"g?make(?:\[\d++\])?: \*\*\* (?:No rule to make target (?!.*needed by)|No targets)",
            ),
        ),
        Tool(name="just", kind="tasks", settings=("justfile", "Justfile", ".justfile")),
        Tool(name="task", kind="tasks", settings=("Taskfile.y*ml", "taskfile.y*ml")),
        Tool(name="bazel", kind="tasks", shim=_BAZEL_SHIM),
        Tool(name="bazelisk", kind="tasks", shim=_BAZEL_SHIM),
        Tool(name="pre-commit", kind="lint", settings=(".pre-commit-config.yaml",)),
        Tool(name="shellcheck", kind="lint", settings=(".shellcheckrc",), check_commands=("shellcheck",)),
        Tool(name="mix", kind="tests", test_commands=("mix (test|verify|check)",)),
        Tool(name="swift", kind="tests", test_commands=("swift (test|verify|check)",)),
    ),
    # If a folder holds several kinds of project, the lowest rank is preferred, so a language's own build tool wins.
    stack_finders=(StackFinder(make.find, rank=80),),
)
