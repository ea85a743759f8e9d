"""This module applies the guard's limits on rate and duplicates to notifications.

The recent attempts for each URL are kept in a file, and each new attempt replays them into a fresh
`ChatPolicy`. So the limits hold across processes.
"""

import fcntl
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shearpin.core.digests import digest
from shearpin.guard.chat import ChatPolicy, Ruling
from shearpin.system import folders, home

_HISTORY_SECONDS = 300.0
"""How long an attempt stays in the file.

This is several times the policy's own window, so that a replay still includes the burst that made the
policy block all messages.
"""
_MAX_ATTEMPTS_KEPT = 100

Attempt = tuple[float, str]
"""The time and the text of an attempt to send."""


def attempt(url: str, text: str, clock: Callable[[], float] = time.time) -> Ruling:
    """Record an attempt to send this text, and return the policy's ruling on it."""
    with _edit_attempts(url) as attempts:
        # Read the clock under the lock, so that an attempt is in the future only if the clock was set back.
        now, policy = clock(), ChatPolicy()
        recent = [(at, message) for at, message in attempts if 0 <= now - at < _HISTORY_SECONDS]
        attempts[:] = [*recent[-_MAX_ATTEMPTS_KEPT:], (now, text)]
        # Each URL has a policy of its own, so the channel's name can be empty.
        for at, message in attempts[:-1]:
            policy.attempt("", message, at)
        return policy.attempt("", text, now)


def withdraw(url: str, text: str) -> None:
    """Forget a message that did not arrive, so that another try does not count as a duplicate."""
    with _edit_attempts(url) as attempts:
        attempts[:] = [(at, message) for at, message in attempts if message != text]


@contextmanager
def _edit_attempts(url: str) -> Iterator[list[Attempt]]:
    """Lock a URL's file, yield its list of attempts, and write the changed list back."""
    with open(folders.make_private(Path(home.locate_state_folder(), "notices")) / digest(url), "a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        attempts: list[Attempt] = []
        # Start with no attempts if the file does not parse, because it is new or a crash truncated it.
        with suppress(ValueError, TypeError):
            attempts = [(float(at), str(text)) for at, text in json.load(file)]
        yield attempts
        file.truncate(0)
        json.dump(attempts, file)
