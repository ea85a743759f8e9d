"""This module reads a DNS question and writes its answer (RFC 1035), for the name server that a sandboxed command uses."""

import socket
import struct
from typing import NamedTuple

_HEADER_BYTES = 12
_TYPE_A, _CLASS_INTERNET = 1, 1
_ANSWER_FLAGS = 0x8580
"""These bits say: a response, authoritative, with recursion desired and available."""
_NO_SUCH_NAME = 3
_POINTER_TO_QUESTION = 0xC00C
"""In place of a name, this refers to the name at byte 12 of the packet."""
_IPV4_BYTES = 4
_SECONDS_TO_LIVE = 3600


class DnsQuestion(NamedTuple):
    name: str
    kind: int
    packet: bytes
    """The packet, up to the end of its first question."""


def parse_question(packet: bytes) -> DnsQuestion | None:
    labels, position = [], _HEADER_BYTES
    while position < len(packet) and (length := packet[position]):
        labels.append(packet[position + 1 : position + 1 + length].decode("latin-1"))
        position += 1 + length
    # The name ends with a zero byte, which two bytes of type and two of class follow.
    end = position + 5
    if end > len(packet):
        return None
    return DnsQuestion(".".join(labels), int.from_bytes(packet[position + 1 : position + 3]), packet[:end])


def format_answer(question: DnsQuestion, address: str | None) -> bytes:
    """Say that the name has this IPv4 address and no other record or, without an address, that it does not exist."""
    record = b""
    if address and question.kind == _TYPE_A:
        record = struct.pack(
            "!HHHIH", _POINTER_TO_QUESTION, _TYPE_A, _CLASS_INTERNET, _SECONDS_TO_LIVE, _IPV4_BYTES
        )
        record += socket.inet_aton(address)
    flags = _ANSWER_FLAGS if address else _ANSWER_FLAGS | _NO_SUCH_NAME
    # The header has the question's id, the flags, and the numbers of questions, answers and two other kinds of record.
    header = question.packet[:2] + struct.pack("!5H", flags, 1, bool(record), 0, 0)
    return header + question.packet[_HEADER_BYTES:] + record
