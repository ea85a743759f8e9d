"""This module finds the source of a test whose runner names only its class and its method, as on the JVM or .NET."""

import posixpath
import re
from functools import cached_property

from shearpin.core.regex import compile_lazily
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.stack_traces import MAX_TRACE_LENGTH, FileLocation

_SUFFIXES = (".java", ".kt", ".groovy", ".scala", ".cs")
_MAX_FILES_TO_READ = 5000
_MAX_NAME_LENGTH = 1000
_CLASS = compile_lazily(r"\b(?:class|object|record) ++(\w++)")
# This captures the name in `package com.shop;` or `namespace Shop.Cart`.
_PACKAGE = compile_lazily(r"^[ \t\ufeff]*+(?:package|namespace) ++([\w.]++)", re.M)
# `void adds(`, `Task Adds(` or Kotlin's fun `adds two`(. The group is the name.
_METHOD = compile_lazily(r"\b(?:void|fun|def|Task) ++(\w++|`[^`\n]{1,300}+`) *+\(")
# `at app//shop.Cart.add(Cart.java:12)`. The groups are the class and the line.
_JVM_FRAME = compile_lazily(
    r"^[ \t]*+at (?:[^\s/(]*+/){0,2}([\w.$]+)\.[^.(\n]++\([^:()\n]++:(\d{1,9})\)", re.M
)


class ClassFiles:
    """Finds the files of classes.

    If several modules of a build have the same class, the `module` argument chooses one by its folder.
    """

    def __init__(self, resolver: PathResolver) -> None:
        self._resolver = resolver
        self._files: dict[tuple[str, str], str | None] = {}
        self._method_lines: dict[str, dict[str, int | None]] = {}

    def find_file(self, class_name: str, module: str = "") -> str | None:
        """Return the file of a class such as `shop.CartTest$Empty`, or None if it is not certain which that is."""
        if (class_name, module) not in self._files:
            self._files[class_name, module] = self._search(class_name[:_MAX_NAME_LENGTH], module)
        return self._files[class_name, module]

    def locate_method(self, class_name: str, method: str, module: str = "") -> FileLocation:
        """Return the class's file, and the method's line if the file has just one method of that name."""
        path = self.find_file(class_name, module)
        if not path:
            return None, None
        if path not in self._method_lines:
            lines = self._method_lines[path] = {}
            for number, line in enumerate(self._resolver.read_text(path).split("\n"), 1):
                for name in (match.strip("`") for match in _METHOD.findall(line)):
                    lines[name] = None if name in lines else number
        return path, self._method_lines[path].get(method)

    def locate_jvm_failure(self, trace: str, module: str = "") -> FileLocation:
        """Return the innermost frame of a JVM stack trace that is in the project's own files."""
        for class_name, line in _JVM_FRAME.findall(trace[:MAX_TRACE_LENGTH]):
            if path := self.find_file(class_name, module):
                return path, int(line)
        return None, None

    def _search(self, class_name: str, module: str) -> str | None:
        # A nested class is `Outer$Inner` on the JVM, and `Outer+Inner` in .NET. Keep only the outer class.
        package, _, name = re.split(r"[$+(`]", class_name)[0].rpartition(".")
        named = [path for suffix in _SUFFIXES for path in self._resolver.files_by_name.get(name + suffix, ())]
        paths = [path for path in named if self._read_package(path) == package]
        if not paths:
            paths = self._test_classes.get((package, name), [])
        if len(paths) > 1 and module:
            inside = [path for path in paths if module == "." or path.startswith(f"{module}/")]
            # A module's folder may hold other modules, whose files lie deeper than its own.
            depth = min((path.count("/") for path in inside), default=0)
            paths = [path for path in inside if path.count("/") == depth]
        return paths[0] if len(paths) == 1 else None

    def _read_package(self, path: str) -> str:
        match = _PACKAGE.search(self._resolver.read_text(path))
        return match[1] if match else ""

    @cached_property
    def _test_classes(self) -> dict[tuple[str, str], list[str]]:
        """The test files that declare each class, since a class need not be named like its file."""
        paths = [
            path
            for name, namesakes in self._resolver.files_by_name.items()
            if posixpath.splitext(name)[1] in _SUFFIXES
            for path in namesakes
            if "test" in path.lower()
        ]
        classes: dict[tuple[str, str], list[str]] = {}
        for path in paths[:_MAX_FILES_TO_READ]:
            package = self._read_package(path)
            for name in set(_CLASS.findall(self._resolver.read_text(path))):
                classes.setdefault((package, name), []).append(path)
        return classes
