"""Noticing that a check talks to a server that the user started on their own checkout.

Such a server shows the user's files, so the check's answer would say nothing about the snapshot. A database is no such
server, wherever it was started, and a server that no check uses does no harm.

A connection counts as the check's if one of the check's processes is seen to hold it. A short one is seen only after
it has closed, with no owner. Those count if they come with two runs of the check, and not while no check runs.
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

T = TypeVar("T")
Connection = tuple[int, int]
"""The port of the server, and the port of its client."""

_SECONDS_BETWEEN_LOOKS = 0.3
_LONGEST_QUIET_SECONDS = 10
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php")
_INTERPRETER = re.compile(r"(python|node|ruby|php|perl|bun|deno)[\d.]*")
_DATA_SERVICES = re.compile(
    r"postgres|pgbouncer|mysql|maria|mongo|redis|valkey|memcache|elasticsearch|opensearch|couch|cassandra|clickhouse"
    r"|cockroach|dynamodb|influx|neo4j|surreal|rethinkdb|meilisearch|typesense|qdrant|chroma|etcd|consul|minio|kafka"
    r"|rabbit|nats|localstack|moto_server|azurite|firebase|emulator|mailhog|mailpit|temporal|ollama|docker|podman|rootless"
    r"|kubectl|^ssh\b|cloud.sql.proxy|selenium|chromedriver|geckodriver"
)


@dataclass(frozen=True)
class Server:
    pid: int
    port: int
    command: str


class DevServers:
    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout
        self._is_local: dict[int, bool] = {}
        """For each process that has been looked at, whether it runs in or from the user's checkout."""
        self._serves_checkout: dict[Server, bool] = {}

    def watch(self, job: Callable[[Callable[[], None]], T]) -> tuple[T, Server | None]:
        """Run a job, which calls its argument now and then. Returns its result, and any such server that it used."""
        servers = {
            server.port: server for server in self._listening() if self._serves_checkout.get(server, True)
        }
        if not servers:
            return job(lambda: None), None
        started, traffic = time.monotonic(), _Traffic(set(servers))
        result = job(traffic.look)
        seconds = time.monotonic() - started
        certain, possible = traffic.ports_used()
        for port in certain | possible:
            if not self._is_dev_server(servers[port]):
                continue
            if port in certain:
                return result, servers[port]
            if _is_quiet(port, seconds):
                traffic = _Traffic({port})
                result = job(traffic.look)
                if any(traffic.ports_used()):
                    return result, servers[port]
        return result, None

    def _listening(self) -> list[Server]:
        pids = [pid for pid in psutil.pids() if pid != os.getpid()]
        known = self._is_local
        self._is_local = {pid: known[pid] if pid in known else self._runs_in_checkout(pid) for pid in pids}
        found = []
        for pid in (pid for pid, is_local in self._is_local.items() if is_local):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                listeners = [
                    each for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN
                ]
                found += [Server(pid, each.laddr.port, " ".join(process.cmdline())) for each in listeners]
        return found

    def _runs_in_checkout(self, pid: int) -> bool:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            folder, words = process.cwd(), (word.rpartition("=")[2] for word in process.cmdline())
            places = [folder, *(os.path.normpath(os.path.join(folder, word)) for word in words)]
            return any(f"{place}/".startswith(f"{self._checkout}/") for place in places)
        return False

    def _is_dev_server(self, server: Server) -> bool:
        if server not in self._serves_checkout:
            self._serves_checkout[server] = self._examine(server)
        return self._serves_checkout[server]

    def _examine(self, server: Server) -> bool:
        try:
            process = psutil.Process(server.pid)
            words, folder, executable = process.cmdline(), process.cwd(), process.exe()
        except psutil.Error:
            return False
        scripts = [word for word in words if word.endswith(_SCRIPTS) and not word.startswith("-")]
        program = Path(os.path.normpath(os.path.join(folder, scripts[0] if scripts else executable)))
        is_installed = bool({"node_modules", "site-packages", "bin"} & set(program.parts))
        if not is_installed and program.is_relative_to(self._checkout):
            return True
        # Any other program, such as vite or uvicorn, serves the folder that it was started in.
        return not _DATA_SERVICES.search(_program_name(words)) and _speaks_http(server)


def _program_name(words: list[str]) -> str:
    """The name of a program or, for an interpreter, of the script, module or archive that it runs."""
    names = [os.path.basename(word) for word in " ".join(words).lower().split() if not word.startswith("-")]
    if names and names[0] == "java":
        return " ".join(names)
    if names and _INTERPRETER.fullmatch(names[0]):
        names = names[1:]
    return names[0] if names else ""


class _Traffic:
    """The connections to some ports that are made from now on, and who made them."""

    def __init__(self, ports: set[int]) -> None:
        self._ports, self._next_look = ports, 0.0
        self._ours: set[Connection] = set()
        self._seen: set[Connection] = set()
        self._others = set(self._connections())

    def look(self) -> None:
        if time.monotonic() < self._next_look:
            return
        for connection, client in self._connections().items():
            self._seen.add(connection)
            with suppress(psutil.Error):
                if client and psutil.Process() in psutil.Process(client).parents():
                    self._ours.add(connection)
                elif client:
                    self._others.add(connection)
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS

    def ports_used(self) -> tuple[set[int], set[int]]:
        """Those that the job certainly used, and those that a client of unknown owner did."""
        self._next_look = 0.0
        self.look()
        return {port for port, _ in self._ours}, {port for port, _ in self._seen - self._others}

    def _connections(self) -> dict[Connection, int | None]:
        """Each with the process of its client, if that still holds it."""
        found: dict[Connection, int | None] = {}
        for local, remote, pid in _tcp_table():
            if remote in self._ports:
                found[remote, local] = pid
            elif local in self._ports:
                found.setdefault((local, remote), None)
        return found


def _is_quiet(port: int, seconds: float) -> bool:
    """Whether short connections stay away while no check runs. A page in the user's browser would keep making them."""
    traffic = _Traffic({port})
    time.sleep(min(seconds, _LONGEST_QUIET_SECONDS))
    return not any(traffic.ports_used())


def _tcp_table() -> list[tuple[int, int, int | None]]:
    """The local port, the remote port and the process of each connection within this machine."""
    try:
        rows = [(each.laddr, each.raddr, each.pid) for each in psutil.net_connections("tcp")]
    except psutil.AccessDenied:
        # macOS shows a user only the connections that their own processes hold open.
        rows = []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                rows += [(each.laddr, each.raddr, process.pid) for each in process.net_connections("tcp")]
    return [
        (local.port, remote.port, pid)
        for local, remote, pid in rows
        if local and remote and (local.ip == remote.ip or "127." in remote.ip)
    ]


def _speaks_http(server: Server) -> bool:
    with suppress(OSError), socket.create_connection(("localhost", server.port), timeout=5) as connection:
        connection.sendall(b"OPTIONS * HTTP/1.0\r\n\r\n")
        # A server that expects TLS answers with an alert, whose first byte is 21.
        return connection.recv(5).startswith((b"HTTP/", b"\x15"))
    return False
