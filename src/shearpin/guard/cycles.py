"""Tool calls that go round and round. Pure.

A request holds its conversation, so nothing is remembered. Calls whose results change are never a cycle.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from shearpin.core.guard_spec import ModelLimits
from shearpin.core.text import listed, one_line
from shearpin.guard.reply import Cut

LONGEST = 8
"""Calls in one round of a cycle."""
_WAITS = re.compile(r"(?<![a-z])(sleep|a?wait|poll|watch|write_stdin)(ing)?(?![a-z])")
_NOT_YET = re.compile(
    r"\b(pending|running|queued|waiting|processing|building|deploying|starting|in.progress|not.(yet|ready)"
    r"|no new (output|messages?|events?))\b"
)
_STATUS_SIZE = 2000
"""A longer result is a file or a log, and the words in it say nothing about the call."""


class Call(NamedTuple):
    name: str
    arguments: str
    result: str

    @property
    def polls(self) -> bool:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{self.name} {self.arguments[:200]}").lower()
        return bool(
            _WAITS.search(words) or (len(self.result) < _STATUS_SIZE and _NOT_YET.search(self.result.lower()))
        )


def cycle(calls: Sequence[Call], limits: ModelLimits) -> Cut | None:
    """`calls` are those since a person last spoke, the oldest first."""
    for period in range(1, min(LONGEST, len(calls) // 2) + 1):
        last = list(calls[-period:])
        rounds = limits.max_polls if any(call.polls for call in last) else limits.max_repeats
        if len(calls) >= period * rounds and list(calls[-period * rounds :]) == last * rounds:
            names = listed(list(dict.fromkeys(re.sub(r"[^\w.-]", "", one_line(c.name, 40)) for c in last)))
            return Cut("cycle", f"it called {names} {rounds} times over, with the same arguments and results")
    return None
