"""This module finds the name of this machine's time zone. Unlike an offset, a name says when clocks change."""

import os
from contextlib import suppress
from pathlib import Path
from zoneinfo import ZoneInfo


def find_local_name() -> str | None:
    """Return a name such as "Europe/Paris", or None if the machine's time zone has no name."""
    names = [os.environ.get("TZ", "").removeprefix(":"), os.path.realpath("/etc/localtime")]
    with suppress(OSError, ValueError):
        names.append(Path("/etc/timezone").read_text().strip())
    for name in names:
        with suppress(KeyError, ValueError, OSError):
            # Reduce a path such as /usr/share/zoneinfo/Europe/Paris to the name. `ZoneInfo` rejects a bad name.
            return ZoneInfo(name.rpartition("/zoneinfo/")[2].rpartition("/zoneinfo.default/")[2]).key
    return None
