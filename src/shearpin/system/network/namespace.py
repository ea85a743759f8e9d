"""This module makes sockets inside a job's network namespace, on Linux, for the gate to use from outside.

A process that joins the namespace cannot leave it again. So a child of the gate joins, and hands each socket back.
The job cannot see that child, and gains no privilege from it.
"""

import fcntl
import json
import os
import socket
import struct
import time
from contextlib import suppress
from typing import Any

# These numbers are from Linux's headers.
_NS_GET_USERNS, _SIOCGIFFLAGS, _IFF_UP, _SO_ATTACH_FILTER, _IP_FREEBIND = 0xB701, 0x8913, 1, 26, 15
_RTM_NEWROUTE, _CREATE_AND_ACKNOWLEDGE, _RTA_OIF = 24, 0x405, 4
_RT_TABLE_LOCAL, _RTPROT_STATIC, _RT_SCOPE_HOST, _RTN_LOCAL = 255, 4, 254, 2
_AF_NETLINK = 16
_LOOPBACK_INDEX = 1
_START_SECONDS = 20
# The kernel runs this filter on each TCP packet, once X holds the offset of the TCP header. It passes only the
# reset with which a closed port answers. Each instruction is a code, two jumps and a value.
_RESET_FILTER = (
    (0x50, 0, 0, 13),  # Load the flags.
    (0x15, 0, 3, 0x14),  # Unless they are RST and ACK, drop the packet.
    (0x40, 0, 0, 4),  # Load the sequence number.
    (0x15, 0, 1, 0),  # Unless it is 0, drop the packet.
    (0x06, 0, 0, 128),  # Pass the packet's first bytes.
    (0x06, 0, 0, 0),  # Drop the packet.
)
# A raw IPv4 socket gets the IP header too, whose length the first of these loads into X. The second loads 0.
_LOAD_HEADER_OFFSET = {socket.AF_INET: (0xB1, 0, 0, 0), socket.AF_INET6: (0x01, 0, 0, 0)}


class JobNamespace:
    def __init__(self, pid: int) -> None:
        """Join the namespace of a process. This forks, so call it before any thread starts."""
        self._channel, child_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._child = os.fork()
        if not self._child:
            try:
                self._channel.close()
                _serve(child_end, pid)
            finally:
                os._exit(0)
        child_end.close()
        self._receive()

    def make_socket(self, family: int, kind: int, address: tuple[str, int] | None = None) -> socket.socket:
        """Return a socket that is bound to `address`, if one is given. A raw socket receives what closed ports answer."""
        self._channel.send(json.dumps([family, kind, address]).encode())
        made = socket.socket(fileno=self._receive()[0])
        made.setblocking(False)
        return made

    def close(self) -> None:
        self._channel.close()
        os.waitpid(self._child, 0)

    def _receive(self) -> list[int]:
        reply, descriptors, _, _ = socket.recv_fds(self._channel, 4096, 1)
        if reply != b"ok":
            raise OSError(reply.decode() or "its helper process has died")
        return descriptors


def read_reset_port(family: int, packet: bytes) -> int:
    """Return the closed port from which a packet of a raw socket came."""
    offset = 4 * (packet[0] & 0xF) if family == socket.AF_INET else 0
    return int.from_bytes(packet[offset : offset + 2])


def _serve(channel: socket.socket, pid: int) -> None:
    try:
        _join(pid)
        _wait_for_loopback()
        _make_every_address_local(socket.AF_INET)
    except OSError as error:
        channel.send(str(error).encode())
        return
    # A kernel may have no IPv6.
    with suppress(OSError):
        _make_every_address_local(socket.AF_INET6)
    channel.send(b"ok")
    while request := channel.recv(4096):
        try:
            with _make_socket(*json.loads(request)) as made:
                socket.send_fds(channel, [b"ok"], [made.fileno()])
        except OSError as error:
            channel.send(str(error).encode())


def _join(pid: int) -> None:
    import ctypes

    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    # Join the user namespace that owns the network first, for the right to configure it. For root that is its own.
    owner = fcntl.ioctl(network, _NS_GET_USERNS)
    is_own = os.path.samestat(os.fstat(owner), os.stat("/proc/self/ns/user"))
    for namespace in [network] if is_own else [owner, network]:
        if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
            raise OSError(f"its namespace cannot be joined: {os.strerror(ctypes.get_errno())}")


def _wait_for_loopback() -> None:
    """Wait until bubblewrap has started the loopback device, which it does after it has reported the pid."""
    deadline, request = time.monotonic() + _START_SECONDS, struct.pack("16sH22x", b"lo", 0)
    with socket.socket(type=socket.SOCK_DGRAM) as any_socket:
        while not struct.unpack("16sH22x", fcntl.ioctl(any_socket, _SIOCGIFFLAGS, request))[1] & _IFF_UP:
            if time.monotonic() > deadline:
                raise OSError("its loopback device did not start")
            time.sleep(0.001)


def _make_every_address_local(family: int) -> None:
    """Do what `ip route add local default dev lo` does. The gate can then listen as any host, and see each refusal."""
    route = struct.pack(
        "8BI", family, 0, 0, 0, _RT_TABLE_LOCAL, _RTPROT_STATIC, _RT_SCOPE_HOST, _RTN_LOCAL, 0
    )
    route += struct.pack("HHI", 8, _RTA_OIF, _LOOPBACK_INDEX)
    with socket.socket(_AF_NETLINK, socket.SOCK_RAW) as kernel:
        kernel.send(
            struct.pack("IHHII", 16 + len(route), _RTM_NEWROUTE, _CREATE_AND_ACKNOWLEDGE, 1, 0) + route
        )
        (error,) = struct.unpack_from("i", kernel.recv(4096), 16)
    if error:
        raise OSError(f"its route cannot be added: {os.strerror(-error)}")


def _make_socket(family: int, kind: int, address: list[Any] | None) -> socket.socket:
    if kind == socket.SOCK_RAW:
        return _make_reset_socket(socket.AddressFamily(family))
    made = socket.socket(family, kind)
    if address:
        made.setsockopt(socket.SOL_IP, _IP_FREEBIND, 1)
        made.bind(tuple(address))
    return made


def _make_reset_socket(family: socket.AddressFamily) -> socket.socket:
    import ctypes

    instructions = (_LOAD_HEADER_OFFSET[family], *_RESET_FILTER)
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in instructions))
    made = socket.socket(family, socket.SOCK_RAW, socket.IPPROTO_TCP)
    description = struct.pack("HP", len(instructions), ctypes.addressof(program))
    made.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, description)
    return made
