"""Running one of the model's commands, for a limited time and with a bounded output."""

import os
import select
import shutil
import signal
import subprocess
import time
from contextlib import suppress

from shearpin.core.text import plain
from shearpin.system.process.output_capture import OutputCapture

_TICK = 0.05


def run(command: str, timeout: float, limit: int) -> str:
    """Both streams in at most about `limit` bytes, then how it ended. `timeout` is in seconds."""
    output, deadline = OutputCapture(limit), time.monotonic() + timeout
    with subprocess.Popen(
        # Models write bash, whatever they are told.
        [shutil.which("bash") or "/bin/sh", "-c", command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        assert process.stdout
        while time.monotonic() < deadline:
            # Not until the pipe closes: a server left in the background holds it open.
            over = process.poll() is not None
            ready, _, _ = select.select([process.stdout], [], [], 0 if over else _TICK)
            if data := os.read(process.stdout.fileno(), 2**16) if ready else b"":
                output(data)
            elif over:
                return f"{plain(output.text())}\n[exit status {process.returncode}]"
            elif ready:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_TICK)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    return f"{plain(output.text())}\n[killed: it did not finish in {timeout:g} seconds]"
