"""This module runs one of the model's commands, with limits on its time and its output."""

import os
import select
import shutil
import signal
import subprocess
import time
from contextlib import suppress

from shearpin.core.text import strip_controls
from shearpin.system.process.output_capture import OutputCapture

_POLL_SECONDS = 0.05


def run(command: str, timeout: float, limit: int) -> str:
    """Run a command for up to `timeout` seconds. Return about `limit` bytes of its output, and then how it ended."""
    output, deadline = OutputCapture(limit), time.monotonic() + timeout
    with subprocess.Popen(
        # Prefer bash, because models write for bash whatever they are told.
        [shutil.which("bash") or "/bin/sh", "-c", command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        assert process.stdout
        while time.monotonic() < deadline:
            # Wait for the process, not for the pipe to close: a server left in the background
            # holds the pipe open.
            has_exited = process.poll() is not None
            ready, _, _ = select.select([process.stdout], [], [], 0 if has_exited else _POLL_SECONDS)
            data = b""
            if ready:
                data = os.read(process.stdout.fileno(), 2**16)
            if data:
                output(data)
            elif has_exited:
                return f"{strip_controls(output.text())}\n[exit status {process.returncode}]"
            elif ready:
                # The command closed its output but is still running. Wait for it, rather than spin on the pipe.
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    return f"{strip_controls(output.text())}\n[killed: it did not finish in {timeout:g} seconds]"
