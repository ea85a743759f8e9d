"""This module closes the ways out of a bubblewrap sandbox that an empty network namespace leaves open.

Those are Unix sockets, which may lead to a proxy or to the system's resolver. The module also sends the
job's DNS lookups to the gate, the process that makes its connections. `system/network` explains the gate.
"""

import os
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from shearpin.core.network_entries import LOOPBACK, normalise_host
from shearpin.system.network import this_machine
from shearpin.system.network.allow_list import AllowList
from shearpin.system.sandbox.mounts import Mount, find_innermost, resolve_path

# These folders are hidden whole, because their services make a new socket whenever they restart.
_RESOLVER_FOLDERS = ("/run/systemd/resolve", "/run/nscd", "/var/run/nscd", "/run/avahi-daemon")
_SEARCH_DEPTH = 3
"""How many levels of `/run` are searched for sockets."""


def build_mounts(layout: list[Mount], allow_list: AllowList, storage: Path) -> list[Mount]:
    """Return the mounts to add to a job's `layout`. The files that they show are written in `storage`."""
    added = [Mount(resolve_path(folder), "hide") for folder in _RESOLVER_FOLDERS]
    # Search `/run` too. Inside a container, the kernel's table omits a socket that was mounted from the host.
    for path in {*this_machine.list_unix_sockets(), *_find_sockets("/run", _SEARCH_DEPTH)}:
        # A socket stays open in a place that `writable` names. One in a private folder cannot be reached anyway.
        enclosing = find_innermost(layout, path)
        if not enclosing or enclosing.mode == "read":
            added.append(Mount(path, "hide"))
    for name, text in (("resolv.conf", "nameserver 127.0.0.1\n"), ("hosts", _format_hosts(allow_list))):
        if (original := resolve_path(f"/etc/{name}")).exists():
            (storage / name).write_text(text)
            added.append(Mount(original, "read", source=storage / name))
    return added


def _find_sockets(folder: str, depth: int) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                # Skip a mounted folder, which may be a slow disk.
                if depth > 1 and not os.path.ismount(entry):
                    yield from _find_sockets(entry.path, depth - 1)
            elif not entry.is_symlink() and not entry.is_file() and Path(entry).is_socket():
                yield resolve_path(entry.path)


def _format_hosts(allow_list: AllowList) -> str:
    """Keep only the names for the job's own loopback, so that the job asks the gate for every other name."""
    pairs = [(LOOPBACK, "127.0.0.1"), (LOOPBACK, "::1")]
    pairs += [pair for pair in this_machine.read_hosts_file() if this_machine.is_loopback(pair[1])]
    own_name = socket.gethostname().lower()
    if own_name not in dict(pairs):
        pairs.append((own_name, "127.0.0.1"))
    return "".join(
        f"{address} {name}\n"
        for name, address in dict.fromkeys(pairs)
        if normalise_host(name) == LOOPBACK or not allow_list.list_ports(name)
    )
