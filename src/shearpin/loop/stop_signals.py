"""What makes work stoppable: signals and `shearpin stop` become one question that it can ask."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from shearpin.core.causes import BY_CTRL_C, StopRequest
from shearpin.system.process import live_runs
from shearpin.system.process.keeper import LEASE

Stop = Callable[[], StopRequest | None]
"""Why the work must stop, if it must."""

keeper_lease: ContextVar[float] = ContextVar("keeper_lease", default=LEASE)
"""Seconds that an agent outlives a supervisor that is frozen. The fleet needs it dead before a takeover."""

_SIGNALS = {
    signal.SIGINT: BY_CTRL_C,
    signal.SIGTERM: StopRequest("signal", "stopped by SIGTERM"),
    signal.SIGHUP: StopRequest("signal", "stopped by SIGHUP"),
}


class _ReceivedSignal:
    def __init__(self) -> None:
        self.heard: StopRequest | None = None

    def __call__(self, number: int, _: object) -> None:
        self.heard = self.heard or _SIGNALS[signal.Signals(number)]


def stop_signals() -> list[signal.Signals]:
    """Under `nohup`, a closed terminal is not a stop."""
    return [each for each in _SIGNALS if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN]


@contextmanager
def stoppable(names: Sequence[str]) -> Iterator[Stop]:
    """Stopped by a signal, or by a `stop` of any of these ids."""
    on_main = threading.current_thread() is threading.main_thread()
    # A run shares the ear of its standing loop, so that neither misses a signal that comes between them.
    outer = signal.getsignal(signal.SIGINT)
    ear = outer if on_main and isinstance(outer, _ReceivedSignal) else _ReceivedSignal()
    with ExitStack() as stack:
        for number in stop_signals() if on_main else ():
            stack.callback(signal.signal, number, signal.signal(number, ear) or signal.SIG_DFL)
        yield lambda: ear.heard or next(filter(None, map(live_runs.find_stop, names)), None)
