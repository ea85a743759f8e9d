"""This module finds out which Unix sockets a sandboxed job connects to.

A short connection to a Unix socket leaves no trace in the kernel's tables. So the sandbox mounts a
stand-in over each socket in question. A stand-in is a listening socket that never accepts, so a job's
connection stays in its queue, where `SocketStandIns.list_called` finds it.
"""

import select
import socket
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from shearpin.system.sandbox.confinement import Confinement


class SocketStandIns:
    def __init__(self, listeners: dict[Path, socket.socket]) -> None:
        """`listeners` maps the path of each real socket to the stand-in that replaces it."""
        self._listeners = listeners

    def list_called(self) -> list[Path]:
        """Return the paths at which a job has tried to connect."""
        return [path for path, listener in self._listeners.items() if _has_connection(listener)]


@contextmanager
def replace_sockets(paths: Collection[Path], sandbox: Confinement | None) -> Iterator[SocketStandIns]:
    """Replace each socket with a stand-in, for the jobs that start inside the `with` block.

    Without a sandbox, nothing is replaced.
    """
    if not paths or not sandbox:
        yield SocketStandIns({})
        return
    with ExitStack() as stack:
        # Use /tmp rather than TMPDIR, which may be too long: a socket's path is limited to about 100 bytes.
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
        stack.callback(sandbox.replaced_sockets.clear)
        listeners = {}
        for number, path in enumerate(paths):
            stand_in = Path(folder, str(number))
            listeners[path] = stack.enter_context(socket.socket(socket.AF_UNIX))
            listeners[path].bind(str(stand_in))
            listeners[path].listen()
            sandbox.replaced_sockets[path] = stand_in
        yield SocketStandIns(listeners)


def _has_connection(listener: socket.socket) -> bool:
    poll = select.poll()
    poll.register(listener, select.POLLIN)
    return bool(poll.poll(0))
