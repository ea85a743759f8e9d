"""This module records a run's events. Each goes first to the journal, then into the state, then to the observers."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import TracebackType

from shearpin.core.errors import ShearpinError
from shearpin.core.events import Activity, Event, Noticed, Resumed, Reviewed, Started
from shearpin.core.fold import fold, replay
from shearpin.core.state import RunState
from shearpin.loop.activity_file import ActivityFile
from shearpin.loop.review.notifications import list_secret_urls
from shearpin.loop.run_folder import RunFolder
from shearpin.system import status_cache
from shearpin.system.journal import Journal
from shearpin.system.redactor import Redactor

Observer = Callable[[Event | Activity, RunState], None]
"""An observer can neither influence nor end a run. Whatever it returns or raises is ignored."""

_LOCK_WAIT_SECONDS = 20.0


class RunRecorder:
    """The only writer of a run's journal. The recorder holds the run's lock while it is open.

    The journal's copy of the spec has its secrets redacted. Only `state.spec` is the spec as the user wrote it.
    """

    def __init__(
        self, folder: RunFolder, observers: Sequence[Observer] = (), start: Started | None = None
    ) -> None:
        """Open the journal of an existing run or, given `start`, begin a new one."""
        self.folder, self._observers = folder, (*observers, ActivityFile(folder).observe)
        lock_wait = 0.0
        if start is None and folder.load_status()[1].outcome != "running":
            # Wait for the lock, because a run that was just stopped, or has just ended, is about to release it.
            lock_wait = _LOCK_WAIT_SECONDS
        self._journal = Journal(folder.journal, wait=lock_wait)
        try:
            if start:
                self.redactor = _make_redactor(start)
                spec = self.redactor.redact_record(start.spec)
                command = tuple(map(self.redactor.redact, start.command))
                warnings = tuple(map(self.redactor.redact_record, start.audit_warnings))
                redacted = {"spec": spec, "command": command, "audit_warnings": warnings}
                stored = start.model_copy(update={"at": time.time(), **redacted})
                self._journal.append(stored)
                self.state = replace(replay([stored]), spec=start.spec)
            else:
                state = folder.load_state()
                self.redactor = _make_redactor(state.start)
                self.state = replace(state, spec=self.redactor.restore(state.spec))
        except BaseException:
            self._journal.close()
            raise
        # Measure with the monotonic clock, which stops while the machine sleeps, so that sleep costs no budget.
        self._clock_origin = time.monotonic() - self.state.elapsed
        if start:
            self._notify_observers(self.state.start)

    def __enter__(self) -> "RunRecorder":
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self._journal.close()
        if self.state.end:
            # Cache the run's row for `status`. Ignore a failure, because `clean` may have just removed the folder.
            with suppress(OSError, ShearpinError):
                self.folder.make_status_row()
        status_cache.announce_change(self.folder.id)

    @property
    def redacted_state(self) -> RunState:
        """The state, with no secret in its spec."""
        # `start.spec` is the redacted spec of the run's start. A resume may have changed these two settings.
        current = {"budget": self.state.spec.budget, "network": self.state.spec.network}
        spec = self.state.start.spec.model_copy(update=current)
        return replace(self.state, spec=spec)

    def record(self, event: Event) -> None:
        """Add the time to an event, write it to the journal, update the state, and tell the observers."""
        if isinstance(event, Reviewed) or (self.state.end and not isinstance(event, Resumed)):
            # The run is not working, so this time does not count against `max_time`.
            elapsed = self.state.elapsed
        else:
            elapsed = round(time.monotonic() - self._clock_origin, 3)
        event = event.model_copy(update={"at": time.time(), "elapsed": elapsed})
        self._journal.append(event)
        self.state = fold(self.state, event)
        self._notify_observers(event)

    def notice(self, message: str) -> None:
        """Record a message for the user, unless this run has already recorded the same one."""
        message = self.redactor.redact(message)
        if message not in self.state.notices:
            self.record(Noticed(message=message))

    def show_activity(self, activity: str, attempt: int | None = None) -> None:
        """Tell the observers what the run, or one attempt, is doing now. This is not written to the journal."""
        self._notify_observers(Activity(text=self.redactor.redact(activity), attempt=attempt))

    def _notify_observers(self, event: Event | Activity) -> None:
        for observer in self._observers:
            with suppress(Exception):
                observer(event, self.redacted_state)


def _make_redactor(start: Started) -> Redactor:
    return Redactor(os.environ, Path(start.repo, start.folder), list_secret_urls(start.spec))
