"""This module makes sockets inside a job's network namespace, on Linux, for the gate to use from outside.

A job is a sandboxed command, and the gate is the process that makes its connections.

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

from shearpin.system.network import packets

# These numbers are from Linux's headers.
_NS_GET_USERNS, _SIOCGIFFLAGS, _IFF_UP, _SO_ATTACH_FILTER, _IP_TRANSPARENT = 0xB701, 0x8913, 1, 26, 19
_RTM_NEWROUTE, _CREATE_AND_ACKNOWLEDGE, _RTA_DST, _RTA_OIF, _RTA_PREFSRC = 24, 0x405, 1, 4, 7
_RT_TABLE_LOCAL, _RTPROT_STATIC, _RT_SCOPE_HOST, _RTN_UNICAST, _RTN_LOCAL = 255, 4, 254, 1, 2
_AF_NETLINK = 16
# These are the layouts of Linux's structures, for the `struct` module.
_INTERFACE_REQUEST = "16sH22x"  # ifreq: a device's name and flags
_MESSAGE_HEADER = "IHHII"  # nlmsghdr: length, type, flags, sequence number and sender
_ROUTE = (
    "8BI"  # rtmsg: family, the two prefix lengths, type of service, table, protocol, scope, type and flags
)
_ATTRIBUTE_HEADER = "HH"  # rtattr: length and type
_FILTER_PROGRAM = "HP"  # sock_fprog: the number of instructions, and their address
_LOOPBACK_INDEX = 1
_START_SECONDS = 20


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
        """Return a socket inside the job's namespace, bound to `address` if one is given.

        A raw socket receives only the TCP packets that pass the filter in `packets.py`.
        """
        self._channel.send(json.dumps(["socket", family, kind, address]).encode())
        descriptors = self._receive()
        if not descriptors:
            raise OSError("too many sockets are open")
        made = socket.socket(fileno=descriptors[0])
        made.setblocking(False)
        return made

    def hold_requests(self, address: str) -> None:
        """Stop the closed ports of an IPv4 address from refusing connections.

        A client's request then goes unanswered, which gives the gate time to start listening on that
        port.
        """
        self._channel.send(json.dumps(["hold", address]).encode())
        self._receive()

    def close(self) -> None:
        self._channel.close()
        os.waitpid(self._child, 0)

    def _receive(self) -> list[int]:
        reply, descriptors, _, _ = socket.recv_fds(self._channel, 4096, 1)
        if reply != b"ok":
            raise OSError(reply.decode() or "its helper process has died")
        return descriptors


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
        order, *arguments = json.loads(request)
        try:
            if order == "hold":
                _hold_requests(*arguments)
                channel.send(b"ok")
            else:
                with _make_socket(*arguments) as made:
                    socket.send_fds(channel, [b"ok"], [made.fileno()])
        except OSError as error:
            channel.send(str(error).encode())


def _join(pid: int) -> None:
    import ctypes

    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    # First join the user namespace that owns the network, which gives the right to configure it. Root is in
    # that one already.
    owner = fcntl.ioctl(network, _NS_GET_USERNS)
    is_own = os.path.samestat(os.fstat(owner), os.stat("/proc/self/ns/user"))
    for namespace in [network] if is_own else [owner, network]:
        if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
            raise OSError(f"its namespace cannot be joined: {os.strerror(ctypes.get_errno())}")


def _wait_for_loopback() -> None:
    """Wait until bubblewrap has started the loopback device, which it does after it has reported the pid."""
    deadline, request = time.monotonic() + _START_SECONDS, struct.pack(_INTERFACE_REQUEST, b"lo", 0)
    with socket.socket(type=socket.SOCK_DGRAM) as any_socket:
        while (
            not struct.unpack(_INTERFACE_REQUEST, fcntl.ioctl(any_socket, _SIOCGIFFLAGS, request))[1]
            & _IFF_UP
        ):
            if time.monotonic() > deadline:
                raise OSError("its loopback device did not start")
            time.sleep(0.001)


def _make_every_address_local(family: int) -> None:
    """Do what `ip route add local default dev lo` does. The gate can then listen as any host, and see each refusal."""
    _add_route(family, _RTN_LOCAL, {})


def _hold_requests(address: str) -> None:
    """Do what `ip route add ADDRESS dev lo` does, so that closed ports at this address send no reset.

    Packets still arrive by this route. But Linux sends a reset from a closed port only if the route is of
    the type `local`, and this one is not.
    """
    addresses = {_RTA_DST: socket.inet_aton(address), _RTA_PREFSRC: socket.inet_aton("127.0.0.1")}
    _add_route(socket.AF_INET, _RTN_UNICAST, addresses)


def _add_route(family: int, kind: int, attributes: dict[int, bytes]) -> None:
    prefix_bits = 8 * len(attributes.get(_RTA_DST, b""))
    route = struct.pack(
        _ROUTE, family, prefix_bits, 0, 0, _RT_TABLE_LOCAL, _RTPROT_STATIC, _RT_SCOPE_HOST, kind, 0
    )
    for name, value in {**attributes, _RTA_OIF: struct.pack("I", _LOOPBACK_INDEX)}.items():
        route += struct.pack(_ATTRIBUTE_HEADER, struct.calcsize(_ATTRIBUTE_HEADER) + len(value), name) + value
    header = struct.pack(
        _MESSAGE_HEADER,
        struct.calcsize(_MESSAGE_HEADER) + len(route),
        _RTM_NEWROUTE,
        _CREATE_AND_ACKNOWLEDGE,
        1,
        0,
    )
    with socket.socket(_AF_NETLINK, socket.SOCK_RAW) as kernel:
        kernel.send(header + route)
        (error,) = struct.unpack_from("i", kernel.recv(4096), len(header))
    if error:
        raise OSError(f"its route cannot be added: {os.strerror(-error)}")


def _make_socket(family: int, kind: int, address: list[Any] | None) -> socket.socket:
    if kind == socket.SOCK_RAW:
        return _make_raw_socket(socket.AddressFamily(family))
    made = socket.socket(family, kind)
    if address:
        # Let the socket answer as an address that is not this machine's.
        made.setsockopt(socket.SOL_IP, _IP_TRANSPARENT, 1)
        made.bind(tuple(address))
    return made


def _make_raw_socket(family: socket.AddressFamily) -> socket.socket:
    import ctypes

    instructions = packets.build_filter(family)
    program = ctypes.create_string_buffer(b"".join(instructions))
    made = socket.socket(family, socket.SOCK_RAW, socket.IPPROTO_TCP)
    description = struct.pack(_FILTER_PROGRAM, len(instructions), ctypes.addressof(program))
    made.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, description)
    return made
