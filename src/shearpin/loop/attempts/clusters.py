"""This module finds which of one file's failures are about the same code, so that one agent gets them all.

A diagnostic, or an error that the source code raised, is about the function that it is in. A failed assertion is about
the project's modules and functions that its test names. Both are guesses. A wrong one costs little, because every merge
is judged.
"""

import posixpath
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from shearpin.core.findings import Finding
from shearpin.core.verdict import CaseResult, Verdict
from shearpin.judging.boundaries.test_functions import count_vocabulary, find_test_function, get_short_name
from shearpin.judging.file_roles import FileRoles
from shearpin.loop.attempts.shares import index_tests
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains.languages import find_language, parse
from shearpin.toolchains.source import Source

_MAX_SOURCE_FILES = 100
"""How many source files are read for the names of the functions that one test file may use."""


class ClusterFinder:
    def __init__(self, verdict: Verdict, tree: StoredTree, folder: str) -> None:
        self._tree, self._tests = tree, index_tests(verdict)
        self._roles = FileRoles(folder, verdict.results, references=())
        self._source_names: dict[str, set[str]] = {}

    def cluster_failures(self, failures: Sequence[Finding]) -> list[list[Finding]]:
        """Divide the failures of one file into clusters. Clusters that are adjacent in the file stay
        adjacent.
        """
        by_names: dict[frozenset[str], list[Finding]] = {}
        in_code = []
        for failure in failures:
            case = self._tests.get(failure.subject or "", CaseResult(status="failed", path=failure.path))
            is_in_test = (
                failure.path is None or failure.path == case.path or self._roles.is_test_side(failure.path)
            )
            if failure.rule == "test-failed" and is_in_test:
                by_names.setdefault(self._find_tested_names(failure, case), []).append(failure)
            else:
                in_code.append(failure)
        return [*by_names.values(), *self._cluster_by_function(in_code)]

    def _cluster_by_function(self, failures: Sequence[Finding]) -> list[list[Finding]]:
        """Keep together the failures in one function, and those on adjacent lines, whose fixes git cannot merge."""
        if not failures:
            return []
        source = self._parse(failures[0].path)
        function_starts: dict[int, int] = {}
        # An outer function comes before those inside it, and so claims their lines.
        for definition in source.definitions if source else ():
            for line in range(definition.first_line, definition.last_line + 1):
                function_starts.setdefault(line, definition.first_line)
        ordered = sorted(failures, key=lambda failure: failure.line or 0)
        clusters = [ordered[:1]]
        for previous, failure in pairwise(ordered):
            above, below = previous.line or 0, failure.line or 0
            is_same_function = function_starts.get(above, above) == function_starts.get(below, below)
            if below - above > 1 and not is_same_function:
                clusters.append([])
            clusters[-1].append(failure)
        return clusters

    def _find_tested_names(self, failure: Finding, case: CaseResult) -> frozenset[str]:
        """Return the project's modules and functions that a test names, in its code or in its parameters."""
        test, source = failure.subject or "", self._parse(case.path)
        name, _, parameters = get_short_name(test).partition("[")
        words = _split_words(parameters)
        if parameters:
            # A parameter may be only a number that stands for a module. The failure's message then names the
            # module, as in `<module 'tax' ...>`.
            words |= _split_words(failure.message) & self._modules
        if source and (function := find_test_function(test, case, source)):
            # A string counts if it could be a name or a path, but not if it is a sentence.
            terms = [term for term in count_vocabulary(source, function) if " " not in term]
            words |= _split_words(" ".join(terms))
        else:
            words |= _split_words(name.removeprefix("test_"))
        return frozenset(words & (self._list_source_names(source) if source else self._modules))

    def _list_source_names(self, test_file: Source) -> set[str]:
        """Return the names by which a test file can refer to the project's own code."""
        if test_file.path not in self._source_names:
            names = set(self._modules)
            for statement in test_file.find_kinds(test_file.language.imports):
                if not (words := _split_words(statement.text())).isdisjoint(self._modules):
                    names |= words
            paths = self._list_related_sources(test_file)
            self._tree.load(paths)
            for source in filter(None, map(self._parse, paths)):
                names.update(part for definition in source.definitions for part in definition.name.split("."))
            self._source_names[test_file.path] = names
        return self._source_names[test_file.path]

    def _list_related_sources(self, test_file: Source) -> list[str]:
        """Return the source files that a test file names, then those in a folder that it names or is in."""
        words = _split_words(f"{test_file.text} {test_file.path}")
        named, nearby = [], []
        for path in filter(find_language, self._sources):
            folder = posixpath.dirname(path)
            if _get_stem(path) in words:
                named.append(path)
            elif posixpath.basename(folder) in words or folder == posixpath.dirname(test_file.path):
                nearby.append(path)
        return [*named, *nearby][:_MAX_SOURCE_FILES]

    @cached_property
    def _sources(self) -> list[str]:
        return [path for path in self._tree.blobs if not self._roles.is_test_side(path)]

    @cached_property
    def _modules(self) -> set[str]:
        """The names of the project's source files, without their suffixes, and of their folders."""
        folders = {name for path in self._sources for name in path.split("/")[:-1]}
        return folders | set(map(_get_stem, self._sources))

    def _parse(self, path: str | None) -> Source | None:
        if path is None or find_language(path) is None:
            return None
        return parse(path, self._tree.text(path))


def _split_words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _get_stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]
