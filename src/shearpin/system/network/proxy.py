"""This module is the HTTP proxy that the proxy variables of a sandboxed command (the job) name.

A connection carries one tunnel or one plain request. If it carried a second request, the user's own proxy would
send that to any host.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from shearpin.core.network_entries import normalise_host, split_port
from shearpin.system.network.outbound import HostRefused, Outbound
from shearpin.system.network.relay import CHUNK_BYTES, CONNECTION_ERRORS, Connection, Relay, copy
from shearpin.system.network.this_machine import is_loopback

_HEAD_SECONDS = 60
_END_OF_HEAD = b"\r\n\r\n"
# These match the first line of a request, as in `CONNECT example.com:443 HTTP/1.1`, and a header, as in `Accept: */*`.
_REQUEST_LINE = r"([A-Z]+) ([!-~]+) (HTTP/1\.[01])"
_HEADER = r"([\w!#$%&'*+.^`|~-]+):([^\r\n\0]*)"
# This matches a header of an answer that is about the connection, as in `Connection: keep-alive`.
_CONNECTION_HEADER = rb"(?i)\r\n((proxy-)?connection|keep-alive):[^\r]*"
_CHUNK_SIZE = rb"[0-9a-fA-F]{1,15}"
_REPLACED_HEADERS = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization", "upgrade")


class ProxyRequest(NamedTuple):
    method: str
    version: str
    authority: str
    """The host and the port, as the client wrote them."""
    host: str
    port: int
    path: str
    headers: list[tuple[str, str]]
    body_bytes: int | None
    """None stands for a body that comes in chunks."""


class HttpProxy:
    def __init__(self, outbound: Outbound, relay: Relay) -> None:
        self._outbound, self._relay = outbound, relay
        self.connect_inside: Callable[[str, int], Awaitable[Connection]] | None = None
        """If the job has a loopback of its own, this connects to a port on it."""

    async def handle(self, client: Connection) -> None:
        try:
            head = await asyncio.wait_for(client.reader.readuntil(_END_OF_HEAD), _HEAD_SECONDS)
            request = _parse_request(head.decode("latin-1"))
        except (ValueError, asyncio.LimitOverrunError):
            await _answer(client, "400 Bad Request", "its proxy cannot read this request")
            return
        try:
            server, login = await self._connect(request)
        except HostRefused as error:
            await _answer(client, "403 Forbidden", str(error))
            return
        except CONNECTION_ERRORS as error:
            problem = str(error) or "it does not answer"
            await _answer(client, "502 Bad Gateway", f"{request.authority} cannot be reached: {problem}")
            return
        if request.method == "CONNECT":
            client.writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            check_name = self._outbound.make_name_check(normalise_host(request.host) or "", request.port)
            await self._relay.join(client, server, check_name)
        else:
            server.writer.write(_format_request(request, login))
            await self._relay.exchange(
                server, self._upload(request, client, server), _download(server, client)
            )

    async def _connect(self, request: ProxyRequest) -> tuple[Connection, str | None]:
        """Connect to the request's server or, if the request must go through the user's proxy, to that
        proxy.

        Return the connection and the header that logs in to the user's proxy. The header is None unless
        the request is to be written to that proxy.
        """
        outbound, port = self._outbound, request.port
        host = normalise_host(request.host) or ""
        address = outbound.hosts_file.get(host, host)
        if self.connect_inside and is_loopback(address) and not outbound.allow_list.allows(host, port):
            # A client that ignores NO_PROXY sends even the requests for the job's own servers here.
            with suppress(OSError):
                return await self.connect_inside(address, port), None
        outbound.require_allowed(request.host, port)
        is_tunnel = request.method == "CONNECT"
        proxy = outbound.choose_proxy("https" if is_tunnel and port != 80 else "http", host, port)
        if proxy and proxy.speaks_http and not is_tunnel:
            # Pass the request on as it is, because many proxies allow no tunnel to a plain port.
            return await proxy.connect(), proxy.format_login()
        return await outbound.connect(host, port, proxy), None

    async def _upload(self, request: ProxyRequest, client: Connection, server: Connection) -> None:
        """Copy the request's body, and nothing after it."""
        # A server may answer and hang up before it has read the body. Its answer must still reach the client.
        with suppress(ConnectionError):
            if request.body_bytes is None:
                await _copy_chunks(client, server)
            else:
                await _copy_exactly(client, server, request.body_bytes)
        self._relay.mark_sent(client)
        # Discard whatever follows, such as a second request.
        while await client.reader.read(CHUNK_BYTES):
            pass


