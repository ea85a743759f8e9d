"""This module waits for a quota to reset or a server to recover."""

import time
from collections.abc import Callable

from shearpin.core.decisions.kinds import WaitUntil
from shearpin.core.events import WaitEnded, WaitStarted
from shearpin.loop.recorder import RunRecorder

_POLL_SECONDS = 0.1


def wait_for_backoff(recorder: RunRecorder, decision: WaitUntil, find_stop: Callable[[], object]) -> None:
    recorder.record(WaitStarted(until=decision.until, why=decision.why))
    deadline = time.monotonic() + decision.timeout
    # The reset time is compared with the wall clock, which keeps running while the machine sleeps. The budget
    # uses the monotonic clock, which does not.
    while time.time() < decision.until and time.monotonic() < deadline and not find_stop():
        time.sleep(_POLL_SECONDS)
    recorder.record(WaitEnded())
