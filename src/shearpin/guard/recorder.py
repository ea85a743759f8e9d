"""This module records and displays the guard's events, without ever making the watchdog wait."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from shearpin.guard.events import GuardEvent
from shearpin.guard.folder import GuardFolder
from shearpin.guard.summary import GuardSummary, Outcome
from shearpin.system.process.live_runs import was_stopped

Observer = Callable[[GuardEvent, GuardSummary], None]
_SECONDS_BETWEEN_SAVES = 0.2
_MAX_UNSHOWN = 1000


class GuardRecorder:
    """Writes events to the log, keeps the summary up to date, and shows both on a separate thread.

    If the disk is full or the terminal is stuck, events are dropped. Waiting instead could keep the
    watchdog from killing a runaway bot.
    """

    def __init__(
        self, folder: GuardFolder, guard: GuardSummary, redact: Callable[[str], str], show: Observer
    ) -> None:
        self._folder, self._redact, self.guard = folder, redact, guard
        self._saved_summary, self._saved_at = guard, time.monotonic()
        self._lock = threading.Lock()
        self._unshown: queue.Queue[tuple[GuardEvent, GuardSummary] | None] = queue.Queue(_MAX_UNSHOWN)
        self._display_thread = threading.Thread(target=self._show_events, args=[show], daemon=True)
        folder.save(guard)
        self._display_thread.start()

    def record(self, event: GuardEvent) -> None:
        with self._lock:
            event = event._replace(at=event.at or time.time()).with_redaction(self._redact)
            self.guard = self.guard.with_event(event)
            with suppress(OSError):
                self._folder.append(event)
            with suppress(queue.Full):
                self._unshown.put_nowait((event, self.guard))

    def save(self) -> None:
        """Save the summary if it has changed and was not saved a moment ago. Call this often, from one thread."""
        guard = self.guard
        if guard is not self._saved_summary and time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            self._saved_summary, self._saved_at = guard, time.monotonic()
            with suppress(OSError):
                self._folder.save(guard)

    def wait_until_shown(self) -> None:
        """Wait up to two seconds for the display, so that the command's output comes after the guard's."""
        deadline = time.monotonic() + 2
        while self._unshown.unfinished_tasks and time.monotonic() < deadline:
            time.sleep(0.005)

    def end(self, outcome: Outcome, reason: str, *, finished: bool) -> None:
        """Record and save the guard's end. `finished` is True if its command exited with status 0."""
        self.guard = self.guard.model_copy(
            update={
                "outcome": outcome,
                "reason": self._redact(reason),
                "latched": was_stopped(self._folder.id),
            }
        )
        self.record(GuardEvent("ended", why=reason, cause="finished" if finished else outcome))
        # Force a save, however recent the last one was.
        self._saved_at = float("-inf")
        self.save()
        with suppress(queue.Full):
            # None tells the display thread to exit.
            self._unshown.put_nowait(None)
        self._display_thread.join(2)

    def _show_events(self, show: Observer) -> None:
        while item := self._unshown.get():
            with suppress(OSError):
                show(*item)
            self._unshown.task_done()
