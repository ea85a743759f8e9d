"""This module starts the process that renders reports and diffs, and ends it when it is no longer used.

Parsers, lexers and a large diff take memory that Python never gives back, and can take seconds. In a process of
their own they leave an idle server small, and the list quick. That process never has the page's secret.
"""

import json
import subprocess
import sys
import threading
import time
from contextlib import suppress

from shearpin.core.errors import MachineError

_IDLE_SECONDS = 5.0


class ReportProcess:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._used_at = 0.0

    def keep_ready(self) -> None:
        """Start the process if need be, and put off its end. A live run's view calls this while it is watched."""
        if self._lock.acquire(blocking=False):
            try:
                self._start()
            finally:
                self._lock.release()

    def render(self, function: str, *arguments: str | int) -> str:
        """Return the result of a function in `reports.py`."""
        with self._lock:
            process, line = self._start(), ""
            assert process.stdin and process.stdout
            with suppress(BrokenPipeError):
                print(json.dumps([function, *arguments]), file=process.stdin, flush=True)
                line = process.stdout.readline()
            self._used_at = time.monotonic()
        if not line.endswith("\n"):
            raise MachineError("The report could not be rendered. `shearpin report` shows it in a terminal.")
        reply = json.loads(line)
        if "error" in reply:
            raise MachineError(reply["error"])
        return str(reply["html"])

    def _start(self) -> subprocess.Popen[str]:
        self._used_at = time.monotonic()
        if self._process is None or self._process.poll() is not None:
            # In its own session, the process does not get the terminal's Ctrl-C. It exits when its input closes.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "shearpin.web.reports"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
            threading.Thread(target=self._end_when_idle, args=[self._process], daemon=True).start()
        return self._process

    def _end_when_idle(self, process: subprocess.Popen[str]) -> None:
        while True:
            time.sleep(1)
            with self._lock:
                if time.monotonic() - self._used_at > _IDLE_SECONDS or process.poll() is not None:
                    process.kill()
                    process.communicate()
                    return
