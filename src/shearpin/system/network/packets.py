"""This module picks out and reads the few TCP packets that the gate watches for in a sandbox's network.

The gate is the process that makes a sandboxed command's connections.

A reset shows that a connection met a closed port. A request, or SYN, shows on which port the gate must listen.
"""

import socket
import struct
from typing import NamedTuple

_SYN, _RESET = 0x02, 0x14
"""These are TCP's flags: SYN alone, and RST with ACK."""
_FLAGS_OFFSET, _CHECKSUM_OFFSET = 13, 16
MAX_PACKET_BYTES = 128
# The kernel runs this Berkeley Packet Filter on each TCP packet, once its register X holds the offset of the
# TCP header. Each instruction is an opcode, the steps to skip if its test is true, the steps to skip if not,
# and a value.
_FILTER = (
    (0x50, 0, 0, _FLAGS_OFFSET),  # Load the flags.
    (0x15, 3, 0, _SYN),  # Pass a request.
    (0x15, 0, 3, _RESET),  # Drop anything else but a reset.
    (0x40, 0, 0, 4),  # Load the sequence number.
    (0x15, 0, 1, 0),  # It is 0 only in the reset from a closed port.
    (0x06, 0, 0, MAX_PACKET_BYTES),  # Pass the packet.
    (0x06, 0, 0, 0),  # Drop the packet.
)
# These instructions set X. A raw IPv4 socket gets the IP header too, so X is its length. For IPv6, X is 0.
_LOAD_HEADER_OFFSET = {socket.AF_INET: (0xB1, 0, 0, 0), socket.AF_INET6: (0x01, 0, 0, 0)}


class TcpPacket(NamedTuple):
    source: str
    destination: str | None
    """This is None for IPv6, because a raw IPv6 socket does not receive the IP header."""
    segment: bytes
    """The packet from its TCP header on."""

    @property
    def is_request(self) -> bool:
        return self.segment[_FLAGS_OFFSET] == _SYN

    @property
    def server_port(self) -> int:
        """The port to which a request goes, or from which a reset comes."""
        return int.from_bytes(self.segment[2:4] if self.is_request else self.segment[:2])


def build_filter(family: socket.AddressFamily) -> list[bytes]:
    return [struct.pack("HBBI", *instruction) for instruction in (_LOAD_HEADER_OFFSET[family], *_FILTER)]


def receive(raw_socket: socket.socket) -> TcpPacket:
    data, (source, *_) = raw_socket.recvfrom(MAX_PACKET_BYTES)
    if raw_socket.family == socket.AF_INET6:
        return TcpPacket(source, None, data)
    # An IPv4 header has its length, in words of 4 bytes, in its first byte's low bits. The destination is at byte 16.
    header_bytes = 4 * (data[0] & 0xF)
    return TcpPacket(source, socket.inet_ntoa(data[16:20]), data[header_bytes:])


def send_again(raw_socket: socket.socket, packet: TcpPacket) -> None:
    """Repeat an IPv4 request now. The client itself would repeat it only after a second."""
    assert packet.destination
    # The kernel leaves the checksum unfinished on loopback, so it is worked out here, as in RFC 9293.
    before, after = packet.segment[:_CHECKSUM_OFFSET], packet.segment[_CHECKSUM_OFFSET + 2 :]
    addresses = socket.inet_aton(packet.source) + socket.inet_aton(packet.destination)
    covered = addresses + struct.pack("!HH", socket.IPPROTO_TCP, len(packet.segment)) + before + after
    # A number's remainder by 0xFFFF is the one's complement sum of its 16-bit words.
    checksum = -int.from_bytes(covered) % 0xFFFF
    raw_socket.sendto(before + checksum.to_bytes(2) + after, (packet.destination, 0))
