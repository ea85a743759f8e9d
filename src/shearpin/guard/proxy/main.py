"""The proxy's start. Its set-up comes on standard input, whose closing ends it; it reports on standard output."""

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
_PIECE = 16_384
_LONGEST_LINE = 65_536
"""Telegram takes a whole message in the query."""


async def _serve(setup: ProxySetup) -> None:
    loop = asyncio.get_running_loop()
    loop.add_reader(sys.stdin, os._exit, 0)
    line, _ = await loop.connect_write_pipe(asyncio.Protocol, sys.stdout.buffer)
    hub = ProxyState(setup, line)
    # Cancelled when its client leaves, so that the upstream is closed too.
    server = web.Server(
        ProxyServer(hub), handler_cancellation=True, access_log=None, max_line_size=_LONGEST_LINE
    )
    listening = await loop.create_server(server, sock=socket.socket(fileno=int(sys.argv[-1])), backlog=1024)
    _give_way()
    hub.tell(GuardEvent("started"))
    await listening.serve_forever()


def _read_in_small_pieces() -> None:
    """asyncio holds 256 KB for each connection, twice over with TLS, and has no setting for it."""
    for holder in (selector_events._SelectorTransport, sslproto.SSLProtocol):  # type: ignore[attr-defined]
        holder.max_size = _PIECE
    constants.FLOW_CONTROL_HIGH_WATER_SSL_READ = _PIECE // 1024  # type: ignore[misc]


def _give_way() -> None:
    """A flood must not take the processor from the `stop` that would end it."""
    os.nice(_NICENESS)
    # Linux shares the processor between sessions first, and this process has its own.
    with suppress(OSError), open("/proc/self/autogroup", "w") as group:
        group.write(str(_NICENESS))


def main() -> None:
    _read_in_small_pieces()
    # aiohttp's messages quote the path, and so Telegram's token.
    logging.disable()
    # A stream takes two descriptors, and macOS gives 256 unless asked.
    with suppress(ValueError, OSError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (max(soft, min(10_240, hard if hard > 0 else 10_240)), hard)
        )
    asyncio.run(_serve(ProxySetup.model_validate_json(sys.stdin.buffer.readline())))
