"""This module runs a check, and finds the dev server that the check used.

A dev server is one that the user runs from their own checkout, such as vite or uvicorn. It serves their
files, so a check that uses it says nothing about the snapshot that is being judged.

A TCP port counts as used if the check is seen to hold a connection to it. Short connections have no known
owner. They count if they appear during two runs of the check, and do not appear while no check runs.

A Unix socket counts as used if the check's command names it. To notice other uses, the sandbox replaces the
socket with a stand-in, a dummy socket that only notes connections. If the check connects to the stand-in but
the real socket proves not to be a dev server's, the check runs again and reaches the real socket.
"""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from shearpin.system.dev_servers import containers
from shearpin.system.dev_servers.port_traffic import PortTraffic, is_quiet
from shearpin.system.dev_servers.processes import ProcessScanner
from shearpin.system.dev_servers.server import Server
from shearpin.system.sandbox.confinement import Confinement
from shearpin.system.sandbox.socket_stand_ins import replace_sockets

T = TypeVar("T")
Job = Callable[[Callable[[], object]], T]
"""A function that runs a check. It calls its argument now and then, and ends early if that returns a true value."""


class DevServerWatcher:
    def __init__(self, checkout: Path, sandbox: Confinement | None = None) -> None:
        self._checkout, self._sandbox = checkout, sandbox
        self._processes = ProcessScanner(checkout)
        self._harmless_servers: set[Server] = set()
        """The servers that have proved not to be dev servers. They are no longer watched."""

    def watch(self, job: Job[T], command: str = "") -> tuple[T, Server | None]:
        """Run a job whose command line is `command`. Return its result, and the dev server that it used, if any."""
        servers = self._list_possible_dev_servers()
        on_ports = {server.address: server for server in servers if isinstance(server.address, int)}
        on_sockets = {server.address: server for server in servers if isinstance(server.address, Path)}
        with replace_sockets(on_sockets, self._sandbox) as stand_ins:

            def run_until_stand_in_is_called(poll_ports: Callable[[], object]) -> T:
                # A stand-in never answers, so a job that has called one is ended.
                return job(lambda: poll_ports() or stand_ins.list_called())

            result, used_server = self._watch_ports(on_ports, run_until_stand_in_is_called)
            called_paths = stand_ins.list_called()
        if used_server:
            return result, used_server
        for path, server in on_sockets.items():
            if (path in called_paths or _names_socket(command, path)) and self._is_dev_server(server):
                return result, server
        if called_paths:
            # Several workers may share one socket. All of them are marked, so that the next run gets no stand-in.
            self._harmless_servers |= {server for server in servers if server.address in called_paths}
            return self.watch(job, command)
        return result, None

    def _list_possible_dev_servers(self) -> list[Server]:
        self._processes.scan()
        servers = self._processes.list_servers()
        servers += containers.list_servers(self._checkout, self._processes.list_names())
        return [
            server
            for server in servers
            if server.may_be_dev_server() and server not in self._harmless_servers
        ]

    def _watch_ports(self, servers: dict[int, Server], job: Job[T]) -> tuple[T, Server | None]:
        if not servers:
            return job(lambda: None), None
        started, traffic = time.monotonic(), PortTraffic(set(servers))
        result = job(traffic.poll)
        seconds = time.monotonic() - started
        certain, possible = traffic.find_used_ports()
        for port in certain | possible:
            if not self._is_dev_server(servers[port]):
                continue
            if port in certain:
                return result, servers[port]
            # The connections may be another client's. If they stop while no check runs, run the check again
            # to see whether they come back.
            if is_quiet(port, seconds):
                traffic = PortTraffic({port})
                result = job(traffic.poll)
                if any(traffic.find_used_ports()):
                    return result, servers[port]
        return result, None

    def _is_dev_server(self, server: Server) -> bool:
        if server.is_dev_server():
            return True
        self._harmless_servers.add(server)
        return False


def _names_socket(command: str, path: Path) -> bool:
    """Return True if a path in the command leads to the socket, perhaps through a link or after `unix:`."""
    return any(os.path.realpath(word) == str(path) for word in re.findall(r"/[^\s'\";|&()<>:]+", command))
