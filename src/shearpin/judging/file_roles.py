"""This module tells the files that belong to the tests from the code that they test."""

import posixpath
import re
from collections.abc import Iterable

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import CheckResult
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains.languages import CODE_WITHOUT_RULES, find_language
from shearpin.toolchains.registry import FIXTURE_FILES, TOOLS

_RUNNER_FILES = (*map(re.escape, FIXTURE_FILES), *(name for tool in TOOLS for name in tool.setup_files))
_TEST_FILE = compile_lazily(
    r"(^|/)(tests?|__tests__|__mocks__|__snapshots__|e2e|testdata)/"  # anything in a folder of tests
    rf"|(^|/)(test_[^/]*|tests?\.\w+|{'|'.join(_RUNNER_FILES)})$"  # `test_a.py`, `tests.rs`, `conftest.py`
    r"|[._-](tests?|spec)\.(?!json|ya?ml|md)\w+$"  # `a_test.go` and `a.spec.ts`, but not `api.spec.yaml`
    r"|[a-z]Tests?\.(java|kt|cs|php|swift|scala)$"  # `CartTest.java`
    r"|(^|/)spec/.*\.(rb|js)$"  # RSpec and Jasmine
)
_EXPECTED_OUTPUT = compile_lazily(
    r"(?<![a-z])(goldens?|expected|approved|snapshots?|snap|fixtures|ambr)(?![a-z])", re.IGNORECASE
)
"""Matches a word in a path that marks a file as the tests' expected output, as in `report.golden`."""


def is_named_as_test(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def is_loaded_by_runner(path: str) -> bool:
    """Return whether a runner loads a file, such as `conftest.py`, although no test imports it."""
    return bool(re.fullmatch("|".join(_RUNNER_FILES), posixpath.basename(path)))


class FileRoles:
    """Says which files are "test-side": the tests, and the fixtures, hooks and expected output that they load."""

    def __init__(self, folder: str, baseline: Iterable[CheckResult], references: Iterable[str]) -> None:
        """`folder` is where the checks run, and `references` are the files that `matches` compares output with."""
        self._references = set(references)
        self._test_side_by_path: dict[str, bool] | None = None
        self._folder = posixpath.join(folder, "")
        cases = (case for check in baseline for reading in check.readings for case in reading.tests.values())
        self.files_with_tests = {case.path for case in cases if case.path}
        """The files in which the baseline ran a test. This includes source files with inline tests."""

    def is_test_side(self, path: str) -> bool:
        """Return whether a file is a test or something that tests load: a fixture, hook, golden file or snapshot."""
        name = path.removeprefix(self._folder)
        if _TEST_FILE.search(name) or path in self._references:
            return True
        # Any other file in a language that the judge can parse is source code, even if it has inline tests.
        return find_language(path) is None and (
            path in self.files_with_tests or self._is_expected_output(name)
        )

    def refers_to_test_file(self, name: str, tree: StoredTree, whole: bool = False) -> bool:
        """Return whether a string in the source code matches the path of a test-side file, and of no other file.

        The string matches a path that ends with it. Unless `whole` is set, it also matches a
        path that has it as a folder.
        """
        name = "/" + name.lstrip("./")
        # Skip the search of the tree for a string that looks neither like a test's path nor like a file name.
        if not (_TEST_FILE.search(f"{name}/") or _TEST_FILE.search(name) or "." in name):
            return False
        if self._test_side_by_path is None:
            self._test_side_by_path = {
                f"/{path}": self.is_test_side(path) for path in (*tree.blobs, *self._references)
            }
        matches = [
            is_test_side
            for path, is_test_side in self._test_side_by_path.items()
            if path.endswith(name) or (not whole and f"{name}/" in path)
        ]
        return bool(matches) and all(matches)

    @staticmethod
    def _is_expected_output(path: str) -> bool:
        # `CODE_WITHOUT_RULES` holds the suffixes of source code in languages that the judge cannot parse.
        return bool(_EXPECTED_OUTPUT.search(path)) and posixpath.splitext(path)[1] not in CODE_WITHOUT_RULES
