"""The job's end of the line to its worker. When the worker falls silent or dies, the work ends at once."""

import json
import os
import select
import signal
import threading
import time
from contextlib import suppress

from shearpin.core.causes import StopRequest
from shearpin.fleet.protocol import JobMessage, JobStart, WorkerMessage, line
from shearpin.system.process import live_runs

_POLL = 0.05
_GRACE = 10.0


class Abandoned(BaseException):
    """This attempt must leave the run to another. No Exception, so that the run takes it as it does a crash."""

    def __init__(self, why: str, *, strike: bool = False) -> None:
        super().__init__(why)
        self.strike = strike


class JobLease:
    def __init__(self) -> None:
        self._unread = b""
        while b"\n" not in self._unread:
            if not self._read():
                raise SystemExit(0)
        first, _, self._unread = self._unread.partition(b"\n")
        self.job = JobStart.model_validate(json.loads(first))
        self.stop: StopRequest | None = None
        """Why the run must end as stopped, if it must."""
        self._until = self.job.until
        self._lost: str | None = None
        self._armed = False
        self._left = threading.Event()

    def __enter__(self) -> "JobLease":
        """From here on, `Abandoned` may be raised anywhere in the main thread, once."""
        self._armed = True
        signal.signal(signal.SIGUSR1, lambda *_: self.check())
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._armed = False
        self._left.set()

    def check(self) -> None:
        if self._lost and self._armed:
            self._armed = False
            raise Abandoned(self._lost)

    def send(self, news: JobMessage) -> None:
        data = line(news)
        with suppress(OSError):
            while data:
                data = data[os.write(1, data) :]

    def _watch(self) -> None:
        while not self._lost:
            *lines, self._unread = self._unread.split(b"\n")
            for word in (WorkerMessage.model_validate(json.loads(each)) for each in lines):
                self._until, self.stop = word.until, self.stop or word.stop
            if self.stop:
                self._enforce(self.stop)
            if select.select([0], [], [], _POLL)[0]:
                self._lost = None if self._read() else "its worker left"
            elif time.monotonic() > self._until:
                self._lost = "its worker lost touch with Temporal"
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
        # Python drops an exception that lands in a finalizer. The keeper then kills the agent as after a crash.
        if not self._left.wait(_GRACE):
            os.kill(os.getpid(), signal.SIGKILL)

    def _read(self) -> bool:
        self._unread += (data := os.read(0, 1 << 16))
        return bool(data)

    def _enforce(self, request: StopRequest) -> None:
        """As `shearpin stop` does. It is asked again and again, since the run may not be on record yet."""
        for live in live_runs.all_registered():
            if live.supervisor.pid == os.getpid() and not live_runs.was_stopped(live.run):
                with suppress(OSError):
                    live_runs.mark_stopped(live.run, request.cause)
                live_runs.stop(live)
