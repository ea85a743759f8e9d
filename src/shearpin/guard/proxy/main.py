"""This is the entry point of the proxy's process.

The proxy reads its set-up from standard input, and exits when standard input closes. It writes its events
to standard output.
"""

import asyncio
import logging
import os
import resource
import socket
import sys
from asyncio import constants, selector_events, sslproto
from contextlib import suppress

from aiohttp import web

from shearpin.guard.events import GuardEvent
from shearpin.guard.proxy.server import ProxyServer
from shearpin.guard.proxy.state import ProxyState
from shearpin.guard.proxy_setup import ProxySetup

_NICENESS = 10
_READ_BYTES = 16_384
_LONGEST_LINE = 65_536
"""The most bytes in a request's first line. The limit is high because Telegram accepts a whole message in the URL."""


async def _serve(setup: ProxySetup) -> None:
    loop = asyncio.get_running_loop()
    # Standard input becomes readable only when the watchdog closes it or dies. Exit at once when it does.
    loop.add_reader(sys.stdin, os._exit, 0)
    pipe, _ = await loop.connect_write_pipe(asyncio.Protocol, sys.stdout.buffer)
    state = ProxyState(setup, pipe)
    # A handler is cancelled when its client disconnects, so that the upstream connection is closed too.
    server = web.Server(
        ProxyServer(state), handler_cancellation=True, access_log=None, max_line_size=_LONGEST_LINE
    )
    # The watchdog has opened the socket, and passes its descriptor as the last argument.
    inherited_socket = socket.socket(fileno=int(sys.argv[-1]))
    listening = await loop.create_server(server, sock=inherited_socket, backlog=1024)
    _lower_priority()
    state.report(GuardEvent("started"))
    await listening.serve_forever()


def _read_in_small_pieces() -> None:
    """Shrink asyncio's buffers. It holds 256 KB for each connection, twice with TLS, and has no setting for it."""
    for holder in (selector_events._SelectorTransport, sslproto.SSLProtocol):  # type: ignore[attr-defined]
        holder.max_size = _READ_BYTES
    kibibytes = _READ_BYTES // 1024
    constants.FLOW_CONTROL_HIGH_WATER_SSL_READ = kibibytes  # type: ignore[misc]


def _lower_priority() -> None:
    """Lower this process's priority, so that a flood cannot take the processor from the `stop` that would end it."""
    os.nice(_NICENESS)
    # Linux shares the processor between sessions first. This process has its own session, so lower that too.
    with suppress(OSError), open("/proc/self/autogroup", "w") as group:
        group.write(str(_NICENESS))


def _raise_descriptor_limit() -> None:
    """Allow more open files. A stream takes two descriptors, and macOS gives only 256 by default."""
    with suppress(ValueError, OSError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 10_240
        if hard > 0:  # On Linux, -1 means that there is no limit.
            wanted = min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def main() -> None:
    _read_in_small_pieces()
    # Turn logging off, because aiohttp's messages quote the request's path, which contains Telegram's token.
    logging.disable()
    _raise_descriptor_limit()
    asyncio.run(_serve(ProxySetup.model_validate_json(sys.stdin.buffer.readline())))
