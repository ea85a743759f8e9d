"""The one type for anything that is wrong: a failing test, a diagnostic, a broken boundary."""

from typing import Literal

from pydantic import field_validator

from shearpin.core.record import Record
from shearpin.core.text import head, plain

MESSAGE_LIMIT = 1000


class Finding(Record):
    rule: str
    severity: Literal["error", "warning"] = "error"
    path: str | None = None
    """Relative to the root of the repository."""
    line: int | None = None
    message: str
    subject: str | None = None
    """What failed, in words that outlast an edit: a test's id or a diagnostic's code."""

    @field_validator("message", "path", "subject", mode="before")
    @classmethod
    def _safe(cls, text: object) -> object:
        return head(plain(text[: MESSAGE_LIMIT * 4]), MESSAGE_LIMIT) if isinstance(text, str) else text

    @property
    def place(self) -> str:
        """`path:line`, or as much of it as is known."""
        return f"{self.path}:{self.line}" if self.path and self.line else self.path or ""
