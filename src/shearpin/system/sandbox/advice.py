"""Recognising, in the output of a job that failed, that the sandbox was in its way."""

import re

from shearpin.core.text import one_line

_OFF = 'set sandbox = "off" (--sandbox off)'
_READ_ONLY = re.compile(r"Read-only file system|read-only file system|EROFS")
_WITHHELD = re.compile(
    r"Cannot connect to the Docker daemon|docker\.sock|Permission denied \(publickey|Host key verification failed"
    r"|could not read Username|Failed to connect to bus|gh auth login|no new privileges"
    r"|Unable to locate credentials|Could not load credentials from any providers"
    r"|default credentials were not found|[Pp]lease run '?az login|no basic auth credentials"
)


def advice(output: str) -> str | None:
    """The setting to change, if the output shows the sandbox in the job's way."""
    if not (found := _READ_ONLY.search(output) or _WITHHELD.search(output)):
        return None
    start = max(output.rfind("\n", 0, found.start()) + 1, found.start() - 150)
    said = one_line(output[start : found.end() + 150].partition("\n")[0], 240)
    if found.re is _READ_ONLY:
        return f"The sandbox refused a write ({said}). Add that folder to `writable` (--writable), or {_OFF}."
    return (
        f"The sandbox hides credentials and services' sockets, and a command needed one ({said}). "
        f"Add its path to `writable` (--writable), or {_OFF}."
    )
