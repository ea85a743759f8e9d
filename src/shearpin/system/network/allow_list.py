"""This module decides which hosts and ports one sandboxed command may reach.

Every host that it is given must have been through `normalise_host`.
"""

import re
from collections.abc import Iterable

from shearpin.core.network_entries import NetworkEntry, parse_address

REGION = "{region}"
"""In a host that Shearpin itself lists, this stands for a cloud's region."""
# This matches `us-east-1` and `europe-west4`. It must not match `s3-us-west-2`, because anyone can create an
# S3 bucket, and so control a host name, in that domain.
_REGION = r"[a-z]{2,}(-[a-z]+)+-?\d+"


class AllowList:
    def __init__(self, entries: Iterable[NetworkEntry]) -> None:
        self.entries = list(entries)

    def list_ports(self, host: str) -> set[int | None]:
        """Return the ports on which a host may be reached. None among them stands for any port."""
        return {entry.port for entry in self.entries if _matches(entry.host, host)}

    def allows(self, host: str, port: int) -> bool:
        return not self.list_ports(host).isdisjoint((port, None))


def _matches(pattern: str, host: str) -> bool:
    if pattern == "*":
        # A spec cannot hold this entry. It is for the sandbox program `srt`, whose traffic passes through
        # Shearpin's proxy even if the network is open.
        return True
    if pattern.startswith("*."):
        return host.endswith(pattern[1:]) and not parse_address(host)
    if REGION in pattern:
        return bool(re.fullmatch(_REGION.join(map(re.escape, pattern.split(REGION))), host))
    return host == pattern