def _parse_request(head: str) -> ProxyRequest:
    first, *lines = head.removesuffix("\r\n\r\n").split("\r\n")
    request_line = re.fullmatch(_REQUEST_LINE, first)
    matches = [re.fullmatch(_HEADER, line, re.ASCII) for line in lines]
    if not request_line or not all(matches):
        raise ValueError("malformed head")
    method, target, version = request_line.groups()
    headers = [(match[1], match[2].strip(" \t")) for match in matches if match]
    authority, path, default_port = target, "", None
    if method != "CONNECT":
        url = urlsplit(target)
        if url.scheme != "http":
            raise ValueError("only http needs no tunnel")
        authority, default_port = url.netloc.rpartition("@")[2], 80
        path = "/" + target[len("http://") + len(url.netloc) :].removeprefix("/")
    host, port = split_port(authority)
    port = port or default_port
    if not port or not normalise_host(host):
        raise ValueError("malformed target")
    return ProxyRequest(method, version, authority, host, port, path, headers, _measure_body(headers))


def _measure_body(headers: list[tuple[str, str]]) -> int | None:
    """Return the body's length, or None if it comes in chunks. Raise if two servers could read that differently."""
    names = ("content-length", "transfer-encoding")
    match [(name.lower(), value.lower()) for name, value in headers if name.lower() in names]:
        case []:
            return 0
        case [("transfer-encoding", "chunked")]:
            return None
        case [("content-length", digits)] if digits.isdecimal():
            return int(digits)
    raise ValueError("the body's length is unclear")


def _format_request(request: ProxyRequest, proxy_login: str | None) -> bytes:
    """Write the head for the server or, with `proxy_login`, for the user's proxy."""
    target = request.path if proxy_login is None else f"http://{request.authority}{request.path}"
    kept = [
        f"{name}: {value}\r\n" for name, value in request.headers if name.lower() not in _REPLACED_HEADERS
    ]
    start = f"{request.method} {target} {request.version}\r\nHost: {request.authority}\r\n"
    return "".join([start, *kept, proxy_login or "", "Connection: close\r\n\r\n"]).encode("latin-1")


async def _copy_exactly(source: Connection, destination: Connection, count: int) -> None:
    while count:
        data = await source.reader.read(min(count, CHUNK_BYTES))
        if not data:
            raise EOFError
        await destination.send(data)
        count -= len(data)


async def _copy_chunks(client: Connection, server: Connection) -> None:
    """Copy a body that comes in chunks.

    Each chunk's size line is written anew, so that the server cannot disagree with this proxy about where
    the body ends.
    """
    size = None
    while size != 0:
        digits = (await client.reader.readuntil(b"\r\n")).partition(b";")[0].strip()
        if not re.fullmatch(_CHUNK_SIZE, digits):
            raise ValueError("malformed chunk")
        size = int(digits, 16)
        await server.send(b"%x\r\n" % size)
        await _copy_exactly(client, server, size)
        await client.reader.readuntil(b"\r\n")
        await server.send(b"\r\n")


async def _download(server: Connection, client: Connection) -> None:
    """Copy the answer, and tell the client that the connection ends with it."""
    while (head := await server.reader.readuntil(_END_OF_HEAD)).partition(b" ")[2].startswith(b"1"):
        # An interim answer, such as `100 Continue`, comes before the real one.
        await client.send(head)
    head = re.sub(_CONNECTION_HEADER, b"", head.removesuffix(_END_OF_HEAD))
    await client.send(head + b"\r\nConnection: close" + _END_OF_HEAD)
    await copy(server, client)


async def _answer(client: Connection, status: str, problem: str) -> None:
    body = f"Shearpin's sandbox: {problem}.\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    await client.send(head.encode() + body)
