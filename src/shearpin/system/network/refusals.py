"""This module tells the user which hosts the sandbox refused, and which line of the spec would allow each."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from shearpin.core.network_entries import (
    LOOPBACK,
    REGISTRIES,
    NetworkEntry,
    normalise_host,
    parse_address,
    parse_entry,
)
from shearpin.system.network.allow_list import AllowList
from shearpin.system.network.refusal_log import locate_log, read_refusals
from shearpin.system.network.registries import PUBLIC_HOSTS

_MAX_HOSTS_PER_ASKER = 15


def describe_refusals(
    run_folder: Path, network: Sequence[str] | None, redact: Callable[[str], str]
) -> list[str]:
    """Return a message for each host that the run's jobs were refused so far. A later call only adds messages."""
    if network is None:
        return []
    messages: dict[str, None] = {}
    counts: Counter[str] = Counter()
    for asker, (written, port) in read_refusals(locate_log(run_folder)):
        # Redact first, because a secret is no longer recognised in lower case.
        if redact(written) != written:
            message = f"The sandbox refused {asker} a host with a secret in its name: {redact(written)}."
        else:
            message = _describe(asker, NetworkEntry(normalise_host(written) or written, port), network)
        if message in messages:
            continue
        counts[asker] += 1
        if counts[asker] > _MAX_HOSTS_PER_ASKER:
            message = f"The sandbox refused {asker} more hosts than are listed here."
        messages[message] = None
    return list(messages)


def _describe(asker: str, target: NetworkEntry, network: Sequence[str]) -> str:
    host, port = target
    is_named_already = AllowList(map(parse_entry, network)).list_ports(host)
    if port in (80, 443) and host != LOOPBACK and not parse_address(host) and not is_named_already:
        target = NetworkEntry(host)
    line = f"network = {json.dumps([*network, str(target)], ensure_ascii=False)}"
    if host in PUBLIC_HOSTS and REGISTRIES not in network:
        hint = f'"{REGISTRIES}" in `network` allows the usual package registries. To allow only this host'
        return f"The sandbox refused {asker} a connection to {target}. {hint}, run again with this in the spec: {line}"
    return f"The sandbox refused {asker} a connection to {target}. To allow it, run again with this in the spec: {line}"
