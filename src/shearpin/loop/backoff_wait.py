"""Waiting for a quota to reset or a server to recover."""

import time
from collections.abc import Callable

from shearpin.core.decide import WaitUntil
from shearpin.core.events import WaitEnded, WaitStarted
from shearpin.loop.recorder import RunRecorder

_TICK = 0.1


def wait(ledger: RunRecorder, order: WaitUntil, stop: Callable[[], object]) -> None:
    ledger.record(WaitStarted(until=order.until, why=order.why))
    deadline = time.monotonic() + order.timeout
    # A reset goes by the calendar's clock, which runs on while the machine sleeps. The budget's does not.
    while time.time() < order.until and time.monotonic() < deadline and not stop():
        time.sleep(_TICK)
    ledger.record(WaitEnded())
