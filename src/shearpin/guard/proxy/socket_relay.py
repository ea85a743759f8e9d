"""This module relays a chat service's WebSocket, and reads its events whether or not the bot does."""

import asyncio
import json
import time
import zlib
from contextlib import suppress

import aiohttp
from aiohttp import WSMsgType, web
from yarl import URL

from shearpin.core.digests import digest
from shearpin.core.lenient_json import JsonObject
from shearpin.guard.proxy.chat_client import ChatClient
from shearpin.guard.proxy.chat_listener import ChatListener
from shearpin.guard.proxy.upstream import IncomingRequest, filter_headers
from shearpin.guard.windows import RecentDict

MESSAGE_LIMIT = 32_000_000
"""The most bytes that one WebSocket message may have."""
_MAX_UNREAD_BYTES = 8_000_000
"""A bot that leaves more than this many bytes unread loses its connection."""
_END_OF_COMPRESSED_EVENT = b"\x00\x00\xff\xff"
"""In a compressed stream, these bytes end each event."""
_HANDSHAKE_HEADERS = {f"sec-websocket-{name}" for name in ("key", "version", "extensions", "protocol")}
_RESUMABLE_CLOSE_CODE = 4000
"""This close code replaces the codes in `_UNSENDABLE_CODES`. Discord lets a session resume after it."""
_UNSENDABLE_CODES = (1005, 1006, 1015)
"""These close codes only describe a failure locally, and the protocol forbids sending them."""
Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


class SocketRelay:
    def __init__(self, client: ChatClient, listener: ChatListener) -> None:
        self._client, self._listener = client, listener
        self._known_origins: RecentDict[str, URL] = RecentDict(100)
        """The origin behind each relay path. Only the upstream can add one, by naming it in a response."""

    def make_relay_url(self, http: web.BaseRequest, service_url: str) -> str:
        """Return the URL on the guard through which the bot reaches a socket that the upstream has named."""
        url = URL(service_url)
        path = f"/socket-{digest(str(url.origin()), 12)}"
        self._known_origins[path] = url.origin()
        # Add no final slash to a URL that has no path, because clients append their own `/?v=10`.
        rest = url.raw_path_qs if url.raw_query_string else url.raw_path.rstrip("/")
        return f"ws://{http.host}/{self._client.route}{path}{rest}"

    async def handle(self, incoming: IncomingRequest) -> web.StreamResponse:
        """Connect the bot to the service's socket, and relay frames until either side closes.

        `incoming.rest` is the request's path and query, after the name of the service.
        """
        client, http = self._client, incoming.http
        relay_path = "/" + incoming.path.split("/")[1]
        if relay_path in self._known_origins:
            url = URL(
                str(self._known_origins[relay_path]).rstrip("/") + incoming.rest.removeprefix(relay_path),
                encoded=True,
            )
        else:
            url = URL(
                client.service.choose_origin(client.origin, incoming.path, socket=True) + incoming.rest,
                encoded=True,
            )
        if url.query.get("compress") not in (None, "zlib-stream"):
            # Drop the parameter, because the guard cannot read zstd. Discord then sends plain text, which its
            # clients accept too.
            url = url.without_query_params("compress")
        protocols = http.headers.get("Sec-WebSocket-Protocol", "").replace(",", " ").split()
        try:
            service_socket = await client.upstream.connect(
                url, filter_headers(http.headers, _HANDSHAKE_HEADERS), protocols, MESSAGE_LIMIT
            )
        except aiohttp.WSServerHandshakeError as refusal:
            return web.Response(status=refusal.status if refusal.status >= 400 else 502)
        bot_socket = web.WebSocketResponse(
            protocols=protocols, max_msg_size=MESSAGE_LIMIT, compress=False, timeout=1
        )
        readable = url.query.get("encoding", "json") == "json"
        try:
            await bot_socket.prepare(http)
            if readable:
                decoder = _SocketDecoder(self, http, is_stream=url.query.get("compress") == "zlib-stream")
                with self._listener.track_socket():
                    await _relay(bot_socket, service_socket, decoder)
            else:
                await _relay(bot_socket, service_socket, decoder=None)
        finally:
            await _close(service_socket, bot_socket.close_code)
        await _close(bot_socket, service_socket.close_code)
        return bot_socket

    def read_event(self, http: web.BaseRequest, text: str | bytes) -> bytes | None:
        """Pass any message in an event to the listener. Return a replacement for the event if it must change."""
        event = JsonObject.parse(text)
        if message := self._client.service.read_socket_event(event):
            self._listener.handle_message(message, time.monotonic())
        # Discord names another URL for reconnecting. Replace it, so that the bot reconnects through the guard.
        discord_payload = event["d"]
        if resume := discord_payload.text("resume_gateway_url"):
            discord_payload.raw["resume_gateway_url"] = self.make_relay_url(http, resume)
            return json.dumps(event.raw).encode()
        return None


