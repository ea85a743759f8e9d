"""This module defines `Finding`, the one type for any problem: a failing test, a diagnostic or a broken boundary."""

from typing import Literal

from pydantic import field_validator

from shearpin.core.record import Record
from shearpin.core.text import head, strip_controls

MESSAGE_LIMIT = 1000


class Finding(Record):
    rule: str
    severity: Literal["error", "warning"] = "error"
    path: str | None = None
    """The file's path, relative to the root of the repository."""
    line: int | None = None
    message: str
    subject: str | None = None
    """A name for what failed that stays the same after an edit, such as a test's id or a diagnostic's code."""

    @field_validator("message", "path", "subject", mode="before")
    @classmethod
    def _sanitise(cls, text: object) -> object:
        if not isinstance(text, str):
            return text
        # Truncate roughly first, so that a huge text is not scanned for control codes to its end.
        return head(strip_controls(text[: MESSAGE_LIMIT * 4]), MESSAGE_LIMIT)

    @property
    def place(self) -> str:
        """The location as `path:line`, or as much of that as is known."""
        if self.path and self.line:
            return f"{self.path}:{self.line}"
        return self.path or ""


class AuditWarning(Finding):
    """A warning of the audit, as a run stores it."""

    fix: str = ""
    source: str = ""
    """The text of the line that the warning points at.

    It is stored here because the spec's file may be in no snapshot, and may change later.
    """
