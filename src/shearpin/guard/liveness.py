"""The dead man's switch: asking a command whether it is alive."""

import threading
import time
from contextlib import suppress
from typing import Self

from shearpin.core.durations import show_duration
from shearpin.core.guard_spec import WatchSettings

_LONGEST_PAUSE = 5.0


class LivenessCheck:
    """For one start of the command."""

    def __init__(self, watch: WatchSettings) -> None:
        self._watch, self._began = watch, time.monotonic()
        self._answered: float | None = None
        self._over = threading.Event()

    def __enter__(self) -> Self:
        if self._watch.ping:
            threading.Thread(target=self._ask, args=[self._watch.ping], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()

    def missing(self) -> str | None:
        """Why the command is taken for dead, if it is."""
        watch = self._watch
        allowed = max(watch.startup, watch.timeout) if self._answered is None else watch.timeout
        if not watch.ping or time.monotonic() - (self._answered or self._began) <= allowed:
            return None
        return f"no {'' if self._answered else 'first '}answer to the ping in {show_duration(allowed)}"

    def _ask(self, url: str) -> None:
        # Here, since most guards have no ping, and these cost 4 MB.
        import urllib.request
        from http.client import HTTPException

        # With no proxy and no redirect: it is this command that must answer.
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.HTTPHandler())
        opener.add_handler(urllib.request.HTTPSHandler())
        while not self._over.is_set():
            with suppress(OSError, HTTPException), opener.open(url, timeout=self._watch.timeout) as answer:
                if answer.status < 500:
                    self._answered = time.monotonic()
            self._over.wait(min(self._watch.timeout / 6, _LONGEST_PAUSE))
