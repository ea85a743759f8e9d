"""Keeping an agent's login the same in its private settings folder and in the user's own.

A refreshed login must be saved at once: the service cancels the old one, and the user would be logged out.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

from shearpin.system.files import read_untrusted, remove, write_durably
from shearpin.system.sandbox.mounts import real_path

_SIZE_LIMIT = 1_000_000


class SharedLogin:
    def __init__(self, users: Path, private: Path) -> None:
        """No job may be running yet. `private` is the file that the agent sees at the path `users`."""
        self._users, self._private = real_path(users), private
        self._agreed = read_untrusted(self._users, _SIZE_LIMIT)
        remove(private)
        if self._agreed is not None:
            self._give_to_agent(self._agreed)

    def synchronise(self) -> None:
        """Copy the side that changed to the other. If both did, the user's wins."""
        users = read_untrusted(self._users, _SIZE_LIMIT)
        # After a failure, as on a full disk, the next call tries again.
        with suppress(OSError):
            if users != self._agreed:
                self._give_to_agent(users or b"")
                self._agreed = users
            elif (agents := read_untrusted(self._private, _SIZE_LIMIT)) and self._is_refreshed(agents):
                write_durably(self._users, agents, mode=0o600)
                self._agreed = agents

    def _is_refreshed(self, text: bytes) -> bool:
        """A file that is half written, or that has lost one of its accounts, is no refreshed login."""
        if text == self._agreed:
            return False
        # A first login must at least be a whole JSON table.
        needed = _accounts(self._agreed) if self._agreed else {""}
        return needed <= _accounts(text)

    def _give_to_agent(self, text: bytes) -> None:
        # The file is rewritten in place, since an overlay that is mounted would not see a new one.
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(self._private, flags, 0o600), "wb") as file:
            file.write(text)


def _accounts(text: bytes) -> set[str]:
    """The names of the tables in a JSON login, and an empty name that stands for the file itself."""
    try:
        login = json.loads(text)
    except (ValueError, RecursionError):
        return set()
    if not login or not isinstance(login, dict | list):
        return set()
    if isinstance(login, list):
        return {""}
    return {"", *(name for name, value in login.items() if isinstance(value, dict))}
