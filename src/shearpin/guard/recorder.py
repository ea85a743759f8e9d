"""Writing down what happens, and showing it, without ever holding up the watchdog."""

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
_SAVE_EVERY = 0.2
_MOST_UNSHOWN = 1000


class GuardRecorder:
    """A full disk loses the record, and a stuck terminal the display. Neither keeps a bot alive."""

    def __init__(
        self, folder: GuardFolder, guard: GuardSummary, redact: Callable[[str], str], show: Observer
    ) -> None:
        self._folder, self._redact, self.guard = folder, redact, guard
        self._saved, self._saved_at = guard, time.monotonic()
        self._lock = threading.Lock()
        self._unshown: queue.Queue[tuple[GuardEvent, GuardSummary] | None] = queue.Queue(_MOST_UNSHOWN)
        self._shower = threading.Thread(target=self._show, args=[show], daemon=True)
        folder.save(guard)
        self._shower.start()

    def record(self, news: GuardEvent) -> None:
        with self._lock:
            news = news._replace(at=news.at or time.time()).redacted(self._redact)
            self.guard = self.guard.after(news)
            with suppress(OSError):
                self._folder.append(news)
            with suppress(queue.Full):
                self._unshown.put_nowait((news, self.guard))

    def save(self) -> None:
        """Called often, from one thread."""
        if (guard := self.guard) is not self._saved and time.monotonic() - self._saved_at > _SAVE_EVERY:
            self._saved, self._saved_at = guard, time.monotonic()
            with suppress(OSError):
                self._folder.save(guard)

    def wait_until_shown(self) -> None:
        """For a moment, so that the command's output comes after the guard's."""
        deadline = time.monotonic() + 2
        while self._unshown.unfinished_tasks and time.monotonic() < deadline:
            time.sleep(0.005)

    def end(self, outcome: Outcome, reason: str, *, finished: bool) -> None:
        self.guard = self.guard.model_copy(
            update={
                "outcome": outcome,
                "reason": self._redact(reason),
                "latched": was_stopped(self._folder.id),
            }
        )
        self.record(GuardEvent("ended", why=reason, cause="finished" if finished else outcome))
        self._saved_at = float("-inf")
        self.save()
        with suppress(queue.Full):
            self._unshown.put_nowait(None)
        self._shower.join(2)

    def _show(self, show: Observer) -> None:
        while item := self._unshown.get():
            with suppress(OSError):
                show(*item)
            self._unshown.task_done()
