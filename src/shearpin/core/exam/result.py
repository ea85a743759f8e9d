"""This module defines `ExamResult`, the part of a verdict that comes from the exam.

The exam's tests are hidden from the builder, the agent that works on the goal. The builder is shown verdicts, so a
result describes at most one of the exam's tests.
"""

from shearpin.core.findings import Finding
from shearpin.core.record import Record

WHOLE_EXAM = "the exam"
"""The id that is shown in place of a test's, when the exam fails in a way that no single test explains."""


class ShownTest(Record):
    """The failing test of the exam that the builder is shown."""

    id: str
    """`PATH::NAME`, or only the path if the whole file is one test."""
    path: str | None = None
    message: str
    """How the test fails."""
    source: str = ""
    """The test's code."""
    basis: str = ""
    """The sentence of the goal, or of a document, that the test rests on."""
    does_not_load: bool = False
    """True if the test's whole file fails to load or to compile."""

    @property
    def finding(self) -> Finding:
        return Finding(
            rule="exam-failed", path=self.path, subject=self.id, message=f"{self.id} fails: {self.message}"
        )

    @property
    def id_to_drop(self) -> str:
        """The id that `shearpin consent` drops from the exam.

        If the test's file does not load, no test in it can pass, so this is the file's path and drops
        them all.
        """
        if self.does_not_load and self.path:
            return self.path
        return self.id


class ExamResult(Record):
    passing: int = 0
    failing: int = 0
    shown: ShownTest | None = None
    """One of the failing tests. It is None only if no test fails."""
    left_out: tuple[str, ...] = ()
    """The ids of the tests that were left out because a mistake in the test itself keeps it from loading."""

    @property
    def is_broken(self) -> bool:
        """True if the exam does not build or does not finish, so that its failing tests cannot be counted."""
        return self.shown is not None and (self.shown.does_not_load or self.shown.id == WHOLE_EXAM)
