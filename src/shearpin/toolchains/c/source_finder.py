"""This module finds the source of a CTest test. CTest itself knows only the test's name and its command."""

import posixpath
from functools import cached_property

from shearpin.core.regex import compile_lazily
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.stack_traces import FileLocation

_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")
_MAX_FILES_TO_READ = 5000
# GoogleTest's `TEST_F(Cart, Adds)`, or `TEST_CASE("adds an item"` of Catch2 and doctest.
_TEST_MACRO = compile_lazily(r'\s*+(?:TEST(?:_F)?\( *+(\w++), *+(\w++) *+\)|TEST_CASE\( *+"([^"]++)")')


class SourceFinder:
    def __init__(self, resolver: PathResolver) -> None:
        self._resolver = resolver

    def locate(self, name: str, program: str | None) -> FileLocation:
        """Return the file and line of the macro that declares a test.

        If there is not exactly one such macro, return the source file that is named like the test's
        program, with no line. If the program is not known, a test `crc` is assumed to have the program
        `crc`, `test_crc` or `crc_test`.
        """
        if len(declarations := self._declarations.get(name, [])) == 1:
            return declarations[0]
        stems = [posixpath.basename(program)] if program else [name, f"test_{name}", f"{name}_test"]
        paths = [
            path
            for stem in stems
            for suffix in _SUFFIXES
            for path in self._resolver.files_by_name.get(stem + suffix, ())
            if "test" in path.lower()
        ]
        only_path = paths[0] if len(paths) == 1 else None
        return only_path, None

    @cached_property
    def _declarations(self) -> dict[str, list[FileLocation]]:
        paths = [
            path
            for name, namesakes in self._resolver.files_by_name.items()
            for path in namesakes
            if name.endswith(_SUFFIXES) and "test" in path.lower()
        ]
        declarations: dict[str, list[FileLocation]] = {}
        for path in paths[:_MAX_FILES_TO_READ]:
            for number, line in enumerate(self._resolver.read_text(path).split("\n"), 1):
                if macro := _TEST_MACRO.match(line):
                    suite, test, title = macro.groups()
                    declarations.setdefault(title or f"{suite}.{test}", []).append((path, number))
        return declarations
