"""This module defines `Exam`, the files of hidden tests that a second agent (the examiner) writes, and finds
their tests.
"""

import posixpath
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from shearpin.core.errors import MachineError
from shearpin.core.record import Record, omitted_by_default
from shearpin.core.regex import compile_lazily
from shearpin.judging.acceptance.written_tests import WrittenTest, find_tests
from shearpin.system.files import write_durably
from shearpin.toolchains import languages
from shearpin.toolchains.source import Source

# This pattern matches the word "test" or "spec" at either end of a name, as in `test_cart` and `CartTests`.
_TEST_AFFIX = compile_lazily(r"^tests?[_.-]|[_.-](tests?|spec)$|(?<=[a-z])Tests?$")


@dataclass(frozen=True)
class ExamTest:
    id: str
    """`PATH::NAME`, with a number such as ` #2` if the file has several tests of that name."""
    path: str
    written: WrittenTest


class ExamFile(Record):
    path: str
    text: str
    original: str | None = None
    """The baseline's text, if the examiner added to a file that was there already."""
    test_ids: tuple[str, ...] | None = None
    """The tests' ids, if some tests were removed from the file. Fresh ids might get another ` #2` suffix."""
    is_executable: bool = False
    is_registration: bool = False
    """True for a build file in which the examiner has only listed the new files."""

    @cached_property
    def source(self) -> Source | None:
        return languages.parse(self.path, self.text)

    @cached_property
    def tests(self) -> list[ExamTest]:
        """The tests that the examiner added. There are none in a helper, or in a language that Shearpin cannot parse."""
        if self.source is None or self.is_registration:
            return []
        original = languages.parse(self.path, self.original or "")
        old_names = {test.name for test in find_tests(original)} if original else set()
        tests = [test for test in find_tests(self.source) if test.name not in old_names]
        ids = self.test_ids or _make_ids(self.path, tests)
        return [ExamTest(test_id, self.path, test) for test_id, test in zip(ids, tests, strict=False)]


class Exam(Record):
    files: tuple[ExamFile, ...] = ()
    """The files as the examiner wrote them. A dropped test is taken out each time that a file is used."""
    unusable: dict[str, str] = {}
    """The reason for each test or file that the judge has dropped, by its id. A file's id is its path."""
    known_to_run: tuple[str, ...] = ()
    """The ids of the tests that ran at the baseline. A snapshot fails the exam if one stops running."""

    interface: str = omitted_by_default("")
    """For a feature: the examiner's description of the names and the forms that its tests use."""

    def save(self, path: Path) -> None:
        write_durably(path, self.model_dump_json().encode())

    @classmethod
    def load(cls, path: Path) -> "Exam":
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValueError):
            raise MachineError(f"the exam in {path} is missing or damaged; start a new run") from None


def _make_ids(path: str, tests: list[WrittenTest]) -> list[str]:
    ids = []
    counts: Counter[str] = Counter()
    for test in tests:
        counts[test.name] += 1
        if test.name == "main":
            # A program with a `main`, as in C, is one test, which a runner knows by its file.
            ids.append(path)
        elif counts[test.name] == 1:
            ids.append(f"{path}::{test.name}")
        else:
            ids.append(f"{path}::{test.name} #{counts[test.name]}")
    return ids


def get_stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def build_name_pattern(path: str) -> re.Pattern[str]:
    """Return a pattern for the word by which a build file or a runner names a file, such as `cart` for `test_cart.c`."""
    word = _TEST_AFFIX.sub("", get_stem(path)) or get_stem(path)
    return re.compile(rf"(?<![A-Za-z0-9]){re.escape(word)}(?:_?(?i:tests?|spec))?(?!\w)")
