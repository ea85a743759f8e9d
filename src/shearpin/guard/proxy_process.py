"""This module starts the proxy's process and receives its events."""

import errno
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from shearpin.core.errors import MachineError, UsageError
from shearpin.guard.events import GuardEvent
from shearpin.guard.proxy_setup import ProxySetup
from shearpin.system.process import process_tree

# The proxy is not started with `-m`, which would import from the bot's folder first. Python's `-P` keeps
# `-c` from doing the same.
_BOOT = "import sys; sys.path.append(sys.argv[1]); import shearpin.guard.proxy.main as proxy; proxy.main()"
_START_TIMEOUT_SECONDS = 60
_POLLS_PER_SECOND = 20


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """Return a listening socket, and the URL at which local programs can reach it."""
    try:
        server = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise UsageError(f"the guard cannot listen on {host}, port {port}: {cause}") from None
    host, port = server.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    if ":" in host:
        host = f"[{host}]"
    return server, f"http://{host}:{port}"


class ProxyProcess:
    """The proxy's process. It ends when its parent does, however the parent dies, and its port then closes."""

    def __init__(
        self, server: socket.socket, setup: ProxySetup, on_event: Callable[[GuardEvent], None]
    ) -> None:
        """Start the proxy on the socket `server`. `on_event` is called on a separate thread."""
        import_root = Path(__file__).parents[2]  # The folder that holds the `shearpin` package.
        with server:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, str(import_root), str(server.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=None if os.environ.get("SHEARPIN_DEBUG") else subprocess.DEVNULL,
                pass_fds=[server.fileno()],
                start_new_session=True,
            )
        self.process = process_tree.identify(self._child.pid)
        self._ready = threading.Event()
        self._reader = threading.Thread(target=self._exchange_messages, args=[setup, on_event], daemon=True)
        self._reader.start()

    @property
    def alive(self) -> bool:
        """True if the process is running and its events are still being read."""
        return self._reader.is_alive() and self._child.poll() is None

    def wait_until_ready(self, should_give_up: Callable[[], object]) -> None:
        for _ in range(_START_TIMEOUT_SECONDS * _POLLS_PER_SECOND):
            if self._ready.wait(1 / _POLLS_PER_SECOND) or should_give_up():
                return
            if not self.alive:
                break
        raise MachineError("the guard's proxy did not start; SHEARPIN_DEBUG=1 shows why")

    def close(self) -> None:
        """Kill the proxy, and return once all of its events have been passed to `on_event`."""
        self._child.kill()
        self._reader.join()
        with suppress(OSError):
            self._child.communicate()

    def _exchange_messages(self, setup: ProxySetup, on_event: Callable[[GuardEvent], None]) -> None:
        """Send the set-up, and then read events until the proxy ends."""
        assert self._child.stdin and self._child.stdout
        with suppress(BrokenPipeError):
            self._child.stdin.write(setup.model_dump_json().encode() + b"\n")
            self._child.stdin.flush()
        for event in filter(None, map(GuardEvent.parse, self._child.stdout)):
            if event.kind == "started":
                self._ready.set()
            else:
                on_event(event)
