"""This module keeps a run's list of the hosts that the sandbox refused, and tells the user how to allow
each.

Each line of the list has two fields, with a tab between them. The first says who asked, such as "the
agent". The second is the entry of `network` that would allow the host.
"""

import json
import shlex
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from shearpin.core import redaction
from shearpin.core.network_entries import (
    LOOPBACK,
    REGISTRIES,
    NetworkEntry,
    normalise_host,
    parse_address,
)
from shearpin.core.spec import Spec
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.network.allow_list import AllowList
from shearpin.system.network.refusal_log import read_whole_lines
from shearpin.system.network.registries import PUBLIC_HOSTS
from shearpin.system.redactor import Redactor

AGENT, EXAMINER, CHECK = "the agent", "the examiner", "a check or `setup`"
"""An asker is the kind of job that asked for a host. These are the words for each kind in a message."""
_MAX_HOSTS_PER_ASKER = 15


def locate_list(run_folder: Path) -> Path:
    return run_folder / "refused-hosts"


def record_refusals(
    run_folder: Path, asker: str, targets: Iterable[NetworkEntry], allowed: AllowList, redactor: Redactor
) -> tuple[str, ...]:
    """Add one job's refusals to the run's list, and return the entries of `network` that would allow them.

    A host whose name contains a secret is listed in redacted form, and is not returned.
    """
    # An agent works without the hosts to which it sends telemetry, so their refusal is not worth a message.
    telemetry = AllowList(
        NetworkEntry(host) for agent in KNOWN_AGENTS.values() for host in agent.telemetry_hosts
    )
    entries = []
    for written, port in targets:
        host, redacted = normalise_host(written) or written, redactor.redact_host(written)
        if redaction.LABEL_PREFIX in redacted:
            entries.append(redacted)
        elif asker == CHECK or not telemetry.list_ports(host):
            entries.append(_suggest_entry(NetworkEntry(host, port), allowed))
    entries = list(dict.fromkeys(entries))
    if entries:
        with suppress(OSError), locate_list(run_folder).open("a") as file:
            file.write("".join(f"{asker}\t{entry}\n" for entry in entries))
    return tuple(entry for entry in entries if redaction.LABEL_PREFIX not in entry)


def _suggest_entry(target: NetworkEntry, allowed: AllowList) -> str:
    """Return the entry of `network` that would allow a refused connection.

    Port 80 or 443 is left out, unless the host is an address or is already allowed on some other port.
    """
    host, port = target
    is_new_name = host != LOOPBACK and not parse_address(host) and not allowed.list_ports(host)
    if is_new_name and port in (80, 443):
        return host
    return str(target)


def describe_refusals(run_folder: Path, spec: Spec) -> list[str]:
    """Return a message for each host that the run's jobs were refused so far. A later call only adds messages."""
    if spec.network is None:
        return []
    path, messages = locate_list(run_folder), []
    counts: Counter[str] = Counter()
    for line in dict.fromkeys(read_whole_lines(path)):
        asker, _, entry = line.partition("\t")
        counts[asker] += 1
        if counts[asker] <= _MAX_HOSTS_PER_ASKER:
            messages.append(f"The sandbox refused {asker} {_describe(entry, spec)}")
        elif counts[asker] == _MAX_HOSTS_PER_ASKER + 1:
            messages.append(f"The sandbox refused {asker} more hosts than are listed here.")
    return messages


def _describe(entry: str, spec: Spec) -> str:
    if redaction.LABEL_PREFIX in entry:
        return f"a host with a secret in its name: {entry}."
    network, hint, flags = [*(spec.network or ()), entry], "", ""
    if entry in PUBLIC_HOSTS and REGISTRIES not in network:
        hint = f' (one of the "{REGISTRIES}")'
    if spec.source is None:
        # Name every host, because these flags replace a spec's list.
        flags = f"use `{shlex.join(word for host in network for word in ('--network', host))}`, or "
    line = f"network = {json.dumps(network, ensure_ascii=False)}"
    return f"a connection to {entry}{hint}. To allow it, {flags}put this in the spec: {line}"
