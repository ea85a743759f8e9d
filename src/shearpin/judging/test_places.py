"""This module finds where a project keeps its tests, so that an agent can be told to put new ones there."""

import posixpath
from collections import Counter
from collections.abc import Iterable

from shearpin.core.regex import compile_lazily
from shearpin.judging.file_roles import is_loaded_by_runner, is_named_as_test
from shearpin.toolchains.languages import find_language

_FOLDER_OF_TESTS = compile_lazily(r"(.*?/)??(tests?|__tests__|spec|e2e)/")
"""Matches a path up to its first folder of tests, such as `packages/core/test/`."""
_TEST_SUFFIX = compile_lazily(r"([._-](tests?|spec)|(?<=[a-z])Tests?)\.\w+$")
"""Matches the end of a test's file name, such as `.test.ts` or `_test.go`."""
_FOLDER_WITHOUT_OWN_TESTS = compile_lazily(
    r"(^|/)(node_modules|vendor|third_party|testdata|fixtures|__mocks__|__snapshots__|\.[^/]+)/"
)


def find_test_places(paths: Iterable[str], folder: str) -> list[str]:
    """Return a pattern for each place that has tests, the fullest first, such as `pkg/tests/` or `src/**/*.test.ts`.

    `paths` start at the repository's root. The patterns start at `folder`, where the checks run.
    """
    prefix = posixpath.join(folder, "")
    places: Counter[str] = Counter()
    for path in paths:
        name = path.removeprefix(prefix)
        is_test = path.startswith(prefix) and is_named_as_test(name) and not is_loaded_by_runner(name)
        if is_test and find_language(name) and not _FOLDER_WITHOUT_OWN_TESTS.search(name):
            places[_make_pattern(name)] += 1
    return [place for place, _ in places.most_common()]


def _make_pattern(path: str) -> str:
    if folder := _FOLDER_OF_TESTS.match(path):
        return folder[0]
    # The test lies beside the code, so the pattern must match the names of tests only.
    parent, name = posixpath.split(path)
    if suffix := _TEST_SUFFIX.search(name):
        name = f"*{suffix[0]}"
    elif name.startswith("test_"):
        name = f"test_*{posixpath.splitext(name)[1]}"
    top_folders = parent.split("/")[:2]
    return posixpath.join(*top_folders, "**", name)
