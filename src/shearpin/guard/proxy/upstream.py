"""Requests to the upstreams, and passing their answers on."""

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

_ONE_HOP = {
    *("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "host", "expect"),
    *("proxy-authenticate", "proxy-authorization", "proxy-connection"),
}
_OF_THE_BYTES = {"content-length", "content-encoding"}
_CONNECT_TIMEOUT = 30
_BUFFER = 4096


class IncomingRequest(NamedTuple):
    """A request of the bot's."""

    http: web.BaseRequest
    route: str
    rest: str
    """The path and query after the route's name, as they were sent."""
    path: str
    """The same path decoded, with no empty segment."""
    body: bytearray


class UpstreamClient:
    def __init__(self, hub: ProxyState) -> None:
        self._hub = hub
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_TIMEOUT),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            read_bufsize=_BUFFER,
        )

    @asynccontextmanager
    async def send(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes, *, decode: bool
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Leaving before the answer has ended closes the connection, so a model stops writing."""
        self._refuse_if_stopped()
        async with self._session.request(
            method,
            url,
            headers=headers,
            data=body or None,
            allow_redirects=False,
            auto_decompress=decode,
            proxy=_proxy(url.origin()),
        ) as answer:
            yield answer

    def forward(
        self, incoming: IncomingRequest, origin: str, *, decode: bool, body: bytes | None = None
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        """With `decode`, the guard means to read the answer."""
        headers = without(incoming.http.headers, _OF_THE_BYTES)
        if decode:
            headers["Accept-Encoding"] = "identity"
        url = URL(origin + incoming.rest, encoded=True)
        return self.send(
            incoming.http.method, url, headers, bytes(incoming.body) if body is None else body, decode=decode
        )

    async def pass_through(
        self, incoming: IncomingRequest, origin: str, body: bytes | None = None
    ) -> web.StreamResponse:
        async with self.forward(incoming, origin, decode=False, body=body) as answer:
            response = web.StreamResponse(
                status=answer.status, reason=answer.reason, headers=without(answer.headers)
            )
            await response.prepare(incoming.http)
            async for data in answer.content.iter_any():
                await response.write(data)
            return response

    async def connect(
        self, url: URL, headers: Mapping[str, str], protocols: list[str], limit: int
    ) -> aiohttp.ClientWebSocketResponse:
        self._refuse_if_stopped()
        proxy = _proxy(url.origin().with_scheme(url.scheme.replace("ws", "http")))
        return await self._session.ws_connect(
            url, headers=headers, protocols=protocols, max_msg_size=limit, proxy=proxy
        )

    async def close(self) -> None:
        await self._session.close()

    def _refuse_if_stopped(self) -> None:
        if self._hub.stopped:
            raise asyncio.CancelledError


def without(headers: CIMultiDictProxy[str], names: set[str] | None = None) -> CIMultiDict[str]:
    left_out = _ONE_HOP | (names or set())
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in left_out)


def rewritten(answer: aiohttp.ClientResponse) -> CIMultiDict[str]:
    """The headers of an answer whose body the guard has decoded."""
    return without(answer.headers, _OF_THE_BYTES)


def answered(answer: aiohttp.ClientResponse, body: bytes) -> web.Response:
    return web.Response(status=answer.status, reason=answer.reason, headers=rewritten(answer), body=body)


def json_answer(status: int, body: Mapping[str, object], *, final: bool = True) -> web.Response:
    # No charset: discord.py reads JSON only under exactly this type.
    headers = {"Content-Type": "application/json"} | (
        {"x-should-retry": "false"} if final and status >= 400 else {}
    )
    return web.Response(status=status, body=json.dumps(body).encode(), headers=headers)


def problem(status: int, message: str, *, final: bool = True) -> web.Response:
    """An error of the guard's own, with its message where each of the clients looks."""
    said = f"Shearpin's guard: {message}"
    error = {"type": "invalid_request_error" if final else "api_error", "message": said}
    return json_answer(
        status, {"ok": False, "error": error, "message": said, "description": said}, final=final
    )


async def read(stream: aiohttp.StreamReader, limit: int) -> bytes:
    """All of it, or a little more than `limit` bytes."""
    data = bytearray()
    while len(data) <= limit and (more := await stream.readany()):
        data += more
    return bytes(data)


@lru_cache(64)
def _proxy(origin: URL) -> str | None:
    """The user's own forward proxy, if they have one."""
    host = origin.host or ""
    local = host in ("localhost", "::1") or host.startswith("127.")
    return None if local or proxy_bypass(host) else getproxies().get(origin.scheme)
