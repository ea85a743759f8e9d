"""This module decides who may use the page. A sandboxed agent can reach loopback, so being local proves nothing.

A request must therefore carry a random secret. The secret is never stored in a file: only the server and the
page's script hold it, in memory. It travels in a header, because a browser would send a cookie to every
port of the host. The address that a person opens contains a key, which can be exchanged for the secret
only once.
"""

import ctypes
import math
import re
import secrets
import sys
import time
from collections import deque

_MAX_UNUSED_KEYS = 20
_PR_SET_DUMPABLE = 4
"""This is the number of an option of Linux's `prctl`."""
# This matches `localhost:8000`. Any port will do, since a forwarded port may have another number than the server's.
_LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)


class Access:
    def __init__(self) -> None:
        self._secret = secrets.token_urlsafe(32)
        self._keys: deque[tuple[str, float]] = deque(maxlen=_MAX_UNUSED_KEYS)
        """Each unused key, with the time at which it expires."""

    def make_key(self, seconds: float = math.inf) -> str:
        key = secrets.token_hex(16)
        self._keys.append((key, time.time() + seconds))
        return key

    def exchange_key(self, offered: str) -> str | None:
        """Return the secret for a key that has not been used yet, or else None."""
        for key, expiry in list(self._keys):
            if _is_same(offered, key) and time.time() < expiry:
                self._keys.remove((key, expiry))
                return self._secret
        return None

    def is_authorised(self, header: str) -> bool:
        return _is_same(header, f"Bearer {self._secret}")


def _is_same(offered: str, expected: str) -> bool:
    return secrets.compare_digest(offered.encode(errors="replace"), expected.encode())


def find_foreign_header(host: str, origin: str | None) -> str | None:
    """Return why a request is not from the page itself, or None.

    The Host header matters because another site can point its own name at this machine's loopback (DNS rebinding).
    """
    if not _LOOPBACK_HOST.fullmatch(host):
        return "The Host header must be localhost or 127.0.0.1. From another machine, forward the port with `ssh -L`."
    if origin is not None and origin.lower() != f"http://{host.lower()}":
        return "The Origin header is not this page's own."
    return None


def hide_memory() -> None:
    """On Linux, keep the user's other processes from reading this one through /proc, and write no core file."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
