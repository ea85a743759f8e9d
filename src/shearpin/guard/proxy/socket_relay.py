"""Relaying a chat service's WebSocket, and reading what comes down it whether or not the bot does."""

import asyncio
import json
import time
import zlib
from contextlib import nullcontext, suppress

import aiohttp
from aiohttp import WSMsgType, web
from yarl import URL

from shearpin.core.digests import digest
from shearpin.core.lenient_json import JsonObject
from shearpin.guard.proxy.chat_client import ChatClient
from shearpin.guard.proxy.chat_listener import ChatListener
from shearpin.guard.proxy.upstream import IncomingRequest, without
from shearpin.guard.windows import RecentDict

MESSAGE_LIMIT = 32_000_000
_BACKLOG = 8_000_000
"""Bytes that a bot may leave unread before it loses its connection."""
_FLUSH = b"\x00\x00\xff\xff"
_HANDSHAKE = {f"sec-websocket-{name}" for name in ("key", "version", "extensions", "protocol")}
_TRY_AGAIN = 4000
"""A code after which Discord lets a session resume. Those that only describe a failure may not be sent."""
Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


class SocketRelay:
    def __init__(self, line: ChatClient, listener: ChatListener) -> None:
        self._line, self._listener = line, listener
        self._named: RecentDict[str, URL] = RecentDict(100)
        """Only the upstream can add to these, by naming one in an answer."""

    def address(self, http: web.BaseRequest, named: str) -> str:
        """Where the bot connects to reach a socket that the upstream has named."""
        url = URL(named)
        path = f"/socket-{digest(str(url.origin()), 12)}"
        self._named[path] = url.origin()
        # Clients add their own `/?v=10`, so a bare origin stays bare.
        rest = url.raw_path_qs if url.raw_query_string else url.raw_path.rstrip("/")
        return f"ws://{http.host}/{self._line.route}{path}{rest}"

    async def handle(self, incoming: IncomingRequest) -> web.StreamResponse:
        line, http = self._line, incoming.http
        first = "/" + incoming.path.split("/")[1]
        if first in self._named:
            url = URL(str(self._named[first]).rstrip("/") + incoming.rest.removeprefix(first), encoded=True)
        else:
            url = URL(
                line.service.origin(line.origin, incoming.path, socket=True) + incoming.rest, encoded=True
            )
        if url.query.get("compress") not in (None, "zlib-stream"):
            # The guard cannot read zstd. Discord then sends plain text, which its clients take as well.
            url = url.without_query_params("compress")
        protocols = http.headers.get("Sec-WebSocket-Protocol", "").replace(",", " ").split()
        try:
            far = await line.upstream.connect(
                url, without(http.headers, _HANDSHAKE), protocols, MESSAGE_LIMIT
            )
        except aiohttp.WSServerHandshakeError as refusal:
            return web.Response(status=refusal.status if refusal.status >= 400 else 502)
        near = web.WebSocketResponse(
            protocols=protocols, max_msg_size=MESSAGE_LIMIT, compress=False, timeout=1
        )
        readable = url.query.get("encoding", "json") == "json"
        try:
            await near.prepare(http)
            with self._listener.socket_open() if readable else nullcontext():
                reader = (
                    _SocketDecoder(self, http, url.query.get("compress") == "zlib-stream")
                    if readable
                    else None
                )
                await _relay(near, far, reader)
        finally:
            await _close(far, near.close_code)
        await _close(near, far.close_code)
        return near

    def read(self, http: web.BaseRequest, text: str | bytes) -> bytes | None:
        """What to send in place of an event, if it must change."""
        event = JsonObject.parse(text)
        if message := self._line.service.in_socket(event):
            self._listener.hear(message, time.monotonic())
        if resume := event["d"].text("resume_gateway_url"):
            event["d"].raw["resume_gateway_url"] = self.address(http, resume)
            return json.dumps(event.raw).encode()
        return None


class _SocketDecoder:
    """Discord may compress each event, or the whole stream. A changed event goes back in the same form."""

    def __init__(self, sockets: SocketRelay, http: web.BaseRequest, stream: bool) -> None:
        self._sockets, self._http, self._stream = sockets, http, stream
        self._inflate, self._deflate, self._part = zlib.decompressobj(), zlib.compressobj(1), b""

    def feed(self, data: str | bytes) -> str | bytes | None:
        if isinstance(data, str):
            return (self._sockets.read(self._http, data) or b"").decode() or data
        if not self._stream:
            try:
                changed = self._sockets.read(self._http, zlib.decompressobj().decompress(data, MESSAGE_LIMIT))
            except zlib.error:
                return data
            return zlib.compress(changed) if changed else data
        self._part += self._inflate.decompress(data, MESSAGE_LIMIT)
        if len(self._part) >= MESSAGE_LIMIT:
            raise aiohttp.ClientPayloadError
        if not data.endswith(_FLUSH):
            return None
        event, self._part = self._part, b""
        event = self._sockets.read(self._http, event) or event
        return self._deflate.compress(event) + self._deflate.flush(zlib.Z_SYNC_FLUSH)


async def _relay(near: Socket, far: Socket, reader: _SocketDecoder | None) -> None:
    """Until either side closes."""
    waiting: asyncio.Queue[str | bytes | None] = asyncio.Queue()
    size = 0

    async def listen() -> None:
        nonlocal size
        while (frame := await far.receive()).type in (WSMsgType.TEXT, WSMsgType.BINARY):
            if size > _BACKLOG:
                return
            if (data := reader.feed(frame.data) if reader else frame.data) is not None:
                size += len(data)
                waiting.put_nowait(data)
        waiting.put_nowait(None)
        # The last events go first, if the bot is there to read them.
        await asyncio.sleep(1)

    async def down() -> None:
        nonlocal size
        while (data := await waiting.get()) is not None:
            await _send(near, data)
            size -= len(data)
        await _close(near, far.close_code)

    async def up() -> None:
        while (frame := await near.receive()).type in (WSMsgType.TEXT, WSMsgType.BINARY):
            await _send(far, frame.data)

    tasks = [asyncio.create_task(work()) for work in (listen, down, up)]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _send(socket: Socket, data: str | bytes) -> None:
    await (socket.send_str(data) if isinstance(data, str) else socket.send_bytes(data))


async def _close(socket: Socket, code: int | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(2):
            await socket.close(code=code if code and code not in (1005, 1006, 1015) else _TRY_AGAIN)
