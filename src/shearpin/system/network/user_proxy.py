"""This module finds the user's own proxy in their variables, and asks it for connections on behalf of a sandbox.

The gate, the process that runs this, can import only the standard library, which has no SOCKS client. Nor
is `urllib.request.proxy_bypass` enough here: it ignores ranges such as `10.0.0.0/8` and names such as
`*.corp.example`, which many of the sandboxed programs would honour.
"""

import asyncio
import base64
import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from shearpin.core.network_entries import NetworkEntry, normalise_host, parse_address, split_port
from shearpin.system.network.relay import Connection
from shearpin.system.network.this_machine import is_loopback

_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
# These numbers are from SOCKS 5 (RFC 1928) and its login by password (RFC 1929).
_SOCKS_VERSION, _LOGIN_VERSION = 5, 1
_NO_LOGIN, _PASSWORD_LOGIN = 0, 2
_CONNECT = 1
_BY_IPV4, _BY_NAME, _BY_IPV6 = 1, 3, 4
_ADDRESS_BYTES = {_BY_IPV4: 4, _BY_IPV6: 16}
_PORT_BYTES = 2


class UserProxy(NamedTuple):
    scheme: str
    host: str
    port: int
    user: str
    password: str

    @property
    def speaks_http(self) -> bool:
        return self.scheme in ("http", "https")

    def format_login(self) -> str:
        """Return the header line with the user's login, or nothing if the proxy needs none."""
        if not self.user:
            return ""
        login = base64.b64encode(f"{self.user}:{self.password}".encode()).decode()
        return f"Proxy-Authorization: Basic {login}\r\n"

    async def connect(self) -> Connection:
        return Connection(*await asyncio.open_connection(self.host, self.port, ssl=self.scheme == "https"))

    async def open_tunnel(self, target: NetworkEntry) -> Connection:
        connection = await self.connect()
        try:
            if self.speaks_http:
                await self._ask_by_http(connection, target)
            else:
                await self._ask_by_socks(connection, target)
        except BaseException:
            connection.writer.close()
            raise
        return connection

    async def _ask_by_http(self, connection: Connection, target: NetworkEntry) -> None:
        request = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{self.format_login()}\r\n"
        connection.writer.write(request.encode())
        # The answer starts as in `HTTP/1.1 200 Connection established`.
        head = await connection.reader.readuntil(b"\r\n\r\n")
        status = head.partition(b" ")[2][:3]
        if not status.startswith(b"2"):
            raise OSError(f"your own proxy answered {status.decode(errors='replace')}")

    async def _log_in_by_socks(self, connection: Connection) -> None:
        reader, writer = connection
        methods = [_PASSWORD_LOGIN if self.user else _NO_LOGIN]
        writer.write(bytes([_SOCKS_VERSION, len(methods), *methods]))
        _version, method = await reader.readexactly(2)
        is_refused = method != _NO_LOGIN
        if method == _PASSWORD_LOGIN:
            writer.write(bytes([_LOGIN_VERSION]) + _prefix_length(self.user) + _prefix_length(self.password))
            _version, error = await reader.readexactly(2)
            is_refused = bool(error)
        if is_refused:
            raise OSError("your own proxy refused the login")

    async def _ask_by_socks(self, connection: Connection, target: NetworkEntry) -> None:
        await self._log_in_by_socks(connection)
        reader, writer = connection
        destination = _prefix_length(target.host) + (target.port or 0).to_bytes(_PORT_BYTES)
        writer.write(bytes([_SOCKS_VERSION, _CONNECT, 0, _BY_NAME]) + destination)
        _version, error, _reserved, kind = await reader.readexactly(4)
        if error:
            raise OSError(f"your own proxy answered with SOCKS error {error}")
        # Skip the address and port from which the proxy connects. A name starts with its length.
        address_bytes = _ADDRESS_BYTES.get(kind) or (await reader.readexactly(1))[0]
        await reader.readexactly(address_bytes + _PORT_BYTES)


def choose_proxy(env: Mapping[str, str], scheme: str, host: str, port: int) -> UserProxy | None:
    """Return the proxy through which the user's own programs would reach a host by `http` or `https`."""
    exceptions = _read_variable(env, "no_proxy").replace(",", " ").split()
    if is_loopback(host) or any(_is_excepted(exception, host, port) for exception in exceptions):
        return None
    url = _read_variable(env, f"{scheme}_proxy") or _read_variable(env, "all_proxy")
    return _parse_proxy(url) if url else None


def list_proxy_addresses(env: Mapping[str, str]) -> set[NetworkEntry]:
    """Return where the user's plain HTTP proxies listen."""
    addresses = set()
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        with suppress(OSError):
            proxy = _parse_proxy(_read_variable(env, name))
            if proxy.scheme == "http" and (host := normalise_host(proxy.host)):
                addresses.add(NetworkEntry(host, proxy.port))
    return addresses


def _read_variable(env: Mapping[str, str], name: str) -> str:
    return (env.get(name) or env.get(name.upper(), "")).strip()


def _parse_proxy(url: str) -> UserProxy:
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.hostname and parts.scheme in _DEFAULT_PORTS:
            login = unquote(parts.username or ""), unquote(parts.password or "")
            return UserProxy(parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS[parts.scheme], *login)
    raise OSError("your proxy variable must hold an http, https or socks5 address")


def _is_excepted(exception: str, host: str, port: int) -> bool:
    """Match one entry of NO_PROXY: `*`, a domain with its subdomains, an address or a range, with or without a port."""
    with suppress(ValueError):
        pattern, only_port = split_port(exception.lower())
        if only_port not in (None, port):
            return False
        if pattern == "*":
            return True
        if address := parse_address(host):
            return address in ipaddress.ip_network(pattern, strict=False)
        return f".{host}".endswith("." + pattern.lstrip("*.").removesuffix("."))
    return False


def _prefix_length(text: str) -> bytes:
    return bytes([len(text.encode())]) + text.encode()
