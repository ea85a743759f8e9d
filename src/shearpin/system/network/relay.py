"""This module holds a job's connections to the gate, and copies bytes between them and the real servers.

A job is a sandboxed command, and the gate is this process, which makes the job's connections from outside.
"""

import asyncio
import socket
import ssl
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import NamedTuple

CHUNK_BYTES = 1 << 16
MAX_CONNECTIONS = 2000
CONNECTION_ERRORS = (OSError, EOFError, ValueError, asyncio.LimitOverrunError)
"""What a lost connection, a timeout or a malformed message raises."""
_TLS_HANDSHAKE = b"\x16\x03"
"""A TLS greeting (ClientHello) starts with these bytes."""
_MAX_GREETING_BYTES = 1 << 18
_FLUSH_SECONDS = 2


class Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def send(self, data: bytes) -> None:
        self.writer.write(data)
        await self.writer.drain()


Handler = Callable[[Connection], Awaitable[None]]


class Relay:
    def __init__(self) -> None:
        self._servers: list[asyncio.Server] = []
        self._open: set[Connection] = set()
        self._sending: set[Connection] = set()
        """The connections on which the job may have sent something that has not been passed on yet."""

    async def serve(self, listener: socket.socket, handle: Handler) -> None:
        """Start passing each new connection to `handle`. An error on one connection does not affect the
        others.
        """

        async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            client = Connection(reader, writer)
            self._open.add(client)
            self._sending.add(client)
            try:
                with closing(writer), suppress(*CONNECTION_ERRORS):
                    if len(self._open) <= MAX_CONNECTIONS:
                        await handle(client)
            finally:
                self._open.discard(client)
                self._sending.discard(client)

        self._servers.append(await asyncio.start_server(accept, sock=listener, backlog=MAX_CONNECTIONS))

    async def join(
        self, client: Connection, server: Connection, check_name: Callable[[str], None] | None = None
    ) -> None:
        """Copy both ways until both sides have ended. `check_name` gets the name in a TLS greeting, and may raise."""

        async def upload() -> None:
            # Make each `send` wait until the kernel has its bytes, so that none are lost if the gate exits next.
            server.writer.transport.set_write_buffer_limits(1)
            if check_name:
                await server.send(await _read_greeting(client, check_name))
            await copy(client, server)
            self._sending.discard(client)

        await self.exchange(server, upload(), copy(server, client))

    async def exchange(self, server: Connection, upload: Awaitable[None], download: Awaitable[None]) -> None:
        """Run both directions of a connection to a server. If one fails, end the other."""
        tasks = [asyncio.ensure_future(direction) for direction in (upload, download)]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            server.writer.close()

    def mark_sent(self, client: Connection) -> None:
        self._sending.discard(client)

    async def flush(self) -> None:
        """Wait briefly, so that what the job sent just before it exited still reaches the servers."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_FLUSH_SECONDS):
                # A new connection takes a few rounds of the event loop to reach its handler.
                for _ in range(10):
                    await asyncio.sleep(0)
                while self._sending:
                    await asyncio.sleep(0.002)


async def copy(source: Connection, destination: Connection) -> None:
    while data := await source.reader.read(CHUNK_BYTES):
        await destination.send(data)
    if destination.writer.can_write_eof():
        destination.writer.write_eof()
    else:
        # A TLS connection to the user's proxy cannot be closed in one direction only.
        destination.writer.close()


async def _read_greeting(client: Connection, check_name: Callable[[str], None]) -> bytes:
    """Return the client's first bytes. If they are a TLS greeting that names a server, check that name first.

    One server often hosts many sites, and this name says which of them the client wants.
    """
    data = await client.reader.read(CHUNK_BYTES)
    if data == _TLS_HANDSHAKE[:1]:
        data += await client.reader.read(CHUNK_BYTES)
    if not data.startswith(_TLS_HANDSHAKE):
        return data
    # Let OpenSSL read the greeting as a server would. It reports the name, and then fails for lack of a certificate.
    names: list[str | None] = []
    context, received = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda _connection, name, _context: names.append(name)
    server = context.wrap_bio(received, ssl.MemoryBIO(), server_side=True)
    received.write(data)
    while _needs_more(server):
        more = await client.reader.read(CHUNK_BYTES)
        if not more or len(data) > _MAX_GREETING_BYTES:
            break
        received.write(more)
        data += more
    if not names:
        raise ValueError("the TLS greeting cannot be read")
    if names[0]:
        check_name(names[0])
    return data


def _needs_more(server: ssl.SSLObject) -> bool:
    try:
        server.do_handshake()
    except ssl.SSLError as error:
        return isinstance(error, ssl.SSLWantReadError)
    return False
