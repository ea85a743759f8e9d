"""This module waits between ticks. The wait ends when a tick is due, when a queue gets an open row, or on a stop."""

import os
import time
from contextlib import suppress

from shearpin.core.errors import ShearpinError
from shearpin.loop.stop_signals import StopFinder
from shearpin.queue import entry_point
from shearpin.standing.schedule import compute_next_tick
from shearpin.standing.standing_loop import StandingLoop
from shearpin.standing.state import Tick

_POLL_SECONDS = 0.2


class QueueWatch:
    """Ends the wait for the next tick early when a person saves an open row in the loop's queue.

    This applies only to a loop that repeats with `every`. A loop with `cron` keeps to its schedule.
    """

    def __init__(self, loop: StandingLoop) -> None:
        self._spec, self._cwd = loop.request.spec, loop.request.context.cwd
        self._path = None
        if self._spec.queue and loop.repeat.every:
            self._path = self._cwd / os.path.expanduser(self._spec.queue.file)
        self._stamp: tuple[int, int, int] | None = None
        """The file's inode, size and time of last change at the last poll."""

    def poll_for_change(self) -> bool:
        """Return True if the queue's file has changed since the last call."""
        old_stamp, self._stamp = self._stamp, None
        if self._path:
            with suppress(OSError):
                status = self._path.stat()
                self._stamp = status.st_ino, status.st_size, status.st_mtime_ns
        return self._stamp != old_stamp

    def has_new_work(self) -> bool:
        with suppress(ShearpinError, OSError):
            return self.poll_for_change() and entry_point.is_due(self._spec, self._cwd)
        return False


def wait_for_tick(
    loop: StandingLoop, last_tick: Tick | None, find_stop: StopFinder, queue_watch: QueueWatch
) -> bool:
    """Wait until a tick is due, and return True. Return False if the loop is stopped first."""
    now = time.time()
    began = last_tick.at if last_tick else None
    due_at = compute_next_tick(loop.repeat, began, loop.state.busy_until, now)
    if due_at > now:
        loop.save(phase="waiting", next=due_at)
        if loop.repeat.cron and not last_tick:
            loop.print_line(f"The next tick is at {loop.format_time(due_at)}.")
    # An interval uses both clocks. The wall clock keeps running while the machine sleeps, and the monotonic clock
    # is still right when the wall clock is set back.
    deadline = float("inf")
    if loop.repeat.every:
        deadline = time.monotonic() + (due_at - now)
    if not last_tick or last_tick.outcome in ("error", "exhausted"):
        # Note the file's present state, so that only a later save ends the wait. Otherwise the rows that are
        # open now would start a tick at once, which would meet the same error or spent budget.
        queue_watch.poll_for_change()
    while not find_stop():
        seconds_left = min(due_at - time.time(), deadline - time.monotonic())
        if seconds_left <= 0 or queue_watch.has_new_work():
            return True
        time.sleep(min(seconds_left, _POLL_SECONDS))
    return False
