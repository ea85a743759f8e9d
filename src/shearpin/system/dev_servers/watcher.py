"""This module notices when a check talks to a dev server that the user started on their own checkout.

Such a server serves the user's files, so the check's result would say nothing about the snapshot. A
database is never a dev server, wherever it was started, and a server that no check uses does no harm.

A TCP connection counts as the check's if one of the check's processes is seen to hold it. A short
connection is seen only after it has closed, when it has no owner. Short connections count if they appear
during two runs of the check, and do not appear while no check runs.

A Unix socket counts as used if the check's command names it, or if the check connects to a stand-in that
the sandbox puts in its place. If the real socket then proves not to be a dev server's, the check runs
again and reaches the real socket.
"""

import os
import re
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import psutil

from shearpin.system.sandbox.confinement import Confinement
from shearpin.system.sandbox.socket_stand_ins import replace_sockets

T = TypeVar("T")
Job = Callable[[Callable[[], object]], T]
"""A function that runs a check. It calls its argument now and then, and ends early if that returns a true value."""
Connection = tuple[int, int]
"""The port of the server, and the port of its client."""

_SECONDS_BETWEEN_POLLS = 0.3
_LONGEST_QUIET_SECONDS = 10
_ANSWER_SECONDS = 5
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php")
_INTERPRETER = re.compile(r"(python|node|ruby|php|perl|bun|deno)[\d.]*")
_DATA_SERVICES = re.compile(
    r"postgres|pgbouncer|mysql|maria|mongo|redis|valkey|memcache|elasticsearch|opensearch|couch|cassandra|clickhouse"
    r"|cockroach|dynamodb|influx|neo4j|surreal|rethinkdb|meilisearch|typesense|qdrant|chroma|etcd|consul|minio|kafka"
    r"|rabbit|nats|localstack|moto_server|azurite|firebase|emulator|mailhog|mailpit|temporal|ollama|docker|podman|rootless"
    r"|kubectl|^ssh\b|cloud.sql.proxy|selenium|chromedriver|geckodriver"
)


@dataclass(frozen=True)
class DevServer:
    pid: int
    address: int | Path
    """A TCP port, or the path of a Unix socket."""
    command: str

    @property
    def place(self) -> str:
        if isinstance(self.address, int):
            return f"port {self.address}"
        return f"the socket {self.address}"


class DevServers:
    def __init__(self, checkout: Path, sandbox: Confinement | None = None) -> None:
        self._checkout, self._sandbox = checkout, sandbox
        self._is_local: dict[int, bool] = {}
        """For each process that has been looked at, whether it runs in or from the user's checkout."""
        self._serves_checkout: dict[DevServer, bool] = {}

    def watch(self, job: Job[T], command: str = "") -> tuple[T, DevServer | None]:
        """Run a job whose command line is `command`. Return its result, and the dev server that it used, if any."""
        servers = [server for server in self._list_listening() if self._serves_checkout.get(server, True)]
        on_ports = {server.address: server for server in servers if isinstance(server.address, int)}
        on_sockets = {
            server.address: server
            for server in servers
            if isinstance(server.address, Path) and self._may_be_dev_server(server)
        }
        with replace_sockets(on_sockets, self._sandbox) as stand_ins:
            # A stand-in never answers, so a job that has called one is ended.
            result, used_server = self._watch_ports(
                on_ports, lambda poll: job(lambda: poll() or stand_ins.list_called())
            )
            called_paths = stand_ins.list_called()
        if used_server:
            return result, used_server
        for path, server in on_sockets.items():
            if (path in called_paths or _names_socket(command, path)) and self._is_dev_server(server):
                return result, server
        if called_paths:
            # Several workers may share one socket.
            self._serves_checkout |= {server: False for server in servers if server.address in called_paths}
            return self.watch(job, command)
        return result, None

    def _watch_ports(self, servers: dict[int, DevServer], job: Job[T]) -> tuple[T, DevServer | None]:
        if not servers:
            return job(lambda: None), None
        started, traffic = time.monotonic(), _PortTraffic(set(servers))
        result = job(traffic.poll)
        seconds = time.monotonic() - started
        certain, possible = traffic.find_used_ports()
        for port in certain | possible:
            if not self._is_dev_server(servers[port]):
                continue
            if port in certain:
                return result, servers[port]
            if _is_quiet(port, seconds):
                traffic = _PortTraffic({port})
                result = job(traffic.poll)
                if any(traffic.find_used_ports()):
                    return result, servers[port]
        return result, None

    def _list_listening(self) -> list[DevServer]:
        pids = [pid for pid in psutil.pids() if pid != os.getpid()]
        for pid in pids:
            if pid not in self._is_local:
                self._is_local[pid] = self._runs_in_checkout(pid)
        # Forget the processes that have ended, because their pids can be reused.
        self._is_local = {pid: self._is_local[pid] for pid in pids}
        servers = []
        for pid in (pid for pid, is_local in self._is_local.items() if is_local):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                command = " ".join(process.cmdline())
                servers += [DevServer(pid, address, command) for address in _list_addresses(process)]
        return servers

    def _runs_in_checkout(self, pid: int) -> bool:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            folder, words = process.cwd(), (word.rpartition("=")[2] for word in process.cmdline())
            places = [folder, *(os.path.normpath(os.path.join(folder, word)) for word in words)]
            return any(f"{place}/".startswith(f"{self._checkout}/") for place in places)
        return False

    def _is_dev_server(self, server: DevServer) -> bool:
        if server not in self._serves_checkout:
            # Any other program, such as vite or uvicorn, serves the folder that it was started in.
            self._serves_checkout[server] = self._runs_project_program(server) or (
                not _is_data_service(server) and _speaks_http(server)
            )
        return self._serves_checkout[server]

    def _may_be_dev_server(self, server: DevServer) -> bool:
        """Guess without contacting the server, since a stray request can upset a program that does not speak HTTP."""
        return self._runs_project_program(server) or not _is_data_service(server)

    def _runs_project_program(self, server: DevServer) -> bool:
        """Return True if the server's script or executable is one of the checkout's own files."""
        try:
            process = psutil.Process(server.pid)
            words, folder, executable = process.cmdline(), process.cwd(), process.exe()
        except psutil.Error:
            return False
        scripts = (word for word in words if word.endswith(_SCRIPTS) and not word.startswith("-"))
        program = Path(os.path.normpath(os.path.join(folder, next(scripts, executable))))
        is_installed = bool({"node_modules", "site-packages", "bin"} & set(program.parts))
        return not is_installed and program.is_relative_to(self._checkout)


