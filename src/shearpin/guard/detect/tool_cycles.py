"""Tool calls that go round and round. Pure.

Calls whose results bring news are never a cycle.
"""

import operator
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from shearpin.core.guard_spec import ModelLimits
from shearpin.core.text import listed, one_line
from shearpin.guard.detect.result_noise import differ_only_in_noise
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
_KEPT_SIZE = 500_000
"""Characters that are remembered of a conversation which only its server holds."""


class ToolCall(NamedTuple):
    name: str
    arguments: str
    result: str

    @property
    def polls(self) -> bool:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{self.name} {self.arguments[:200]}").lower()
        return bool(
            _WAITS.search(words) or (len(self.result) < _STATUS_SIZE and _NOT_YET.search(self.result.lower()))
        )


def cycle(calls: Sequence[ToolCall], limits: ModelLimits) -> Cut | None:
    """`calls` are those since a person last spoke, the oldest first."""
    for period in range(1, min(LONGEST, len(calls) // 2) + 1):
        last = list(calls[-period:])
        rounds = limits.max_polls if any(call.polls for call in last) else limits.max_repeats
        if _repeats(calls, last, rounds, operator.eq):
            return _cut(last, rounds, "results")
        # An honest bot may make a few calls for the sake of their ids or times, so these get more rounds.
        if _repeats(calls, last, limits.max_polls, differ_only_in_noise):
            return _cut(last, limits.max_polls, "results, but for ids and times")
    return None


def latest(calls: Sequence[ToolCall], limits: ModelLimits) -> list[ToolCall]:
    """The calls to remember, to see a cycle in a later request that does not repeat them."""
    kept: list[ToolCall] = []
    size = 0
    for call in reversed(calls[-LONGEST * max(limits.max_polls, limits.max_repeats) :]):
        size += len(call.arguments) + len(call.result)
        if size > _KEPT_SIZE:
            break
        kept.append(call)
    return kept[::-1]


def _repeats(
    calls: Sequence[ToolCall], last: list[ToolCall], rounds: int, alike: Callable[[str, str], bool]
) -> bool:
    if len(calls) < len(last) * rounds:
        return False
    pairs = list(zip(calls[-len(last) * rounds :], last * rounds, strict=True))
    same_calls = all((one.name, one.arguments) == (other.name, other.arguments) for one, other in pairs)
    return same_calls and all(alike(one.result, other.result) for one, other in pairs)


def _cut(last: list[ToolCall], rounds: int, results: str) -> Cut:
    names = listed(list(dict.fromkeys(re.sub(r"[^\w.-]", "", one_line(call.name, 40)) for call in last)))
    return Cut("cycle", f"it called {names} {rounds} times over, with the same arguments and {results}")
