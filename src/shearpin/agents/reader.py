"""This is the base class of the readers of known agents' output, which has one JSON event a line.

A subclass implements `_handle_event` and `usage`, and calls the `_note_...` methods to say what happened.
This class then decides whether a failure is fatal, or a setback that the loop can wait out.

A reader believes events, never prose. A tool that prints "401" has not logged anyone out.
"""

import time
from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

from shearpin.agents.output import MAX_ACTIVITY, EventSplitter, OutputTail, trim_last_words
from shearpin.agents.protocol import Quota, Setback, Turn
from shearpin.agents.runaway import ModelTextMonitor
from shearpin.core.lenient_json import JsonObject
from shearpin.core.text import one_line
from shearpin.core.usage import Usage

_MAX_CAUSE_CHARACTERS = 400
RETRY_PATIENCE = 300.0
"""Seconds for which an agent may retry with no answer. Ending its turn sooner would waste its context."""
LONG_WAIT = 120.0
"""A planned retry more than this many seconds away means a usage limit. The turn ends, and the loop waits instead."""
BAD_REQUESTS = (400, 413, 422)
"""The HTTP statuses that blame the request itself."""


class _Retrying(NamedTuple):
    since: float
    """The time of the first retry."""
    cause: str
    """The cause of the latest retry."""


Failure = Literal["quota", "overload", "bad request", "unknown"]


class PresetTranscript(ABC):
    program: str
    login_advice: str
    """An instruction that tells the user how to log in."""

    def __init__(self, turn: Turn) -> None:
        self.activity = ""
        self.fatal: str | None = None
        self.quota: Quota | None = None
        self.warning: str | None = None
        self._turn = turn
        self._events = EventSplitter()
        self._stdout, self._stderr = OutputTail(), OutputTail()
        self._last_words = ""
        self._text_monitor = ModelTextMonitor()
        self._has_seen_event = False
        self._answered = False
        self._failure_explained = False
        self._setback: Setback | None = None
        self._denial: Setback | None = None
        self._retrying: _Retrying | None = None

    @abstractmethod
    def _handle_event(self, event: JsonObject) -> None: ...

    @abstractmethod
    def usage(self) -> Usage: ...

    @property
    def last_words(self) -> str:
        return self._last_words or self._get_raw_output()

    @property
    def runaway(self) -> str | None:
        return self._text_monitor.runaway

    @property
    def setback(self) -> Setback | None:
        if self.fatal:
            return None
        if not self._setback and self._retrying and time.monotonic() - self._retrying.since > RETRY_PATIENCE:
            self._note_failure(self._retrying.cause, "overload")
        return self._setback or self._denial

    def feed(self, data: bytes, *, stderr: bool) -> None:
        if stderr:
            self._stderr.add(data)
            return
        self._stdout.add(data)
        for event in self._events.add(data):
            self._has_seen_event = True
            self._handle_event(event)

    def finish(self, status: int | None) -> None:
        # The last event may lack its newline.
        self.feed(b"\n", stderr=False)
        has_usage = self.usage().tokens is not None
        self._handle_exit(status)
        if self._retrying and status != 0 and not self._failure_explained:
            self._note_failure(self._retrying.cause, "overload")
        self._retrying = None
        if self.fatal or self._failure_explained:
            return
        if status and not self._answered:
            self._note_failed_start(
                self._get_raw_output() or f"it exited with status {status} and gave no reason"
            )
        elif not has_usage and (status == 0 or self._has_only_unreadable_output()):
            self.warning = self.warning or (
                f"{self.program}'s usage could not be read, so this turn counts toward no token or cost "
                "limit. docs/agents.md names the version that is known to work"
            )

    def _handle_exit(self, status: int | None) -> None:  # noqa: B027
        """Handle the end of the process. Override this if an agent's failures can be told apart only then."""

    def _has_only_unreadable_output(self) -> bool:
        return bool(self._stdout.get_clean_text()) and not self._has_seen_event

    def _get_raw_output(self) -> str:
        """Return the end of standard error or, if the agent printed no events, of standard output."""
        if self._has_seen_event:
            return self._stderr.get_clean_text()
        return self._stderr.get_clean_text() or self._stdout.get_clean_text()

    def _set_last_words(self, text: str) -> None:
        self._last_words = trim_last_words(text) or self._last_words

    def _handle_whole_message(self, message: str) -> None:
        """Take a complete message, from an agent that does not stream its text."""
        self._set_last_words(message)
        self._text_monitor.begin()
        self._text_monitor.add(message)

    def _set_activity(self, action: str, subject: str = "") -> None:
        self.activity = one_line(f"{action} {self._turn.shortened(subject)}", MAX_ACTIVITY)

    def _note_answer(self) -> None:
        """Record that the model answered."""
        self._answered = True
        self._retrying = None

    def _note_retry(self, cause: str, at: float | None = None) -> None:
        """Record that a request failed and the agent will send it again. `at` is when, if the agent says."""
        self._set_activity("Retrying:", cause)
        since = self._retrying.since if self._retrying else time.monotonic()
        self._retrying = _Retrying(since, cause)
        if at and at - time.time() > LONG_WAIT:
            self._note_failure(cause, "quota", at)

    def _classify_status(self, status: int | None) -> Failure:
        """Return the kind of failure that an HTTP status shows. No status means that the network failed."""
        # 402 is "payment required". 408, 409, 429 and 499 are a timeout, a conflict, a rate limit and a cancellation.
        if status == 402:
            return "quota"
        if status in BAD_REQUESTS:
            return "bad request"
        if not status or status in (408, 409, 429, 499) or status >= 500:
            return "overload"
        # If the model has answered in this turn, treat any other status, such as 403 or 404,
        # as a failing gateway.
        if self._answered:
            return "overload"
        return "unknown"

    def _note_failure(self, cause: str, kind: Failure, resets_at: float | None = None) -> None:
        """Record that the turn failed.

        If the model never answered and waiting will not help, the next turn would fail too. The failure is
        then reported as an agent that cannot start.
        """
        self._failure_explained = True
        self._retrying = None
        if self.fatal:
            return
        self._set_last_words(cause)
        if kind in ("quota", "overload"):
            self._setback = Setback(kind, one_line(cause, _MAX_CAUSE_CHARACTERS), resets_at)
        elif not self._answered:
            self._note_failed_start(cause, may_be_outage=kind == "unknown")

    def _note_denial(self, tool: str, subject: str) -> None:
        action = one_line(f"{tool} {self._turn.shortened(subject)}")
        message = f"{self.program} was refused permission for `{action}`. Allow it in its settings or `args`"
        self._denial = Setback("denied", message)

    def _note_failed_start(self, cause: str, *, may_be_outage: bool = True) -> None:
        problem = f"{self.program} cannot start: {one_line(cause, _MAX_CAUSE_CHARACTERS).rstrip('.')}"
        if may_be_outage and self._turn.answered_before:
            self._note_failure(problem, "overload")
        elif not self.fatal:
            self.fatal = (
                f"{problem}. Check the agent's model and args, and that `{self.program}` works by itself"
            )

    def _note_failed_login(self) -> None:
        # The server's own words are left out, since they may quote the key.
        self.fatal = self._last_words = (
            f"{self.program} is not logged in, or its key was refused. {self.login_advice}"
        )
        self.activity = ""
