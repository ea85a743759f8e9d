"""This module detects a CMake project, and suggests the command that builds and tests it."""

import re
from pathlib import Path

from shearpin.core.regex import compile_lazily
from shearpin.system.user_files import read_text_or_empty
from shearpin.toolchains.stack import Stack, SuggestedCheck, select_existing

_BUILD_AND_TEST = "cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure"
_ENABLES_TESTS = compile_lazily(r"enable_testing *\(|include *\( *CTest", re.IGNORECASE)


def find(folder: Path) -> Stack | None:
    if not select_existing(folder, "CMakeLists.txt"):
        return None
    return Stack(
        name="C or C++ (CMake)",
        tests=SuggestedCheck(_BUILD_AND_TEST),
        has_tests=bool(_ENABLES_TESTS.search(read_text_or_empty(folder / "CMakeLists.txt"))),
        manifests=select_existing(folder, "CMakeLists.txt", "vcpkg.json", "conanfile.txt"),
    )
