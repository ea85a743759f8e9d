"""This module describes a listening server, and tells a dev server from a database."""

import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.regex import compile_lazily

_ANSWER_SECONDS = 5
_TLS_ALERT = b"\x15"
"""The first byte of an alert in the TLS protocol."""
# This pattern matches the names of programs and images that may speak HTTP, but never serve a project's code.
_DATA_SERVICES = compile_lazily(
    # Databases and search engines.
    r"postgres|pgbouncer|mysql|maria|mongo|redis|valkey|memcache|elasticsearch|opensearch|couch|cassandra"
    r"|clickhouse|cockroach|dynamodb|influx|neo4j|surreal|rethinkdb|meilisearch|typesense|qdrant|chroma|solr"
    # Stores, queues, and local copies of hosted services.
    r"|etcd|consul|minio|kafka|rabbit|nats|localstack|moto_server|azurite|firebase|emulator|mailhog|mailpit"
    r"|temporal|ollama|keycloak|supabase"
    # Programs that only forward a port.
    r"|docker|podman|rootless|conmon|kubectl|^ssh\b|cloud.sql.proxy"
    # Browser drivers.
    r"|selenium|chromedriver|geckodriver"
)


@dataclass(frozen=True)
class Server:
    """A process or a container that listens, and that was started in the user's checkout or uses its files."""

    address: int | Path
    """A TCP port, or the path of a Unix socket."""
    owner: str
    """The words that name the process or the container in a message, such as `process 4242`."""
    command: str
    program_name: str
    """The name of the process's program, or of the container's image."""
    runs_project_program: bool = False
    """True if the server's script or executable is one of the checkout's own files."""

    def describe_address(self) -> str:
        if isinstance(self.address, int):
            return f"port {self.address}"
        return f"the socket {self.address}"

    def may_be_dev_server(self) -> bool:
        """Guess without contacting the server, since a stray request can harm a program that does not speak HTTP."""
        return self.runs_project_program or not _DATA_SERVICES.search(self.program_name)

    def is_dev_server(self) -> bool:
        """Return True if the server runs the project's own program, or speaks HTTP as vite and uvicorn do."""
        return self.runs_project_program or (self.may_be_dev_server() and _speaks_http(self.address))


def _speaks_http(address: int | Path) -> bool:
    with suppress(OSError), _connect(address) as connection:
        connection.sendall(b"OPTIONS * HTTP/1.0\r\n\r\n")
        # A server that expects TLS answers a plain request with an alert.
        return connection.recv(5).startswith((b"HTTP/", _TLS_ALERT))
    return False


def _connect(address: int | Path) -> socket.socket:
    if isinstance(address, int):
        return socket.create_connection(("localhost", address), timeout=_ANSWER_SECONDS)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_ANSWER_SECONDS)
        connection.connect(str(address))
        # Returning a duplicate lets the `with` block close the socket even if connecting fails.
        return connection.dup()