def _list_addresses(process: psutil.Process) -> set[int | Path]:
    """Return the TCP ports and the Unix sockets on which a process listens."""
    addresses: set[int | Path] = set()
    for entry in process.net_connections("all"):
        if entry.status == psutil.CONN_LISTEN:
            addresses.add(entry.laddr.port)
        elif entry.family == socket.AF_UNIX and entry.type == socket.SOCK_STREAM and entry.laddr:
            path = Path(os.path.realpath(os.path.join(process.cwd(), str(entry.laddr))))
            with suppress(OSError):
                if path.is_socket():
                    addresses.add(path)
    return addresses


def _names_socket(command: str, path: Path) -> bool:
    """Return True if a path in the command leads to the socket, perhaps through a link or after `unix:`."""
    return any(os.path.realpath(word) == str(path) for word in re.findall(r"/[^\s'\";|&()<>:]+", command))


def _is_data_service(server: DevServer) -> bool:
    return bool(_DATA_SERVICES.search(_find_program_name(server.command)))


def _find_program_name(command: str) -> str:
    """Return the name of a program or, for an interpreter, of the script, module or archive that it runs."""
    names = [os.path.basename(word) for word in command.lower().split() if not word.startswith("-")]
    if names and names[0] == "java":
        return " ".join(names)
    if names and _INTERPRETER.fullmatch(names[0]):
        names = names[1:]
    return names[0] if names else ""


class _PortTraffic:
    """This class records the connections that are made to some ports from now on, and who made them."""

    def __init__(self, ports: set[int]) -> None:
        self._ports, self._next_poll = ports, 0.0
        self._job_connections: set[Connection] = set()
        self._seen_connections: set[Connection] = set()
        self._other_connections = set(self._list_connections())

    def poll(self) -> None:
        if time.monotonic() < self._next_poll:
            return
        for connection, client in self._list_connections().items():
            self._seen_connections.add(connection)
            with suppress(psutil.Error):
                if client and psutil.Process() in psutil.Process(client).parents():
                    self._job_connections.add(connection)
                elif client:
                    self._other_connections.add(connection)
        self._next_poll = time.monotonic() + _SECONDS_BETWEEN_POLLS

    def find_used_ports(self) -> tuple[set[int], set[int]]:
        """Return the ports that the job certainly used, and the ports that the job or an unknown client used."""
        self._next_poll = 0.0
        self.poll()
        return {port for port, _ in self._job_connections}, {
            port for port, _ in self._seen_connections - self._other_connections
        }

    def _list_connections(self) -> dict[Connection, int | None]:
        """Map each connection to the pid of its client, or to None if the client no longer holds it."""
        clients: dict[Connection, int | None] = {}
        for local, remote, pid in _list_tcp_connections():
            if remote in self._ports:
                clients[remote, local] = pid
            elif local in self._ports:
                clients.setdefault((local, remote), None)
        return clients


def _is_quiet(port: int, seconds: float) -> bool:
    """Return True if the port gets no short connections while no check runs.

    A page that is open in the user's browser would keep making such connections.
    """
    traffic = _PortTraffic({port})
    time.sleep(min(seconds, _LONGEST_QUIET_SECONDS))
    return not any(traffic.find_used_ports())


def _list_tcp_connections() -> list[tuple[int, int, int | None]]:
    """Return the local port, the remote port and the pid of each connection within this machine."""
    try:
        rows = [(entry.laddr, entry.raddr, entry.pid) for entry in psutil.net_connections("tcp")]
    except psutil.AccessDenied:
        # macOS shows a user only the connections that their own processes hold open.
        rows = []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                rows += [(entry.laddr, entry.raddr, process.pid) for entry in process.net_connections("tcp")]
    return [
        (local.port, remote.port, pid)
        for local, remote, pid in rows
        if local and remote and (local.ip == remote.ip or "127." in remote.ip)
    ]


def _connect(address: int | Path) -> socket.socket:
    if isinstance(address, int):
        return socket.create_connection(("localhost", address), timeout=_ANSWER_SECONDS)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_ANSWER_SECONDS)
        connection.connect(str(address))
        # Returning a duplicate lets the `with` block close the socket even if connecting fails.
        return connection.dup()


def _speaks_http(server: DevServer) -> bool:
    with suppress(OSError), _connect(server.address) as connection:
        connection.sendall(b"OPTIONS * HTTP/1.0\r\n\r\n")
        # A server that expects TLS answers with an alert, whose first byte is 21.
        return connection.recv(5).startswith((b"HTTP/", b"\x15"))
    return False
