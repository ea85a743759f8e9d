"""Read the worker's messages in a job, and end the job's work at once when the worker falls silent or dies."""

import json
import os
import select
import signal
import threading
import time
from contextlib import suppress

from shearpin.core.causes import StopRequest
from shearpin.fleet.protocol import JobMessage, JobStart, WorkerMessage, encode_line
from shearpin.system.process import live_runs

_STDIN, _STDOUT = 0, 1
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 10.0
"""How long the job has to end after the lease is lost, before it is killed."""


class AttemptAbandoned(BaseException):
    """This attempt must give the run up to another attempt.

    The class derives from `BaseException`, so that the run's error handling does not catch it. The run
    then ends as in a crash, and can be resumed.
    """

    def __init__(self, reason: str, *, remote_failed: bool = False) -> None:
        super().__init__(reason)
        self.remote_failed = remote_failed


class JobLease:
    """The job's end of its connection to the worker, which is standard input and standard output.

    The first line of input is the `JobStart`. Each later line extends the lease, and a background thread
    reads those lines. If the lease runs out or the input closes, that thread sends SIGUSR1 to the main
    thread, whose handler raises `AttemptAbandoned`.
    """

    def __init__(self) -> None:
        self._unread = b""
        while b"\n" not in self._unread:
            if not self._read_input():
                raise SystemExit(0)
        first, _, self._unread = self._unread.partition(b"\n")
        self.job = JobStart.model_validate(json.loads(first))
        self.stop: StopRequest | None = None
        """Why the run must end as stopped, if it must."""
        self._lease_end = self.job.lease_end
        self._loss_reason: str | None = None
        self._may_raise = False
        self._has_exited = threading.Event()

    def __enter__(self) -> "JobLease":
        """Start watching the worker. From here on, `AttemptAbandoned` may be raised once, anywhere in the main thread."""
        self._may_raise = True
        signal.signal(signal.SIGUSR1, lambda *_: self.check())
        threading.Thread(target=self._watch_worker, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._may_raise = False
        self._has_exited.set()

    def check(self) -> None:
        """Raise `AttemptAbandoned` if the lease is lost, but at most once, and only inside the `with` block."""
        if self._loss_reason and self._may_raise:
            self._may_raise = False
            raise AttemptAbandoned(self._loss_reason)

    def send(self, message: JobMessage) -> None:
        data = encode_line(message)
        with suppress(OSError):
            while data:
                data = data[os.write(_STDOUT, data) :]

    def _watch_worker(self) -> None:
        while not self._loss_reason:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                message = WorkerMessage.model_validate(json.loads(line))
                self._lease_end = message.lease_end
                self.stop = self.stop or message.stop
            if self.stop:
                self._stop_runs(self.stop)
            readable, _, _ = select.select([_STDIN], [], [], _POLL_SECONDS)
            if readable:
                if not self._read_input():
                    self._loss_reason = "its worker left"
            elif time.monotonic() > self._lease_end:
                self._loss_reason = "its worker lost touch with Temporal"
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
        # Kill this process if the exception did not end the job, as when Python drops an exception that is
        # raised inside a finalizer. The keeper, the separate process that owns the agent, then kills the agent, as
        # after any crash.
        if not self._has_exited.wait(_GRACE_SECONDS):
            os.kill(os.getpid(), signal.SIGKILL)

    def _read_input(self) -> bool:
        """Read what the worker has sent, and return False if it has closed the pipe."""
        data = os.read(_STDIN, 65_536)
        self._unread += data
        return bool(data)

    def _stop_runs(self, request: StopRequest) -> None:
        """Stop this process's runs as `shearpin stop` does.

        This is called repeatedly, because a run may not be registered yet.
        """
        for live in live_runs.list_live_runs():
            if live.supervisor.pid == os.getpid() and not live_runs.was_stopped(live.run):
                with suppress(OSError):
                    live_runs.mark_stopped(live.run, request.cause)
                live_runs.stop(live)
