"""This module recognises, from the output of a job that failed, that the sandbox caused the failure."""

import re
import sys
from collections.abc import Collection

from shearpin.core.text import one_line
from shearpin.system.network.gate_command import ERROR_PREFIX

_HOW_TO_TURN_OFF = 'set sandbox = "off" (--sandbox off)'
START_ERROR_PREFIXES = ("bwrap: ", "sandbox-exec: ", ERROR_PREFIX)
"""The output of a job whose sandbox did not start begins with one of these."""
_CONTEXT_LENGTH = 150
"""An excerpt has at most this many characters of the error's line on each side of the error."""
# Seatbelt gives this error for whatever it refuses.
_ON_MACOS = "|[Oo]peration not permitted" if sys.platform == "darwin" else ""
# This matches Seatbelt's refusal to start a privileged program or a sandbox, as in `ps: Operation not permitted`.
_NEVER_STARTS_ON_MACOS = (
    r"\b(ps|sudo|sandbox_apply): [Oo]peration not permitted|not permitted: '?(/bin/)?ps\b"
)
# Linux's overlay file system gives the "value too large" error for a write in a folder of another user or group.
_READ_ONLY = re.compile(
    r"[Rr]ead-only file system|EROFS|[Vv]alue too large for defined data type" + _ON_MACOS
)
# Each value matches what a tool prints when it lacks a socket or a credential. Each key is a part of the name
# of the path or variable that the sandbox hides.
_ERRORS_BY_HIDDEN_NAME = {
    "docker.sock": r"Cannot connect to the Docker daemon|docker\.sock",
    ".docker": r"no basic auth credentials",
    ".ssh": r"Permission denied \(publickey|Host key verification failed",
    "credential": r"could not read Username",
    "bus": r"Failed to connect to bus",
    "/gh": r"gh auth login",
    "aws": r"Unable to locate credentials|Could not load credentials from any providers",
    "gcloud": r"default credentials were not found",
    "azure": r"[Pp]lease run '?az login",
}
# "no new privileges" is what `sudo` prints in the sandbox.
_HIDDEN_ERROR = re.compile("|".join([*_ERRORS_BY_HIDDEN_NAME.values(), "no new privileges"]))


def is_read_only_error(output: str) -> bool:
    return bool(_READ_ONLY.search(output))


def names_something_hidden(output: str, hidden: Collection[str]) -> bool:
    """Return True if a tool complains that it lacks a credential or a socket which is among the `hidden` names."""
    missing_names = (name for name, pattern in _ERRORS_BY_HIDDEN_NAME.items() if re.search(pattern, output))
    return any(name in hidden_name.lower() for name in missing_names for hidden_name in hidden)


def suggest_setting(output: str) -> str | None:
    """Say which setting to change, if the output shows that the sandbox caused the failure."""
    match = _READ_ONLY.search(output) or _HIDDEN_ERROR.search(output)
    if not match:
        return None
    line_start = output.rfind("\n", 0, match.start()) + 1
    start = max(line_start, match.start() - _CONTEXT_LENGTH)
    excerpt = one_line(output[start : match.end() + _CONTEXT_LENGTH].partition("\n")[0], 240)
    if "assert" in excerpt.lower():
        # The line comes from a failing test, which only quotes the error.
        return None
    if match.re is _READ_ONLY and re.search(_NEVER_STARTS_ON_MACOS, excerpt):
        return (
            f"No sandboxed job on macOS can start `ps`, `sudo` or another sandbox ({excerpt}). "
            f"For that, {_HOW_TO_TURN_OFF}."
        )
    if match.re is _READ_ONLY:
        return (
            f"The sandbox refused a write ({excerpt}). "
            f"Add that folder to `writable` (--writable), or {_HOW_TO_TURN_OFF}."
        )
    return (
        f"The sandbox hides credentials and services' sockets, and a command needed one ({excerpt}). "
        f"Add its path to `writable` (--writable), or {_HOW_TO_TURN_OFF}."
    )
