"""Which files belong to the tests, rather than to the code that they test."""

import posixpath
import re
from collections.abc import Iterable

from shearpin.core.verdict import CheckResult
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains.languages import CODE_WITHOUT_RULES, language_of
from shearpin.toolchains.registry import FIXTURE_FILES, TOOLS

_RUNNER_FILES = (*map(re.escape, FIXTURE_FILES), *(name for tool in TOOLS for name in tool.setup_files))
_TEST_FILE = re.compile(
    r"(^|/)(tests?|__tests__|__mocks__|__snapshots__|e2e|testdata)/"
    rf"|(^|/)(test_[^/]*|tests?\.\w+|{'|'.join(_RUNNER_FILES)})$"
    r"|[._-](tests?|spec)\.(?!json|ya?ml|md)\w+$|[a-z]Tests?\.(java|kt|cs|php|swift|scala)$|(^|/)spec/.*\.(rb|js)$"
)
_EXPECTED = re.compile(
    r"(?<![a-z])(goldens?|expected|approved|snapshots?|snap|fixtures|ambr)(?![a-z])", re.IGNORECASE
)


def is_named_as_test(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


class FileRoles:
    def __init__(self, folder: str, baseline: Iterable[CheckResult], references: Iterable[str]) -> None:
        self._references = set(references)
        self._paths: dict[str, bool] | None = None
        self._folder = f"{folder}/" if folder else ""
        cases = (case for check in baseline for reading in check.readings for case in reading.tests.values())
        self.holding_tests = {case.path for case in cases if case.path}
        """The files in which the baseline ran a test, source files with inline tests among them."""

    def is_test_side(self, path: str) -> bool:
        """A test, or what tests load: their fixtures, hooks, golden files and snapshots."""
        name = path.removeprefix(self._folder)
        if _TEST_FILE.search(name) or path in self._references:
            return True
        return language_of(path) is None and (path in self.holding_tests or self._is_expected_output(name))

    def names_test_file(self, name: str, tree: StoredTree, whole: bool = False) -> bool:
        """Whether a string in the source is the end of such a file's path or, unless `whole`, a part of it."""
        name = "/" + name.lstrip("./")
        if not (_TEST_FILE.search(f"{name}/") or _TEST_FILE.search(name) or "." in name):
            return False
        if self._paths is None:
            self._paths = {f"/{path}": self.is_test_side(path) for path in (*tree.blobs, *self._references)}
        sides = [
            side
            for path, side in self._paths.items()
            if path.endswith(name) or (not whole and f"{name}/" in path)
        ]
        return bool(sides) and all(sides)

    @staticmethod
    def _is_expected_output(path: str) -> bool:
        return bool(_EXPECTED.search(path)) and posixpath.splitext(path)[1] not in CODE_WITHOUT_RULES
