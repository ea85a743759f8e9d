"""What a guard and its command are called in the records."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from shearpin.core.digests import digest
from shearpin.core.guard_spec import GuardSpec

_PLAIN = re.compile(r"[a-z._-]{1,20}|[0-9.]{1,5}")
_BEFORE_A_SECRET = re.compile(r"-.*(token|key|secret|pass)")


def guard_id(spec: GuardSpec, command: Sequence[str]) -> str:
    if spec.name:
        return f"guard-{spec.name}"
    if not command:
        return f"guard-port-{spec.port or 'any'}"
    # `python bot.py` in two folders is two bots.
    files = {word: os.path.realpath(word) for word in command if os.path.isfile(word)}
    mark = digest(os.fsencode("\0".join(files.get(word, word) for word in command)), 4)
    program = Path(next((word for word in command[1:3] if word in files), command[0])).stem
    return f"guard-{re.sub(r'[^a-z0-9]+', '-', program.lower()).strip('-')[:20] or 'bot'}-{mark}"


def outline(command: Sequence[str]) -> str:
    """Enough of a command to know it by. Any other argument may be a token."""
    words = list(command[:1])
    for before, word in pairwise(command):
        plain = _PLAIN.fullmatch(word) and not _BEFORE_A_SECRET.match(before)
        if plain or os.path.exists(word):
            words.append(word)
        elif words[-1] != "…":
            words.append("…")
    return " ".join(words)
