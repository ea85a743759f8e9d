"""This module pings the guarded command to see whether it is alive. The manual calls this the dead man's switch."""

import threading
import time
from contextlib import suppress
from typing import Self

from shearpin.core.durations import format_duration
from shearpin.core.guard_spec import WatchSettings

_PINGS_PER_TIMEOUT = 6
_LONGEST_PAUSE_SECONDS = 5.0


class LivenessCheck:
    """Pings the command on a thread for as long as the context is open. Use a new one for each start."""

    def __init__(self, settings: WatchSettings) -> None:
        self._settings, self._started_at = settings, time.monotonic()
        self._answered_at: float | None = None
        self._finished = threading.Event()

    def __enter__(self) -> Self:
        if self._settings.ping:
            threading.Thread(target=self._keep_pinging, args=[self._settings.ping], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()

    def find_failure(self) -> str | None:
        """Return the reason to consider the command dead, or None if there is none."""
        settings = self._settings
        if self._answered_at is None:
            since, awaited = self._started_at, "first answer"
            seconds_allowed = max(settings.startup, settings.timeout)
        else:
            since, awaited = self._answered_at, "answer"
            seconds_allowed = settings.timeout
        if not settings.ping or time.monotonic() - since <= seconds_allowed:
            return None
        return f"no {awaited} to the ping in {format_duration(seconds_allowed)}"

    def _keep_pinging(self, url: str) -> None:
        # Import these only here, because they take 4 MB of memory and most guards have no ping.
        import urllib.request
        from http.client import HTTPException

        # This opener uses no proxy and follows no redirect, because the command itself must answer.
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.HTTPHandler())
        opener.add_handler(urllib.request.HTTPSHandler())
        while not self._finished.is_set():
            with suppress(OSError, HTTPException), opener.open(url, timeout=self._settings.timeout) as answer:
                if answer.status < 500:
                    self._answered_at = time.monotonic()
            self._finished.wait(min(self._settings.timeout / _PINGS_PER_TIMEOUT, _LONGEST_PAUSE_SECONDS))
