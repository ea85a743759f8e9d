"""This module makes a guard's id, and a form of its command that is safe to log and show."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from shearpin.core.digests import digest
from shearpin.core.guard_spec import GuardSpec

# A short word or number, such as `run`, `--port` or `8080`, is shown, unless it follows an option such as `--token`.
_PLAIN = re.compile(r"[a-z._-]{1,20}|[0-9.]{1,5}")
_BEFORE_A_SECRET = re.compile(r"-.*(token|key|secret|pass)")


def make_guard_id(spec: GuardSpec, command: Sequence[str]) -> str:
    """Return the guard's id, which is the same whenever the same name, command or port is given."""
    if spec.name:
        return f"guard-{spec.name}"
    if not command:
        return f"guard-port-{spec.port or 'any'}"
    # Use real paths, because `python bot.py` in two folders is two different bots.
    files = {word: os.path.realpath(word) for word in command if os.path.isfile(word)}
    command_digest = digest(os.fsencode("\0".join(files.get(word, word) for word in command)), length=4)
    # Name the guard after the script, as in `python bot.py` or `uv run bot.py`. If there is no script, name
    # it after the program.
    program = Path(next((word for word in command[1:3] if word in files), command[0])).stem
    short_name = re.sub(r"[^a-z0-9]+", "-", program.lower()).strip("-")[:20] or "bot"
    return f"guard-{short_name}-{command_digest}"


def outline_command(command: Sequence[str]) -> str:
    """Return enough of a command to recognise it. The other arguments are left out, since any may be a secret."""
    words = list(command[:1])
    for before, word in pairwise(command):
        plain = _PLAIN.fullmatch(word) and not _BEFORE_A_SECRET.match(before)
        if plain or os.path.exists(word):
            words.append(word)
        elif words[-1] != "…":
            words.append("…")
    return " ".join(words)
