"""This module detects a model that makes the same round of tool calls again and again. It does no I/O.

Calls whose results keep changing are never a cycle.
"""

import operator
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from shearpin.core.guard_spec import ModelLimits
from shearpin.core.regex import compile_lazily
from shearpin.core.text import format_list, one_line
from shearpin.guard.detect.result_noise import differ_only_in_noise
from shearpin.guard.reply import Cut

LONGEST_CYCLE = 8
"""One round of a cycle has at most this many calls."""
# A poll is a call that waits for something. Its name or arguments match `_WAITS`, as `sleep 5` does, or its
# result matches `_NOT_YET`, as "still running" does.
_WAITS = compile_lazily(r"(?<![a-z])(sleep|a?wait|poll|watch|write_stdin)(ing)?(?![a-z])")
_NOT_YET = compile_lazily(
    r"\b(pending|running|queued|waiting|processing|building|deploying|starting|in.progress|not.(yet|ready)"
    r"|no new (output|messages?|events?))\b"
)
_MAX_STATUS_CHARACTERS = 2000
"""A longer result is a file or a log, so its words do not show whether the call is a poll."""
_MAX_KEPT_CHARACTERS = 500_000
"""The limit on the tool calls that the guard remembers for a conversation.

It must remember them when the model's server stores the history, so that later requests leave them out.
"""


class ToolCall(NamedTuple):
    name: str
    arguments: str
    result: str

    @property
    def is_poll(self) -> bool:
        """True if the call seems to wait for something, which makes repeating it reasonable."""
        # Split camelCase names into words, so that `waitForJob` matches too.
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{self.name} {self.arguments[:200]}").lower()
        return bool(
            _WAITS.search(words)
            or (len(self.result) < _MAX_STATUS_CHARACTERS and _NOT_YET.search(self.result.lower()))
        )


def find_cycle(calls: Sequence[ToolCall], limits: ModelLimits) -> Cut | None:
    """Return a cut, which is the decision to end the model's reply, if the calls end in a cycle.

    `calls` are those since a person last wrote, oldest first.
    """
    for period in range(1, min(LONGEST_CYCLE, len(calls) // 2) + 1):
        last_round = list(calls[-period:])
        rounds = limits.max_polls if any(call.is_poll for call in last_round) else limits.max_repeats
        if _ends_with_repeats(calls, last_round, rounds, operator.eq):
            return _make_cut(last_round, rounds, what_else_repeats="results")
        # An honest bot may repeat a call to get new ids or times, so such calls are allowed more rounds.
        if _ends_with_repeats(calls, last_round, limits.max_polls, differ_only_in_noise):
            return _make_cut(last_round, limits.max_polls, what_else_repeats="results, but for ids and times")
    return None


def keep_latest_calls(calls: Sequence[ToolCall], limits: ModelLimits) -> list[ToolCall]:
    """Return the calls to remember, so that a cycle can be seen in a later request that leaves them out."""
    kept: list[ToolCall] = []
    size = 0
    for call in reversed(calls[-LONGEST_CYCLE * max(limits.max_polls, limits.max_repeats) :]):
        size += len(call.arguments) + len(call.result)
        if size > _MAX_KEPT_CHARACTERS:
            break
        kept.append(call)
    return kept[::-1]


def _ends_with_repeats(
    calls: Sequence[ToolCall], last_round: list[ToolCall], rounds: int, are_alike: Callable[[str, str], bool]
) -> bool:
    if len(calls) < len(last_round) * rounds:
        return False
    pairs = list(zip(calls[-len(last_round) * rounds :], last_round * rounds, strict=True))
    same_calls = all((one.name, one.arguments) == (other.name, other.arguments) for one, other in pairs)
    return same_calls and all(are_alike(one.result, other.result) for one, other in pairs)


def _make_cut(last_round: list[ToolCall], rounds: int, what_else_repeats: str) -> Cut:
    names = format_list(
        list(dict.fromkeys(re.sub(r"[^\w.-]", "", one_line(call.name, 40)) for call in last_round))
    )
    return Cut(
        "cycle", f"it called {names} {rounds} times over, with the same arguments and {what_else_repeats}"
    )
