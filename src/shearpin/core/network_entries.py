"""This module reads the entries of the spec's `network`, such as `example.com`, `*.example.com` or `localhost:5432`.

This module may import only the standard library, because the gate loads it with no site packages. The gate is
the process in `system/network` that makes a sandbox's connections.
"""

import ipaddress
import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

REGISTRIES = "registries"
"""This entry stands for the usual package registries and the user's mirrors."""
LOOPBACK = "localhost"
"""Every usual spelling of this machine, such as `127.0.0.1` and `::1`, becomes this host."""

_LOOPBACK_ADDRESSES = ("127.0.0.1", "::1", "0.0.0.0", "::")
# This matches a name such as `db.example.com`. The last part may not be a number, because text such as
# `0x7f.1` is an IP address.
_NAME = r"([a-z0-9_][a-z0-9_-]{0,62}\.)*(?!(\d+|0x[0-9a-f]*)$)[a-z0-9_][a-z0-9_-]{0,62}"
_BRACKETED_ADDRESS = r"\[(.*)\](?::(.*))?"
"""This captures the address and the port, if any, in `[::1]:5432`."""
_HOST_AND_PORT = r"([^:]*):([^:]*)"
_LONGEST_NAME = 253
_MAX_ENTRIES = 400
"""The gate gets all the entries in one argument, and Linux limits that to 128 kB."""
_DEFAULT_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}
_EXAMPLES = f'"example.com", "*.example.com", "10.0.0.5", "localhost:5432" or "{REGISTRIES}"'


class NetworkEntry(NamedTuple):
    host: str
    port: int | None = None
    """None stands for any port."""

    def __str__(self) -> str:
        if self.port is None:
            return self.host
        if ":" in self.host:
            return f"[{self.host}]:{self.port}"
        return f"{self.host}:{self.port}"


def parse_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Return the IP address that a host spells, or None for a name."""
    if "%" in host:
        return None
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return getattr(address, "ipv4_mapped", None) or address
    return None


def normalise_host(host: str) -> str | None:
    """Return the one spelling by which a name or an address is compared, or None if it is neither."""
    if address := parse_address(host):
        return LOOPBACK if str(address) in _LOOPBACK_ADDRESSES else str(address)
    name = host.lower().removesuffix(".")
    if len(name) > _LONGEST_NAME or not host.isascii() or not re.fullmatch(_NAME, name):
        return None
    return LOOPBACK if name.endswith(f".{LOOPBACK}") else name


def split_port(text: str) -> NetworkEntry:
    """Split `HOST`, `HOST:PORT` or `[ADDRESS]:PORT`. The host is not checked. Raise `ValueError` for a bad port."""
    match = re.fullmatch(_BRACKETED_ADDRESS, text) or re.fullmatch(_HOST_AND_PORT, text)
    if not match:
        return NetworkEntry(text)
    host, port = match.groups()
    if port is None:
        return NetworkEntry(host)
    if not re.fullmatch(r"[0-9]{1,5}", port) or not 0 < int(port) < 65536:
        raise ValueError("needs a port from 1 to 65535 after its colon; for any port, write the host alone")
    return NetworkEntry(host, int(port))


def parse_url(url: str) -> NetworkEntry | None:
    """Return the host and the port of a URL, or None if it has none."""
    with suppress(ValueError):
        parts = urlsplit(url)
        host, port = normalise_host(parts.hostname or ""), parts.port or _DEFAULT_PORTS.get(parts.scheme)
        if host and port:
            return NetworkEntry(host, port)
    return None


def parse_entry(text: str) -> NetworkEntry:
    """Read an entry as a person wrote it.

    For a bad entry, raise `ValueError` with a message such as "has a slash; ...". The caller puts the
    entry in front of that message.
    """
    if "://" in text:
        entry = parse_url(text) or NetworkEntry("example.com")
        shown = entry.host if entry.port in (80, 443) and entry.host != LOOPBACK else entry
        raise ValueError(f'is a URL; write only its host, as in "{shown}"')
    if "/" in text:
        raise ValueError("has a slash; name a whole host or a single address, with no path or range")
    written, port = split_port(text)
    if written == "*":
        raise ValueError("would allow every host; for that, remove `network`")
    name = written.removeprefix("*.")
    if "*" in name or name.startswith("."):
        raise ValueError('is no wildcard; write subdomains as in "*.example.com"')
    with suppress(UnicodeError):
        name = name.encode("idna").decode()
    host = normalise_host(name)
    is_wildcard = written.startswith("*.")
    if not host or (is_wildcard and parse_address(name)) or (host == REGISTRIES and port):
        raise ValueError(f"is not a host; write each as in {_EXAMPLES}")
    if is_wildcard and host != LOOPBACK:
        host = f"*.{host}"
    return NetworkEntry(host, port)


def limit_entries(entries: tuple[str, ...]) -> tuple[str, ...]:
    if len(entries) > _MAX_ENTRIES:
        raise ValueError(f'has over {_MAX_ENTRIES} entries; join subdomains as in "*.example.com"')
    return entries


def validate_entry(text: str) -> str:
    try:
        parse_entry(text)
    except ValueError as error:
        # Leave out what stands before an `@`, which may be a password.
        shown = re.sub(r"[^/]*@", "…@", text[:300])[:80]
        raise ValueError(f"{shown!r} {error}") from None
    return text
