"""The wait between ticks, which the clock, a saved queue or a stop ends."""

import os
import time
from contextlib import suppress

from shearpin.core.errors import ShearpinError
from shearpin.loop.stop_signals import Stop
from shearpin.queue import entry_point
from shearpin.standing.schedule import next_tick
from shearpin.standing.standing_loop import StandingLoop
from shearpin.standing.state import Tick

_POLL = 0.2


class QueueWatch:
    """Wakes a regulator when a person has saved an open row. A schedule keeps to its times."""

    def __init__(self, post: StandingLoop) -> None:
        spec, cwd = post.order.spec, post.order.context.cwd
        self._spec, self._cwd = spec, cwd
        self._path = cwd / os.path.expanduser(spec.queue.file) if spec.queue and post.repeat.every else None
        self._seen: object = None

    def changed(self) -> bool:
        """Since this was last asked."""
        before, self._seen = self._seen, None
        with suppress(OSError):
            if found := self._path and self._path.stat():
                self._seen = found.st_ino, found.st_size, found.st_mtime_ns
        return self._seen != before

    def wakes(self) -> bool:
        with suppress(ShearpinError, OSError):
            return self.changed() and entry_point.is_due(self._spec, self._cwd)
        return False


def wait(post: StandingLoop, last: Tick | None, stop: Stop, watch: QueueWatch) -> bool:
    """Until a tick is due. False after a stop."""
    due = next_tick(post.repeat, last.at if last else None, post.memory.busy_until, now := time.time())
    if due > now:
        post.save(phase="waiting", next=due)
        if post.repeat.cron and not last:
            post.tell(f"The next tick is at {post.clock(due)}.")
    # The calendar's clock runs on while the machine sleeps. The other is not fooled when that one is set back.
    deadline = time.monotonic() + (due - now if post.repeat.every else float("inf"))
    if not last or last.outcome in ("error", "exhausted"):
        # The rows that it left open would fare no better at once.
        watch.changed()
    while not stop():
        if (left := min(due - time.time(), deadline - time.monotonic())) <= 0 or watch.wakes():
            return True
        time.sleep(min(left, _POLL))
    return False
