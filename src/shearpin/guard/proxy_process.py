"""Starting the proxy, and hearing from it."""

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

# Not `-m`, which would import from the bot's folder first.
_BOOT = "import sys; sys.path.append(sys.argv[1]); import shearpin.guard.proxy.main as proxy; proxy.main()"
_START_TIMEOUT = 60


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """The listening socket, and the address at which this machine reaches it."""
    try:
        server = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise UsageError(f"the guard cannot listen on {host}, port {port}: {cause}") from None
    host, port = server.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return server, f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class ProxyProcess:
    """The proxy's process. It ends with its parent, however that dies, and its port closes with it."""

    def __init__(self, server: socket.socket, setup: ProxySetup, hear: Callable[[GuardEvent], None]) -> None:
        """`hear` is called on a thread of its own."""
        with server:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, str(Path(__file__).parents[2]), str(server.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=None if os.environ.get("SHEARPIN_DEBUG") else subprocess.DEVNULL,
                pass_fds=[server.fileno()],
                start_new_session=True,
            )
        self.process = process_tree.identify(self._child.pid)
        self._ready = threading.Event()
        self._reader = threading.Thread(target=self._read, args=[setup, hear], daemon=True)
        self._reader.start()

    @property
    def alive(self) -> bool:
        """It is also dead when nobody hears it."""
        return self._reader.is_alive() and self._child.poll() is None

    def wait_until_ready(self, give_up: Callable[[], object]) -> None:
        for _ in range(_START_TIMEOUT * 20):
            if self._ready.wait(0.05) or give_up():
                return
            if not self.alive:
                break
        raise MachineError("the guard's proxy did not start; SHEARPIN_DEBUG=1 shows why")

    def close(self) -> None:
        """When this returns, all that it said has been heard."""
        self._child.kill()
        self._reader.join()
        with suppress(OSError):
            self._child.communicate()

    def _read(self, setup: ProxySetup, hear: Callable[[GuardEvent], None]) -> None:
        assert self._child.stdin and self._child.stdout
        with suppress(BrokenPipeError):
            self._child.stdin.write(setup.model_dump_json().encode() + b"\n")
            self._child.stdin.flush()
        for news in filter(None, map(GuardEvent.parse, self._child.stdout)):
            if news.kind == "started":
                self._ready.set()
            else:
                hear(news)
