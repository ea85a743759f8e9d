"""What the readers of all presets share: a transcript of an agent that prints one JSON event a line.

A reader believes events, never prose: a tool that prints "401" has not logged anyone out.
"""

import time
from abc import ABC, abstractmethod
from typing import Literal

from shearpin.agents.output import MAX_ACTIVITY, EventSplitter, OutputTail, last_words
from shearpin.agents.protocol import Quota, Setback, Turn
from shearpin.agents.runaway import ModelTextMonitor
from shearpin.core.lenient_json import JsonObject
from shearpin.core.text import one_line
from shearpin.core.usage import Usage

MAX_CAUSE = 400
RETRY_PATIENCE = 300.0
"""Seconds for which an agent may retry with no answer. Ending its turn sooner would waste its context."""
LONG_WAIT = 120.0
"""Seconds. An agent that means to sleep for longer has met a usage limit, and the loop waits in its place."""
BAD_REQUESTS = (400, 413, 422)
"""The HTTP statuses that blame the request itself."""

Failure = Literal["quota", "overload", "bad request", "unknown"]


class PresetTranscript(ABC):
    program: str
    login: str
    """How to log in, as an instruction."""

    def __init__(self, turn: Turn) -> None:
        self.activity = ""
        self.fatal: str | None = None
        self.quota: Quota | None = None
        self.warning: str | None = None
        self._turn = turn
        self._events = EventSplitter()
        self._stdout, self._stderr = OutputTail(), OutputTail()
        self._said = ""
        self._prose = ModelTextMonitor()
        self._readable = False
        self._answered = False
        self._failure_explained = False
        self._setback: Setback | None = None
        self._denial: Setback | None = None
        self._retrying: tuple[float, str] | None = None

    @abstractmethod
    def _read(self, event: JsonObject) -> None: ...

    @abstractmethod
    def usage(self) -> Usage: ...

    @property
    def last_words(self) -> str:
        return self._said or self._raw_output()

    @property
    def runaway(self) -> str | None:
        return self._prose.runaway

    @property
    def setback(self) -> Setback | None:
        if self.fatal:
            return None
        if not self._setback and self._retrying and time.monotonic() - self._retrying[0] > RETRY_PATIENCE:
            self._fail(self._retrying[1], "overload")
        return self._setback or self._denial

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
        counted = self.usage().tokens is not None
        self._exited(status)
        if self._retrying and status != 0 and not self._failure_explained:
            self._fail(self._retrying[1], "overload")
        self._retrying = None
        if self.fatal or self._failure_explained:
            return
        if status and not self._answered:
            self._cannot_start(self._raw_output() or f"it exited with status {status} and gave no reason")
        elif not counted and (status == 0 or (self._stdout.text() and not self._readable)):
            self.warning = self.warning or (
                f"{self.program}'s usage could not be read, so this turn counts toward no token or cost "
                "limit. docs/agents.md names the version that is known to work"
            )

    def _exited(self, status: int | None) -> None:  # noqa: B027
        """For an agent whose failures can be told apart only once it is gone."""

    def _raw_output(self) -> str:
        return self._stderr.text() or ("" if self._readable else self._stdout.text())

    def _say(self, text: str) -> None:
        self._said = last_words(text) or self._said

    def _say_whole(self, message: str) -> None:
        """For an agent that tells a message only once it has ended."""
        self._say(message)
        self._prose.begin()
        self._prose.add(message)

    def _do(self, action: str, subject: str = "") -> None:
        self.activity = one_line(f"{action} {self._turn.shortened(subject)}", MAX_ACTIVITY)

    def _heard(self) -> None:
        """The model answered."""
        self._answered = True
        self._retrying = None

    def _retry(self, cause: str, at: float | None = None) -> None:
        """A request failed, and the agent will send it again, `at` a time if it says so."""
        self._do("Retrying:", cause)
        self._retrying = (self._retrying[0] if self._retrying else time.monotonic(), cause)
        if at and at - time.time() > LONG_WAIT:
            self._fail(cause, "quota", at)

    def _failure(self, status: int | None) -> Failure:
        """What an HTTP status says. No status is no network."""
        if status == 402:
            return "quota"
        if status in BAD_REQUESTS:
            return "bad request"
        if not status or status in (408, 409, 429, 499) or status >= 500:
            return "overload"
        # An address that has just worked, and is now refused or not found, is behind a failing gateway.
        return "overload" if self._answered else "unknown"

    def _fail(self, cause: str, kind: Failure, resets_at: float | None = None) -> None:
        """The turn failed. If the model never answered and waiting will not help, so would the next one."""
        self._failure_explained = True
        self._retrying = None
        if self.fatal:
            return
        self._say(cause)
        if kind in ("quota", "overload"):
            self._setback = Setback(kind, one_line(cause, MAX_CAUSE), resets_at)
        elif not self._answered:
            self._cannot_start(cause, may_be_outage=kind == "unknown")

    def _deny(self, tool: str, subject: str) -> None:
        asked = one_line(f"{tool} {self._turn.shortened(subject)}")
        message = f"{self.program} was refused permission for `{asked}`. Allow it in its settings or `args`"
        self._denial = Setback("denied", message)

    def _cannot_start(self, cause: str, *, may_be_outage: bool = True) -> None:
        problem = f"{self.program} cannot start: {one_line(cause, MAX_CAUSE).rstrip('.')}"
        if may_be_outage and self._turn.answered_before:
            self._fail(problem, "overload")
        elif not self.fatal:
            self.fatal = (
                f"{problem}. Check the agent's model and args, and that `{self.program}` works by itself"
            )

    def _cannot_log_in(self) -> None:
        # The server's own words are left out, since they may quote the key.
        self.fatal = self._said = f"{self.program} is not logged in, or its key was refused. {self.login}"
        self.activity = ""
