"""This module turns signals and `shearpin stop` into one function, which long work polls to learn that it must stop."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from shearpin.core.causes import BY_CTRL_C, StopRequest
from shearpin.system.process import live_runs
from shearpin.system.process.keeper import LEASE_SECONDS

StopFinder = Callable[[], StopRequest | None]
"""A function that returns the request to stop, if there has been one."""

keeper_lease: ContextVar[float] = ContextVar("keeper_lease", default=LEASE_SECONDS)
"""The seconds for which an agent outlives a frozen supervisor, which is the process that drives the run.

The fleet sets it, because the agent must be dead before another worker takes over the run.
"""

_SIGNALS = {
    signal.SIGINT: BY_CTRL_C,
    signal.SIGTERM: StopRequest("signal", "stopped by SIGTERM"),
    signal.SIGHUP: StopRequest("signal", "stopped by SIGHUP"),
}


class _SignalHandler:
    """A signal handler that remembers the first signal, as a request to stop."""

    def __init__(self) -> None:
        self.request: StopRequest | None = None

    def __call__(self, number: int, _: object) -> None:
        self.request = self.request or _SIGNALS[signal.Signals(number)]


def list_stop_signals() -> list[signal.Signals]:
    """Return the signals that mean stop. Under `nohup` SIGHUP is ignored, so a closed terminal stops nothing."""
    signals = list(_SIGNALS)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signals.remove(signal.SIGHUP)
    return signals


@contextmanager
def listen_for_stop(names: Sequence[str]) -> Iterator[StopFinder]:
    """Yield a function that reports a signal, or a `shearpin stop` of any of these ids."""
    handler = _SignalHandler()

    def find_stop() -> StopRequest | None:
        if handler.request:
            return handler.request
        for name in names:
            if request := live_runs.find_stop(name):
                return request
        return None

    with ExitStack() as stack:
        # Only the main thread may set signal handlers.
        if threading.current_thread() is threading.main_thread():
            # If a standing loop has installed a handler already, reuse it, so that both the loop and its run
            # see a signal.
            outer_handler = signal.getsignal(signal.SIGINT)
            if isinstance(outer_handler, _SignalHandler):
                handler = outer_handler
            for number in list_stop_signals():
                previous = signal.signal(number, handler)
                # `previous` is None if the earlier handler was not installed from Python.
                stack.callback(signal.signal, number, previous or signal.SIG_DFL)
        yield find_stop
