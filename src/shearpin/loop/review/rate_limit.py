"""The guard's rate and duplicate policy, for notices. It holds across processes, since each replays one file."""

import fcntl
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shearpin.core.digests import digest
from shearpin.guard.chat import ChatPolicy, Ruling
from shearpin.system import folders, home

_MEMORY = 300.0
"""Seconds. Several times the policy's own, so that the attempts which opened a breaker are still there."""
_MOST_KEPT = 100

Attempt = tuple[float, str]


def attempt(url: str, text: str, clock: Callable[[], float] = time.time) -> Ruling:
    with _attempts(url) as attempts:
        # Read under the lock, so that only a clock that was set back leaves an attempt in the future.
        now, policy = clock(), ChatPolicy()
        recent = [(at, said) for at, said in attempts if 0 <= now - at < _MEMORY]
        attempts[:] = [*recent[-_MOST_KEPT:], (now, text)]
        return [policy.attempt("", said, at) for at, said in attempts][-1]


def withdraw(url: str, text: str) -> None:
    """The message did not arrive, so another try is no repeat."""
    with _attempts(url) as attempts:
        attempts[:] = [(at, said) for at, said in attempts if said != text]


@contextmanager
def _attempts(url: str) -> Iterator[list[Attempt]]:
    with open(folders.private(Path(home.home(), "notices")) / digest(url), "a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        attempts: list[Attempt] = []
        # It is new, or a crash cut it short.
        with suppress(ValueError, TypeError):
            attempts = [(float(at), str(text)) for at, text in json.load(file)]
        yield attempts
        file.truncate(0)
        json.dump(attempts, file)
