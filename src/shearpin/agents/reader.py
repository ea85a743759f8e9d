"""What the readers of all presets share: a transcript of an agent that prints one JSON event a line.

A reader believes events, never prose: a tool that prints "401" has not logged anyone out.
"""

from abc import ABC, abstractmethod

from shearpin.agents.fields import Fields
from shearpin.agents.output import MAX_ACTIVITY, Events, Tail, last_words
from shearpin.agents.protocol import Quota, Setback, Turn
from shearpin.core.text import one_line
from shearpin.core.usage import Usage

MAX_CAUSE = 400


class Reader(ABC):
    program: str
    login: str
    """How to log in, as an instruction."""

    def __init__(self, turn: Turn) -> None:
        self.activity = ""
        self.fatal: str | None = None
        self.setback: Setback | None = None
        self.quota: Quota | None = None
        self.warning: str | None = None
        self._turn = turn
        self._events = Events()
        self._stdout, self._stderr = Tail(), Tail()
        self._said = ""
        self._readable = False
        self._answered = False
        self._failure_explained = False

    @abstractmethod
    def _read(self, event: Fields) -> None: ...

    @abstractmethod
    def usage(self) -> Usage: ...

    @property
    def last_words(self) -> str:
        return self._said or self._raw_output()

    def feed(self, data: bytes, *, stderr: bool) -> None:
        if stderr:
            self._stderr.add(data)
            return
        self._stdout.add(data)
        for event in self._events.add(data):
            self._readable = True
            self._read(event)

    def finish(self, status: int | None) -> None:
        # The last event may lack its newline.
        self.feed(b"\n", stderr=False)
        if status and not self._answered and not self._failure_explained:
            self._cannot_start(self._raw_output() or f"it exited with status {status} and gave no reason")

    def _raw_output(self) -> str:
        return self._stderr.text() or ("" if self._readable else self._stdout.text())

    def _say(self, text: str) -> None:
        self._said = last_words(text) or self._said

    def _do(self, action: str, subject: str = "") -> None:
        for folder in (self._turn.workspace, self._turn.exchange):
            subject = subject.replace(f"{folder}/", "")
        self.activity = one_line(f"{action} {subject}", MAX_ACTIVITY)

    def _fail(self, cause: str, *, temporary: bool) -> None:
        """The turn failed. If the model never answered and waiting will not help, so would the next one."""
        self._failure_explained = True
        if self.fatal:
            return
        self._say(cause)
        if not temporary and not self._answered:
            self._cannot_start(cause)

    def _cannot_start(self, cause: str) -> None:
        self.fatal = self.fatal or (
            f"{self.program} cannot start: {one_line(cause, MAX_CAUSE).rstrip('.')}. "
            f"Check the agent's model and args, and that `{self.program}` works by itself"
        )

    def _cannot_log_in(self) -> None:
        # The server's own words are left out, since they may quote the key.
        self.fatal = self._said = f"{self.program} is not logged in, or its key was refused. {self.login}"
