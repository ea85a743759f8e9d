"""This module describes CMake, whose files say both what is built and how it is tested.

The harness is the scripts and settings that a check loads, which a turn may not loosen.
"""

from shearpin.toolchains.build_files import SOURCE_FILE_NAME, BuildFile
from shearpin.toolchains.tool import Tool

CMAKE_SETTINGS = ("CMakeLists.txt", "*.cmake", "*.cmake.in", "CMakePresets.json", "CMakeUserPresets.json")

# `inputs` matches the text that a turn may edit as freely as code. The rest of such a file is part of the harness.
_CMAKE_LISTS = BuildFile(
    names=("CMakeLists.txt", "*.cmake"),
    inputs=(
        # A command that only names libraries, sources or a standard. It may not pass a flag, such as `-DNDEBUG`.
        r"\b(?:add_library|target_(?:sources|link_libraries|include_directories|compile_features)|find_package)"
        r" *+\((?>(?:(?![\s\"]-)[^()]){0,5000})\)",
        r"\bset\(CMAKE_C(?:XX)?_STANDARD \d++\)",
        SOURCE_FILE_NAME,
    ),
)

CMAKE = Tool(
    name="cmake",
    kind="tasks",
    start_failures=(
        r"CMake Error: (?:The source directory .{0,1000}does not|Unknown argument|No such preset)",
        r"Error: (?:could not load cache|\S++ is not a directory)",
    ),
    # For example, `CMake Error at CMakeLists.txt:4 (add_library):`, with the message on the next line.
    build_errors=(r"^CMake Error at ([^:\n]++):(\d{1,9})[^\n]*+\n *+(.*+)",),
    settings=CMAKE_SETTINGS,
    build_file=_CMAKE_LISTS,
    compiles=True,
)
