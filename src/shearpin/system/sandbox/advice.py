"""Recognising, in the output of a job that failed, that the sandbox was in its way."""

import re
from collections.abc import Collection

from shearpin.core.text import one_line

_OFF = 'set sandbox = "off" (--sandbox off)'
# An overlay gives the last error for a write in a folder of another user or group.
_READ_ONLY = re.compile(r"[Rr]ead-only file system|EROFS|[Vv]alue too large for defined data type")
# What a tool says when it lacks a socket or a credential, by a part of the name of the hidden path or variable.
_WITHHELD_BY_NAME = {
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
_WITHHELD = re.compile("|".join([*_WITHHELD_BY_NAME.values(), "no new privileges"]))


def is_read_only_error(output: str) -> bool:
    return bool(_READ_ONLY.search(output))


def names_something_hidden(output: str, hidden: Collection[str]) -> bool:
    """Whether a tool complains of a credential or a socket that the user has, and that the sandbox hides."""
    missed = (name for name, pattern in _WITHHELD_BY_NAME.items() if re.search(pattern, output))
    return any(name in each.lower() for name in missed for each in hidden)


def advice(output: str) -> str | None:
    """The setting to change, if the output shows the sandbox in the job's way."""
    if not (found := _READ_ONLY.search(output) or _WITHHELD.search(output)):
        return None
    start = max(output.rfind("\n", 0, found.start()) + 1, found.start() - 150)
    said = one_line(output[start : found.end() + 150].partition("\n")[0], 240)
    if "assert" in said.lower():
        # A failing test only quotes the words.
        return None
    if found.re is _READ_ONLY:
        return f"The sandbox refused a write ({said}). Add that folder to `writable` (--writable), or {_OFF}."
    return (
        f"The sandbox hides credentials and services' sockets, and a command needed one ({said}). "
        f"Add its path to `writable` (--writable), or {_OFF}."
    )