class _SocketDecoder:
    """Decompresses a socket's events for the guard to read, and compresses a changed event in the same way.

    Discord may compress each event separately, or the whole stream (`is_stream`).
    """

    def __init__(self, socket_relay: SocketRelay, http: web.BaseRequest, is_stream: bool) -> None:
        self._socket_relay, self._http, self._is_stream = socket_relay, http, is_stream
        self._inflate = zlib.decompressobj()
        self._deflate = zlib.compressobj(level=1)
        self._partial_event = b""

    def feed(self, data: str | bytes) -> str | bytes | None:
        """Return the data to send to the bot, or None if the event is not complete yet."""
        if isinstance(data, str):
            changed = self._socket_relay.read_event(self._http, data)
            return changed.decode() if changed else data
        if not self._is_stream:
            try:
                changed = self._socket_relay.read_event(
                    self._http, zlib.decompressobj().decompress(data, MESSAGE_LIMIT)
                )
            except zlib.error:
                return data
            if changed:
                return zlib.compress(changed)
            return data
        self._partial_event += self._inflate.decompress(data, MESSAGE_LIMIT)
        if len(self._partial_event) >= MESSAGE_LIMIT:
            raise aiohttp.ClientPayloadError
        if not data.endswith(_END_OF_COMPRESSED_EVENT):
            return None
        event, self._partial_event = self._partial_event, b""
        event = self._socket_relay.read_event(self._http, event) or event
        return self._deflate.compress(event) + self._deflate.flush(zlib.Z_SYNC_FLUSH)


async def _relay(bot_socket: Socket, service_socket: Socket, decoder: _SocketDecoder | None) -> None:
    """Copy frames in both directions until either side closes."""
    waiting: asyncio.Queue[str | bytes | None] = asyncio.Queue()
    unread_bytes = 0

    async def receive_from_service() -> None:
        nonlocal unread_bytes
        while (frame := await service_socket.receive()).type in (WSMsgType.TEXT, WSMsgType.BINARY):
            if unread_bytes > _MAX_UNREAD_BYTES:
                return
            data = decoder.feed(frame.data) if decoder else frame.data
            if data is not None:
                unread_bytes += len(data)
                waiting.put_nowait(data)
        waiting.put_nowait(None)  # None tells `send_to_bot` that the service has closed its socket.
        # Give the bot a moment to read the last events before the relay ends.
        await asyncio.sleep(1)

    async def send_to_bot() -> None:
        nonlocal unread_bytes
        while (data := await waiting.get()) is not None:
            await _send(bot_socket, data)
            unread_bytes -= len(data)
        await _close(bot_socket, service_socket.close_code)

    async def send_to_service() -> None:
        while (frame := await bot_socket.receive()).type in (WSMsgType.TEXT, WSMsgType.BINARY):
            await _send(service_socket, frame.data)

    tasks = [asyncio.create_task(work()) for work in (receive_from_service, send_to_bot, send_to_service)]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _send(socket: Socket, data: str | bytes) -> None:
    if isinstance(data, str):
        await socket.send_str(data)
    else:
        await socket.send_bytes(data)


async def _close(socket: Socket, code: int | None) -> None:
    if not code or code in _UNSENDABLE_CODES:
        code = _RESUMABLE_CLOSE_CODE
    with suppress(TimeoutError):
        async with asyncio.timeout(2):
            await socket.close(code=code)
