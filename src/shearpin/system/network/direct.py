"""This module serves a job's programs that use no proxy, on Linux.

A job is a sandboxed command, and the gate is the process outside the sandbox that makes its connections.

Inside the job's namespace, the gate listens at each allowed address and loopback port. It also answers lookups: an
allowed name gets a made-up address at which the gate listens, and any other name does not exist. A connection to
anything else meets a closed port, and the gate sees that and logs it.
"""

import asyncio
import ipaddress
import socket
import time
from contextlib import suppress
from functools import partial

from shearpin.core.network_entries import LOOPBACK, NetworkEntry, normalise_host, parse_address
from shearpin.system.network import dns, packets, this_machine, user_proxy
from shearpin.system.network.allow_list import AllowList
from shearpin.system.network.namespace import JobNamespace
from shearpin.system.network.outbound import Outbound
from shearpin.system.network.proxy import HttpProxy
from shearpin.system.network.relay import Connection, Relay

PROXY_ADDRESS = ("127.0.8.8", 808)
"""Where the job finds the proxy. No job may listen below port 1024, so this cannot clash with its servers."""
_USUAL_PORTS = (22, 80, 443)
"""For a host that is allowed on any port, the gate listens on these at once, and on others when it sees a request."""
_NAME_SERVER = ("127.0.0.1", 53)
_FIRST_MADE_UP_ADDRESS = ipaddress.IPv4Address("198.18.0.1")
"""This range is reserved for tests of networks, so no real server is in it."""
_MAX_DNS_PACKET_BYTES = 512
_MAX_NAMES = 1000
_MAX_LISTENERS = 4000
_SCHEMES = {80: "http", 443: "https"}
_SECONDS_BETWEEN_SCANS = 0.5
_MAX_PACKETS_AT_ONCE = 500


