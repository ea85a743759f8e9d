"""This module writes a job's profile for Seatbelt, the sandbox of macOS, which `sandbox-exec` applies.

Of the rules for one operation, the last that matches wins. A rule for a single operation, such as
`file-write-unlink`, wins over any rule for its family, such as `file-write*`.
"""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from shearpin.system.sandbox.path_rules import PathRule, find_access, list_pinned_paths

PROGRAM = "/usr/bin/sandbox-exec"

_BASE = """\
(version 1)
(allow default)
; A job may not touch other processes, or have one started outside the sandbox.
(deny signal)
(allow signal (target same-sandbox))
(deny process-info*)
(allow process-info* (target same-sandbox))
(allow process-info-listpids)
; This call would give any process's variables, and with them the tokens that the sandbox hides.
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(deny mach-priv-task-port)
(allow mach-priv-task-port (target same-sandbox))
(deny appleevent-send)
(deny lsopen)
(deny job-creation)
(deny user-preference-write)
; Jest crashes if Watchman cannot write in the home folder, and does without it if it cannot start.
(deny process-exec (regex #"/watchman$"))
(deny mach-lookup
  (global-name "com.apple.coreservices.appleevents")
  (global-name "com.apple.CoreServices.coreservicesd")
  (global-name "com.apple.pasteboard.1"))
(deny file-write*)
(allow file-write*
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (literal "/dev/dtracehelper")
  (literal "/dev/autofs_nowait") (literal "/dev/tty") (literal "/dev/stdout") (literal "/dev/stderr") (subpath "/dev/fd"))
; A job may use the terminals that it makes, and not the user's.
(deny file-read-data (regex #"^/dev/ttys[0-9]+"))
(allow file-read-data file-write* (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))"""
# With `network`, a job gets only these services, because others would look up names or download for it.
_LOCAL_SERVICES = (
    *("system.opendirectoryd.libinfo", "system.opendirectoryd.membership", "bsd.dirhelper", "logd"),
    *("system.logger", "system.notification_center", "cfprefsd.daemon", "cfprefsd.agent", "FSEvents"),
    *("SecurityServer", "securityd.xpc", "trustd", "trustd.agent", "PowerManagement.control"),
    *("fonts", "FontObjectsServer", "lsd.mapdb", "coreservices.launchservicesd", "sysmond"),
    *("SystemConfiguration.configd", "SystemConfiguration.DNSConfiguration"),
)


class UsersServices(NamedTuple):
    """What a job with a closed network must not reach on this machine. Seatbelt gives it no loopback of its own."""

    ports: Collection[int]
    sockets: Collection[Path]


def build_profile(rules: Sequence[PathRule], closed: UsersServices | None) -> str:
    """Return the profile. With `closed`, a job can connect only within this machine, where Shearpin's proxy listens."""
    lines = [_BASE]
    if closed:
        lines += _close_network(closed)
    # The rules for files do not cover a connection to a socket.
    opens_sockets = ("write",) if closed else ("write", "read")
    for number, (path, access) in enumerate(rules):
        enclosing_access = find_access(rules[:number], path)
        for operation, condition, accesses_that_allow in (
            ("file-read*", _match_tree(path), ("write", "read")),
            ("file-write*", _match_tree(path), ("write",)),
            ("network-outbound", _match_sockets(path), opens_sockets),
        ):
            # Write only what differs from the enclosing folder, because Seatbelt refuses a very large profile.
            if (access in accesses_that_allow) != (enclosing_access in accesses_that_allow):
                lines.append(
                    f"({'allow' if access in accesses_that_allow else 'deny'} {operation} {condition})"
                )
    lines += _open_folders_on_the_way(rules)
    lines += [f"(deny file-write-unlink (literal {_quote(folder)}))" for folder in list_pinned_paths(rules)]
    if closed:
        reachable = (path for path in sorted(closed.sockets) if find_access(rules, path) == "write")
        lines += [f"(deny network-outbound {_match_sockets(path)})" for path in reachable]
    return "\n".join(lines) + "\n"


def _open_folders_on_the_way(rules: Sequence[PathRule]) -> Iterable[str]:
    """Let a job pass through each hidden folder that has a visible path inside it.

    A folder above a writable path may also be listed, because some tools list the project's parent
    folders.
    """
    above_visible = {folder for rule in rules if rule.access != "none" for folder in rule.path.parents}
    above_writable = {folder for rule in rules if rule.access == "write" for folder in rule.path.parents}
    for folder in sorted(above_visible):
        if find_access(rules, folder) == "none":
            operation = "file-read*" if folder in above_writable else "file-read-metadata"
            yield f"(allow {operation} (literal {_quote(folder)}))"


def _close_network(services: UsersServices) -> Iterable[str]:
    yield "(deny mach-lookup)"
    yield from (f'(allow mach-lookup (global-name "com.apple.{name}"))' for name in _LOCAL_SERVICES)
    yield "(deny network-outbound)"
    yield '(allow network-outbound (remote ip "localhost:*"))'
    # A local name server listens on port 53, and would pass any name on.
    for port in sorted({53, *services.ports}):
        yield f'(deny network-outbound (remote ip "localhost:{port}"))'


def _match_sockets(path: Path) -> str:
    return f"(remote unix-socket {_match_tree(path)})"


def _match_tree(path: Path) -> str:
    return f"(subpath {_quote(path)})"


def _quote(path: Path) -> str:
    escaped = str(path).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
