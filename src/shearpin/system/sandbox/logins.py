"""This module keeps an agent's login the same in its private settings folder and in the user's own folder.

When an agent refreshes its login, the service cancels the old one. So the new login is copied to the
user's folder at once, or the user would be logged out.
"""

import json
import os
import threading
from contextlib import suppress
from pathlib import Path

from shearpin.system.files import read_untrusted, remove, write_durably
from shearpin.system.sandbox.mounts import resolve_path

_MAX_LOGIN_BYTES = 1_000_000
_WHOLE_FILE = ""
"""`_list_accounts` includes this dummy name for every valid login, so an empty set means an invalid one."""


_SYNCHRONISING = threading.Lock()
"""Parallel attempts share the user's file, and each has a thread that synchronises it."""


class SharedLogin:
    def __init__(self, user_file: Path, private_file: Path) -> None:
        """Copy the login to `private_file`, which the agent sees at the path `user_file`. No job may be running."""
        self._user_file, self._private_file = resolve_path(user_file), private_file
        self._last_synced = read_untrusted(self._user_file, _MAX_LOGIN_BYTES)
        remove(private_file)
        if self._last_synced is not None:
            self._write_private_file(self._last_synced)

    def synchronise(self) -> None:
        """Copy whichever of the two files has changed to the other. If both changed, the user's file wins."""
        # After a failure, as on a full disk, the next call tries again.
        with _SYNCHRONISING, suppress(OSError):
            user_login = read_untrusted(self._user_file, _MAX_LOGIN_BYTES)
            if user_login != self._last_synced:
                self._write_private_file(user_login or b"")
                self._last_synced = user_login
            elif (agent_login := read_untrusted(self._private_file, _MAX_LOGIN_BYTES)) and self._is_refreshed(
                agent_login
            ):
                write_durably(self._user_file, agent_login, mode=0o600)
                self._last_synced = agent_login

    def _is_refreshed(self, text: bytes) -> bool:
        """Return True for a new and complete login. A half-written file, or one that lost an account, is not complete."""
        if text == self._last_synced:
            return False
        if not self._last_synced:
            # There is no earlier login to compare with, so accept any JSON object or list that is not empty.
            return bool(_list_accounts(text))
        return _list_accounts(self._last_synced) <= _list_accounts(text)

    def _write_private_file(self, text: bytes) -> None:
        # The file is rewritten in place, since an overlay file system that is mounted would not see a new one.
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(self._private_file, flags, 0o600), "wb") as file:
            file.write(text)


def _list_accounts(text: bytes) -> set[str]:
    """Return the names of the accounts in a login file, or an empty set if the file is not a valid login.

    An account is a top-level key whose value is an object, such as `openai` in `{"openai": {"key":
    "…"}}`. The set for a valid file also includes `_WHOLE_FILE`.
    """
    try:
        login = json.loads(text)
    except (ValueError, RecursionError):
        return set()
    if not login or not isinstance(login, dict | list):
        return set()
    if isinstance(login, list):
        return {_WHOLE_FILE}
    return {_WHOLE_FILE, *(name for name, value in login.items() if isinstance(value, dict))}