class DirectAccess:
    def __init__(self, namespace: JobNamespace, outbound: Outbound, relay: Relay) -> None:
        self._namespace, self._outbound, self._relay = namespace, outbound, relay
        self._proxy = HttpProxy(outbound, relay)
        self._proxy.connect_inside = self._connect_inside
        # A tool's own settings may name the user's proxy, which would reach any host. The gate answers in its place.
        self._user_proxies = user_proxy.list_proxy_addresses(outbound.env)
        self._served = AllowList([*outbound.allow_list.entries, *self._user_proxies])
        self._addresses: dict[str, str] = {}
        """The made-up address of each name that the job has looked up."""
        self._listening: set[tuple[str, int]] = set()
        self._any_port_hosts: dict[str, str] = {}
        """The hosts that are allowed on any port, by address. The gate opens a port when it sees a request for it."""
        self._sees_requests = False
        """True if a raw socket shows the gate the job's connection requests (SYN packets)."""
        self._forwarded_ports: set[int] = set()
        self._users_ports: set[int] = set()
        self._scanned_at = float("-inf")
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        """Listen wherever the job may connect. The job must not start before this returns."""
        make_socket = self._namespace.make_socket
        await self._relay.serve(
            make_socket(socket.AF_INET, socket.SOCK_STREAM, PROXY_ADDRESS), self._proxy.handle
        )
        name_server = make_socket(socket.AF_INET, socket.SOCK_DGRAM, _NAME_SERVER)
        self._tasks.append(asyncio.create_task(self._answer_lookups(name_server)))
        for family in (socket.AF_INET, socket.AF_INET6):
            # A kernel may have no IPv6, and a security policy may forbid raw sockets. Raw sockets only watch
            # packets, so the network stays closed even without them.
            with suppress(OSError):
                raw_socket = make_socket(family, socket.SOCK_RAW)
                asyncio.get_running_loop().add_reader(raw_socket, self._read_packets, raw_socket)
                self._sees_requests = True
        for host in {entry.host for entry in self._served.entries if parse_address(entry.host)}:
            await self._listen_as(host, host)
        if self._served.list_ports(LOOPBACK):
            await self._forward_loopback_ports()
            self._tasks.append(asyncio.create_task(self._keep_forwarding()))

    async def _listen_as(self, host: str, address: str) -> None:
        """Listen at `address`, inside the job's namespace, on the ports that are allowed for `host`."""
        named = self._served.list_ports(host)
        is_any_port_allowed = None in named
        if is_any_port_allowed and self._sees_requests and _get_family(address) == socket.AF_INET:
            self._namespace.hold_requests(address)
            self._any_port_hosts[address] = host
        ports = set(filter(None, named))
        if is_any_port_allowed:
            ports.update(_USUAL_PORTS)
        for port in ports:
            await self._listen(host, address, port)

    async def _listen(self, host: str, address: str, port: int) -> None:
        if (address, port) in self._listening or len(self._listening) >= _MAX_LISTENERS:
            return
        self._listening.add((address, port))
        handle = partial(self._forward, host, port)
        is_user_proxy = NetworkEntry(host, port) in self._user_proxies
        # One of the job's own servers may have the port already.
        with suppress(OSError):
            listener = self._namespace.make_socket(_get_family(address), socket.SOCK_STREAM, (address, port))
            await self._relay.serve(listener, self._proxy.handle if is_user_proxy else handle)

    async def _forward(self, host: str, port: int, client: Connection) -> None:
        outbound = self._outbound
        outbound.require_allowed(host, port)
        # Only HTTP and HTTPS go through the user's proxy, because other programs, such as a database client,
        # would not use it.
        proxy = outbound.choose_proxy(_SCHEMES[port], host, port) if port in _SCHEMES else None
        server = await outbound.connect(host, port, proxy)
        await self._relay.join(client, server, outbound.make_name_check(host, port))

    async def _connect_inside(self, host: str, port: int) -> Connection:
        """Connect to one of the job's own servers, inside its namespace."""
        *others, last = ("127.0.0.1", "::1") if normalise_host(host) == LOOPBACK else (host,)
        for address in others:
            with suppress(OSError):
                return await self._open_inside(address, port)
        return await self._open_inside(last, port)

    async def _open_inside(self, address: str, port: int) -> Connection:
        with self._namespace.make_socket(_get_family(address), socket.SOCK_STREAM) as inside:
            await asyncio.get_running_loop().sock_connect(inside, (address, port))
            return Connection(*await asyncio.open_connection(sock=inside.dup()))

    # Loopback

    async def _forward_loopback_ports(self) -> None:
        """Forward each allowed port on which the user has a server. The others stay free for the job's own servers."""
        for port in self._list_users_ports() - self._forwarded_ports:
            if self._served.allows(LOOPBACK, port):
                self._forwarded_ports.add(port)
                for address in ("127.0.0.1", "::1"):
                    await self._listen(LOOPBACK, address, port)

    async def _keep_forwarding(self) -> None:
        while not self._served.list_ports(LOOPBACK) <= self._forwarded_ports:
            await asyncio.sleep(_SECONDS_BETWEEN_SCANS)
            await self._forward_loopback_ports()

    def _list_users_ports(self) -> set[int]:
        if time.monotonic() - self._scanned_at >= _SECONDS_BETWEEN_SCANS:
            self._scanned_at, self._users_ports = time.monotonic(), this_machine.list_listening_ports()
        return self._users_ports

    # Names

    async def _answer_lookups(self, name_server: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        while True:
            with suppress(OSError):
                packet, client = await loop.sock_recvfrom(name_server, _MAX_DNS_PACKET_BYTES)
                if question := dns.parse_question(packet):
                    name_server.sendto(
                        dns.format_answer(question, await self._look_up(question.name)), client
                    )
            # Let other work go on during a flood of lookups.
            await asyncio.sleep(0)

    async def _look_up(self, written: str) -> str | None:
        """Return the address to give the job for a name as the job wrote it, or None for "no such name"."""
        host = normalise_host(written)
        if host == LOOPBACK:
            return "127.0.0.1"
        if not host or host.endswith(".arpa") or parse_address(host):
            return None
        if not self._served.list_ports(host):
            self._outbound.log.add(written)
        elif host not in self._addresses and len(self._addresses) < _MAX_NAMES:
            self._addresses[host] = str(_FIRST_MADE_UP_ADDRESS + len(self._addresses))
            await self._listen_as(host, self._addresses[host])
        return self._addresses.get(host)

    # Closed ports

    def _read_packets(self, raw_socket: socket.socket) -> None:
        with suppress(BlockingIOError):
            for _ in range(_MAX_PACKETS_AT_ONCE):
                packet = packets.receive(raw_socket)
                if not packet.is_request:
                    self._log_reset(packet)
                elif self._needs_listener(packet):
                    self._tasks.append(asyncio.create_task(self._listen_for(packet, raw_socket)))

    def _needs_listener(self, request: packets.TcpPacket) -> bool:
        is_new = (request.destination, request.server_port) not in self._listening
        return (
            request.destination in self._any_port_hosts and is_new and len(self._listening) < _MAX_LISTENERS
        )

    async def _listen_for(self, request: packets.TcpPacket, raw_socket: socket.socket) -> None:
        """Listen on the port that a connection request (SYN) asks for, and then repeat that request."""
        assert request.destination
        await self._listen(
            self._any_port_hosts[request.destination], request.destination, request.server_port
        )
        with suppress(OSError):
            packets.send_again(raw_socket, request)

    def _log_reset(self, reset: packets.TcpPacket) -> None:
        names = (name for name, address in self._addresses.items() if address == reset.source)
        host = next(names, None) or normalise_host(reset.source)
        if host and not self._is_closed_anyway(host, reset.server_port):
            self._outbound.log.add(host, reset.server_port)

    def _is_closed_anyway(self, host: str, port: int) -> bool:
        """Return True if the port would be closed without the sandbox too, as when a job waits for a server of its own."""
        if not this_machine.is_loopback(host):
            return False
        return port not in self._list_users_ports() or (host == LOOPBACK and self._served.allows(host, port))


def _get_family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET
