"""This module defines what a finder of wrong fixes reads, and what it yields.

A wrong fix satisfies a failing test without doing what the test stands for. Each finder looks for one
kind of them. A trial runs a check on an edited copy of the files, and its overlay maps each edited path to a new text.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from shearpin.judging.wrong_fixes.documents import Documents
from shearpin.judging.wrong_fixes.fixed_tests import FixedTest
from shearpin.system.git.stored_tree import ProjectFiles
from shearpin.toolchains import languages
from shearpin.toolchains.source import Source


@dataclass(frozen=True)
class Change:
    """The difference between the baseline's files (`old`) and those of the snapshot that is being judged (`new`)."""

    old: ProjectFiles
    new: ProjectFiles
    paths: list[str]
    """The changed files, without tests, their data, the checks' settings and whatever is unlocked."""
    documents: Documents
    list_fixed_tests: Callable[[], list[FixedTest]]
    """Returns the tests that failed at the baseline and pass now. They are read only when a finder needs them."""
    search_code: Callable[[str], Iterable[Source]]
    """Returns the snapshot's source files that contain some text, changed or not, without the tests."""

    @cached_property
    def before(self) -> dict[str, Source]:
        """The baseline's version of each source file among `paths`, parsed."""
        return _parse_files(self.old, self.paths)

    @cached_property
    def after(self) -> dict[str, Source]:
        """The snapshot's version of each source file among `paths`, parsed."""
        return _parse_files(self.new, self.paths)

    @cached_property
    def fixed_tests(self) -> list[FixedTest]:
        return self.list_fixed_tests()

    def count_uses(self, name: str) -> int:
        """Return how often a name occurs in all of the new code, counting its declaration."""
        return sum(source.name_counts[name] for source in self.search_code(name))


@dataclass(frozen=True)
class Doubt:
    """A line that may be a wrong fix. It is only a warning, unless it has an overlay and a trial of that
    confirms it.
    """

    rule: str
    path: str
    line: int | None
    message: str
    undo: Mapping[str, str] = field(default_factory=dict)
    """An overlay of the snapshot that disables the line. The doubt is confirmed if a fixed test then fails again."""
    is_asked_for: Callable[[FixedTest], bool] = lambda _: False
    """Says whether a test asks for what the line does. The doubt is cleared if such a test fails in the trial."""
    baseline_undo: Mapping[str, str] = field(default_factory=dict)
    """An overlay of the baseline that disables the code which the change removed.

    The doubt is confirmed if no test notices.
    """
    smaller_fix: Mapping[str, str] = field(default_factory=dict)
    """An overlay of the snapshot that keeps most of the removed code. If it is given, the tests must pass with it too."""
    advice: str = ""
    """What to do instead, for the message of a refusal."""


def _parse_files(files: ProjectFiles, paths: list[str]) -> dict[str, Source]:
    code = (path for path in paths if languages.find_language(path) and path in files)
    return {path: source for path in code if (source := languages.parse(path, files.text(path)))}
