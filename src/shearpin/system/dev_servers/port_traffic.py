"""This module finds out which TCP ports a job, such as a check, connects to. It polls the system's connections.

A connection is certainly the job's if a poll finds it open in one of the job's processes. A short connection
is seen only after it has closed, while Linux keeps it in the list for a minute with no owner. Such a
connection is possibly the job's. A connection that ends with a reset leaves the list at once.
"""

import time
from contextlib import suppress

import psutil

Connection = tuple[int, int]
"""The port of the server, and the port of its client."""

_SECONDS_BETWEEN_POLLS = 0.3
_LONGEST_QUIET_SECONDS = 10
"""`is_quiet` watches a port for at most this long."""


class PortTraffic:
    """This class records the connections that are made to some ports from now on, and who made them."""

    def __init__(self, ports: set[int]) -> None:
        self._ports, self._next_poll = ports, 0.0
        self._job_connections: set[Connection] = set()
        self._seen_connections: set[Connection] = set()
        self._other_connections = set(self._list_connections())
        """The connections that were there before the job, or whose client is known not to be the job."""

    def poll(self) -> None:
        if time.monotonic() < self._next_poll:
            return
        for connection, client in self._list_connections().items():
            self._seen_connections.add(connection)
            with suppress(psutil.Error):
                # A job's processes are all descendants of this one.
                if client and psutil.Process() in psutil.Process(client).parents():
                    self._job_connections.add(connection)
                elif client:
                    self._other_connections.add(connection)
        self._next_poll = time.monotonic() + _SECONDS_BETWEEN_POLLS

    def find_used_ports(self) -> tuple[set[int], set[int]]:
        """Return the ports that the job certainly used, and the ports that the job or an unknown client used."""
        self._next_poll = 0.0
        self.poll()
        certain = {port for port, _ in self._job_connections}
        possible = {port for port, _ in self._seen_connections - self._other_connections}
        return certain, possible

    def _list_connections(self) -> dict[Connection, int | None]:
        """Map each connection to the pid of its client, or to None if the client no longer holds it."""
        clients: dict[Connection, int | None] = {}
        for local, remote, pid in _list_tcp_connections():
            if remote in self._ports:
                clients[remote, local] = pid
            elif local in self._ports:
                clients.setdefault((local, remote), None)
        return clients


def is_quiet(port: int, seconds: float) -> bool:
    """Return True if the port gets no short connections while no check runs.

    A page that is open in the user's browser would keep making such connections.
    """
    traffic = PortTraffic({port})
    time.sleep(min(seconds, _LONGEST_QUIET_SECONDS))
    certainly_used, possibly_used = traffic.find_used_ports()
    return not certainly_used and not possibly_used


def _list_tcp_connections() -> list[tuple[int, int, int | None]]:
    """Return the local port, the remote port and the pid of each connection within this machine."""
    try:
        rows = [(entry.laddr, entry.raddr, entry.pid) for entry in psutil.net_connections("tcp")]
    except psutil.AccessDenied:
        # macOS refuses the whole list to an ordinary user, so ask each of the job's processes instead.
        rows = []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                rows += [(entry.laddr, entry.raddr, process.pid) for entry in process.net_connections("tcp")]
    # Look for `127.` anywhere in the address, to match IPv6's form `::ffff:127.0.0.1` too.
    return [
        (local.port, remote.port, pid)
        for local, remote, pid in rows
        if local and remote and (local.ip == remote.ip or "127." in remote.ip)
    ]
