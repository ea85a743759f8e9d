"""This module reads what this machine offers to its own programs: names in /etc/hosts, and listening sockets."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from shearpin.core.network_entries import LOOPBACK, normalise_host, parse_address

HOSTS_FILE = Path("/etc/hosts")
_LISTENING_STATE = "0A"
_SOCKET_PATH = r"^[\w: ]+ (/.*)"
_NETSTAT_LISTENER = r"^tcp\S* +\d+ +\d+ +\S+\.(\d+) +\S+ +LISTEN"
"""This captures the port in a line of macOS's netstat, such as `tcp4  0  0  127.0.0.1.5432  *.*  LISTEN`."""


def is_loopback(host: str) -> bool:
    address = parse_address(host)
    return host == LOOPBACK or bool(address and (address.is_loopback or address.is_unspecified))


def read_hosts_file() -> list[tuple[str, str]]:
    """Return each name in /etc/hosts, in lower case, with its address."""
    pairs = []
    with suppress(OSError):
        for line in HOSTS_FILE.read_text(errors="replace").lower().splitlines():
            words = line.partition("#")[0].split()
            pairs += [(name, words[0]) for name in words[1:] if normalise_host(name)]
    return pairs


def list_listening_ports() -> set[int]:
    """Return the TCP ports on which a process listens."""
    if sys.platform != "linux":
        return parse_netstat_ports(_run_netstat("-p", "tcp"))
    ports = set()
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(FileNotFoundError), open(table) as lines:
            next(lines)
            # The kernel lists the listening sockets first, and the rest of the table can be very long.
            # A row's second column is `ADDRESS:PORT` in hexadecimal, and its fourth is the state.
            rows = takewhile(lambda row: row[3] == _LISTENING_STATE, map(str.split, lines))
            ports |= {int(row[1].rpartition(":")[2], 16) for row in rows}
    return ports


def list_unix_sockets() -> set[Path]:
    """Return the real paths to which Unix sockets are bound."""
    if sys.platform == "linux":
        return parse_socket_paths(os.fsdecode(Path("/proc/net/unix").read_bytes()))
    return parse_socket_paths(_run_netstat("-f", "unix"))


def parse_netstat_ports(table: str) -> set[int]:
    return set(map(int, re.findall(_NETSTAT_LISTENER, table, re.MULTILINE)))


def parse_socket_paths(table: str) -> set[Path]:
    """Return the paths in a table of Unix sockets, from `/proc/net/unix` or from macOS's `netstat`.

    In both, a line is a series of numbers and words, and ends with a path if the socket has one.
    """
    paths = set(re.findall(_SOCKET_PATH, table, re.MULTILINE))
    return {Path(os.path.realpath(path)) for path in paths}


def _run_netstat(*options: str) -> str:
    process = subprocess.run(["/usr/sbin/netstat", "-an", *options], capture_output=True)
    if process.returncode:
        raise OSError(f"netstat cannot list this machine's services: {os.fsdecode(process.stderr).strip()}")
    return os.fsdecode(process.stdout)
