"""This module makes the real connections of a sandboxed command (the job), from outside. It refuses what is not allowed.

A name is looked up only once it is known to be allowed, because a job could leak data in the name itself.
"""

import asyncio
import socket
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NoReturn

from shearpin.core.network_entries import LOOPBACK, NetworkEntry, normalise_host, parse_address
from shearpin.system.network import this_machine, user_proxy
from shearpin.system.network.allow_list import AllowList
from shearpin.system.network.refusal_log import RefusalLog
from shearpin.system.network.relay import Connection
from shearpin.system.network.user_proxy import UserProxy

_CONNECT_SECONDS = 30
_SECONDS_BEFORE_NEXT_ADDRESS = 4


class HostRefused(OSError):
    """The job may not reach this host."""


class Outbound:
    def __init__(self, allow_list: AllowList, log: RefusalLog, env: Mapping[str, str]) -> None:
        """`env` has the user's own proxy variables."""
        self.allow_list, self.log, self.env = allow_list, log, env

    @cached_property
    def hosts_file(self) -> dict[str, str]:
        return dict(this_machine.read_hosts_file())

    def require_allowed(self, written: str, port: int) -> str:
        """Return the normalised host if the job may reach it. Otherwise log the refusal, and raise.

        `written` is the host as the job wrote it.
        """
        host = normalise_host(written)
        if not host:
            raise ValueError("that is no host")
        if not self.allow_list.allows(host, port):
            self.refuse(written, port)
        return host

    def refuse(self, host: str, port: int) -> NoReturn:
        self.log.add(host, port)
        raise HostRefused(f"{NetworkEntry(host, port)} is not in the spec's `network`")

    def choose_proxy(self, scheme: str, host: str, port: int) -> UserProxy | None:
        return user_proxy.choose_proxy(self.env, scheme, host, port)

    def make_name_check(self, host: str, port: int) -> Callable[[str], None] | None:
        """Return a function that refuses a server name in a TLS greeting (ClientHello) unless that name is allowed.

        Return None for an address or for loopback, since every site there is allowed.
        """
        if host == LOOPBACK or parse_address(host):
            return None

        def check_name(name: str) -> None:
            self.require_allowed(name, port)

        return check_name

    async def connect(self, host: str, port: int, proxy: UserProxy | None) -> Connection:
        """Connect to a host that `require_allowed` has returned."""
        async with asyncio.timeout(_CONNECT_SECONDS):
            if proxy:
                return await proxy.open_tunnel(NetworkEntry(host, port))
            *others, last = await self._look_up(host, port)
            for address in others:
                try:
                    opening = asyncio.open_connection(address, port)
                    return Connection(*await asyncio.wait_for(opening, _SECONDS_BEFORE_NEXT_ADDRESS))
                except OSError:
                    continue
            return Connection(*await asyncio.open_connection(last, port))

    async def _look_up(self, host: str, port: int) -> list[str]:
        if host == LOOPBACK:
            return ["127.0.0.1", "::1"]
        if parse_address(host):
            return [host]
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        addresses = list(dict.fromkeys(str(address[0]) for *_, address in found))
        # Whoever owns a name can point it at this machine or at a cloud's metadata service. Connect to such
        # an address only if `network` lists this exact name with its port, if /etc/hosts has the name, or if
        # `network` allows the address too.
        if NetworkEntry(host, port) in self.allow_list.entries or host in self.hosts_file:
            return addresses
        safe_addresses = [address for address in addresses if self._may_follow(address, port)]
        if not safe_addresses:
            self.refuse(host, port)
        return safe_addresses

    def _may_follow(self, written: str, port: int) -> bool:
        address = parse_address(written)
        if not address:
            return False
        if address.is_loopback or address.is_link_local or address.is_unspecified:
            return self.allow_list.allows(normalise_host(written) or "", port)
        return True
