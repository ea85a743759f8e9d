"""This module sends requests to the upstreams, and builds the responses that go back to the bot."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import lru_cache
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from shearpin.guard.proxy.state import ProxyState

_HOP_BY_HOP_HEADERS = {
    *("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "host", "expect"),
    *("proxy-authenticate", "proxy-authorization", "proxy-connection"),
}
_ENCODING_HEADERS = {"content-length", "content-encoding"}
_CONNECT_TIMEOUT_SECONDS = 30
_READ_BUFFER_BYTES = 4096


class IncomingRequest(NamedTuple):
    """A request from the bot."""

    http: web.BaseRequest
    route: str
    rest: str
    """The path and query after the route's name, as they were sent."""
    path: str
    """The same path decoded, with no empty segment."""
    body: bytearray


class UpstreamClient:
    def __init__(self, state: ProxyState) -> None:
        self._state = state
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),  # Zero allows any number of connections.
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_TIMEOUT_SECONDS),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            read_bufsize=_READ_BUFFER_BYTES,
        )

    @asynccontextmanager
    async def send(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes, *, decode: bool
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Yield the response. Leaving the context early closes the connection, which makes a model stop writing."""
        self._refuse_if_stopped()
        async with self._session.request(
            method,
            url,
            headers=headers,
            data=body or None,
            allow_redirects=False,
            auto_decompress=decode,
            proxy=_find_forward_proxy(url.origin()),
        ) as upstream_response:
            yield upstream_response

    def forward(
        self, incoming: IncomingRequest, origin: str, *, decode: bool, body: bytes | None = None
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        """Send the bot's request on, with `body` in place of its own if given.

        Set `decode` if the guard will read the response, which then arrives uncompressed.
        """
        headers = filter_headers(incoming.http.headers, _ENCODING_HEADERS)
        if decode:
            headers["Accept-Encoding"] = "identity"
        url = URL(origin + incoming.rest, encoded=True)
        if body is None:
            body = bytes(incoming.body)
        return self.send(incoming.http.method, url, headers, body, decode=decode)

    async def pass_through(
        self, incoming: IncomingRequest, origin: str, body: bytes | None = None
    ) -> web.StreamResponse:
        async with self.forward(incoming, origin, decode=False, body=body) as upstream_response:
            response = web.StreamResponse(
                status=upstream_response.status,
                reason=upstream_response.reason,
                headers=filter_headers(upstream_response.headers),
            )
            await response.prepare(incoming.http)
            async for data in upstream_response.content.iter_any():
                await response.write(data)
            return response

    async def connect(
        self, url: URL, headers: Mapping[str, str], protocols: list[str], limit: int
    ) -> aiohttp.ClientWebSocketResponse:
        """Open a WebSocket. `limit` is the most bytes in one message."""
        self._refuse_if_stopped()
        proxy = _find_forward_proxy(url.origin().with_scheme(url.scheme.replace("ws", "http")))
        return await self._session.ws_connect(
            url, headers=headers, protocols=protocols, max_msg_size=limit, proxy=proxy
        )

    async def close(self) -> None:
        await self._session.close()

    def _refuse_if_stopped(self) -> None:
        if self._state.stopped:
            raise asyncio.CancelledError


def filter_headers(headers: CIMultiDictProxy[str], names: set[str] | None = None) -> CIMultiDict[str]:
    """Return the headers without `names`, and without those that apply to only one connection."""
    left_out = _HOP_BY_HOP_HEADERS | (names or set())
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in left_out)


def copy_decoded_headers(upstream_response: aiohttp.ClientResponse) -> CIMultiDict[str]:
    """Return the headers to pass on for a response whose body the guard has decoded."""
    return filter_headers(upstream_response.headers, _ENCODING_HEADERS)


def copy_response(upstream_response: aiohttp.ClientResponse, body: bytes) -> web.Response:
    """Return a response with the upstream's status and headers, and with this decoded body."""
    return web.Response(
        status=upstream_response.status,
        reason=upstream_response.reason,
        headers=copy_decoded_headers(upstream_response),
        body=body,
    )


def make_json_response(
    status: int, body: Mapping[str, object], *, forbids_retry: bool = True
) -> web.Response:
    # Give no charset, because discord.py parses JSON only under exactly this type.
    headers = {"Content-Type": "application/json"}
    if forbids_retry and status >= 400:
        headers["x-should-retry"] = "false"
    return web.Response(status=status, body=json.dumps(body).encode(), headers=headers)


def make_error_response(status: int, message: str, *, forbids_retry: bool = True) -> web.Response:
    """Return an error of the guard's own. The message is repeated in each field that some client reads.

    With `forbids_retry`, the error tells the client not to retry.
    """
    text = f"Shearpin's guard: {message}"
    error = {"type": "invalid_request_error" if forbids_retry else "api_error", "message": text}
    return make_json_response(
        status,
        {"ok": False, "error": error, "message": text, "description": text},
        forbids_retry=forbids_retry,
    )


async def read_limited(stream: aiohttp.StreamReader, limit: int) -> bytes:
    """Read a stream to its end, or until a little more than `limit` bytes have been read."""
    data = bytearray()
    while len(data) <= limit and (more := await stream.readany()):
        data += more
    return bytes(data)


@lru_cache(64)
def _find_forward_proxy(origin: URL) -> str | None:
    """Return the user's own forward proxy for an origin, if they have one."""
    host = origin.host or ""
    local = host in ("localhost", "::1") or host.startswith("127.")
    if local or proxy_bypass(host):
        return None
    return getproxies().get(origin.scheme)
