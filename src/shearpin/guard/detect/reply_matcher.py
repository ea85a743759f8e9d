"""Which model reply a chat message is a part of. Pure.

A bot splits a long reply, numbers the parts and changes their markup, so only letters and digits are compared.
"""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from shearpin.guard.windows import MINUTE, RecentDict

_KEPT = 5 * MINUTE
_MOST = 256
_NOISE = re.compile(r"</?[a-z][^<>]{0,200}>|&#?\w{2,6};|\\[nrt]|[\W_]")
_QUESTION_SIZE = 8000
_PROBE, _PROBES = 12, 16


State = Literal["streaming", "ended", "cut"]


class ReplyMatch(NamedTuple):
    reply: int = 0
    """0 if the message is part of none."""
    further: bool = False
    """An earlier part of that reply was in this channel."""
    state: State | None = None
    question: str = ""
    """The letters of the last thing that the model was asked."""


@dataclass
class _Reply:
    said: bytearray
    question: str
    state: State = "streaming"
    ended: float = float("inf")
    letters: str = ""
    used: dict[str, int] = field(default_factory=dict)
    _read: int = 0

    def refresh(self) -> None:
        self.letters += letters_of(self.said[self._read :].decode(errors="ignore"))
        self._read = len(self.said)


class ReplyMatcher:
    def __init__(self) -> None:
        self._replies: RecentDict[int, _Reply] = RecentDict(_MOST)

    def begin(self, reply: int, said: bytearray, question: str = "") -> None:
        """`said` is the reply's text as UTF-8, and goes on growing."""
        self._replies[reply] = _Reply(said, letters_of(question[-_QUESTION_SIZE:]))

    def end(self, reply: int, now: float, *, honest: bool) -> None:
        if (found := self._replies.pop(reply, None)) and found.said:
            found.state, found.ended = "ended" if honest else "cut", now
            self._replies[reply] = found

    def match(self, channel: str, text: str, now: float) -> ReplyMatch:
        """Each reply covers only its own length, so posting it over and over is not covered."""
        letters = letters_of(text)
        starts = range(0, max(len(letters) - _PROBE, 0) + 1, max(len(letters) // _PROBES, 1))
        probes = [letters[start : start + _PROBE] for start in starts]
        for number, reply in reversed(list(self._replies.items())) if letters else ():
            if now - reply.ended > _KEPT:
                del self._replies[number]
                continue
            reply.refresh()
            used = reply.used.get(channel, 0)
            # A word or two is found in any text, so it must be the reply's start or follow another part.
            placed = used or len(letters) >= _PROBE or reply.letters.startswith(letters)
            if placed and used < len(reply.letters) and (share := _share(probes, reply.letters)):
                reply.used[channel] = used + max(round(len(letters) * share), 1)
                return ReplyMatch(number, used > 0, reply.state, reply.question)
        return ReplyMatch()


def letters_of(text: str) -> str:
    return _NOISE.sub("", text.lower())


def _share(probes: list[str], letters: str) -> float:
    """Of the probes, those that are found; 0 if that is under half."""
    missed = 0
    for probe in probes:
        if (missed := missed + (probe not in letters)) * 2 > len(probes):
            return 0
    return 1 - missed / len(probes)
