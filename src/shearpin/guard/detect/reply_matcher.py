"""This module finds the model reply that a chat message is part of. It does no I/O.

A bot splits a long reply, numbers the parts and changes their markup, so only letters and digits
are compared. Short samples are taken from the message, and it matches a reply that contains at
least half of them.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from shearpin.core.regex import compile_lazily
from shearpin.guard.windows import MINUTE, RecentDict

_REMEMBERED_FOR = 5 * MINUTE
_MAX_REPLIES = 256
# This matches an HTML tag, an HTML entity, an escape such as `\n`, or any character that is not a letter or digit.
_NOISE = compile_lazily(r"</?[a-z][^<>]{0,200}>|&#?\w{2,6};|\\[nrt]|[\W_]")
_MAX_QUESTION_CHARACTERS = 8000
_SAMPLE_LENGTH, _SAMPLE_COUNT = 12, 16


ReplyState = Literal["streaming", "ended", "cut"]


class ReplyMatch(NamedTuple):
    reply: int = 0
    """The number of the model reply, or 0 if the message is part of none."""
    is_later_part: bool = False
    """True if an earlier part of the same reply was seen in this channel."""
    state: ReplyState | None = None
    question: str = ""
    """The letters and digits of the last thing that the model was asked."""


@dataclass
class _Reply:
    utf8_text: bytearray
    question: str
    state: ReplyState = "streaming"
    ended_at: float = float("inf")
    letters: str = ""
    matched_letters: dict[str, int] = field(default_factory=dict)
    """For each channel, the number of this reply's letters that messages there have used up."""
    _bytes_read: int = 0

    def refresh(self) -> None:
        """Add to `letters` what has been appended to `utf8_text` since the last call."""
        self.letters += extract_letters(self.utf8_text[self._bytes_read :].decode(errors="ignore"))
        self._bytes_read = len(self.utf8_text)


class ReplyMatcher:
    def __init__(self) -> None:
        self._replies: RecentDict[int, _Reply] = RecentDict(_MAX_REPLIES)

    def begin(self, reply: int, utf8_text: bytearray, question: str = "") -> None:
        """Start to follow a reply. The caller keeps appending to `utf8_text` as the reply streams."""
        self._replies[reply] = _Reply(utf8_text, extract_letters(question[-_MAX_QUESTION_CHARACTERS:]))

    def end(self, reply: int, now: float, *, ran_away: bool) -> None:
        """Record that a reply has ended. `ran_away` is True if the guard cut the reply as a runaway."""
        record = self._replies.pop(reply, None)
        if record and record.utf8_text:
            record.state = "cut" if ran_away else "ended"
            record.ended_at = now
            self._replies[reply] = record

    def match(self, channel: str, text: str, now: float) -> ReplyMatch:
        """Return the reply that a message is part of.

        In each channel, messages can match a reply only until they add up to the reply's length. So if a
        bot posts one reply over and over, the later copies do not match.
        """
        letters = extract_letters(text)
        if not letters:
            return ReplyMatch()
        last_start = max(len(letters) - _SAMPLE_LENGTH, 0)
        spacing = max(len(letters) // _SAMPLE_COUNT, 1)
        samples = [letters[start : start + _SAMPLE_LENGTH] for start in range(0, last_start + 1, spacing)]
        for number, reply in reversed(list(self._replies.items())):
            if now - reply.ended_at > _REMEMBERED_FOR:
                del self._replies[number]
                continue
            reply.refresh()
            used = reply.matched_letters.get(channel, 0)
            # A word or two can be found in any text. So a short message matches only if it starts the reply,
            # or follows another part.
            may_match = used or len(letters) >= _SAMPLE_LENGTH or reply.letters.startswith(letters)
            if (
                may_match
                and used < len(reply.letters)
                and (share := _measure_overlap(samples, reply.letters))
            ):
                reply.matched_letters[channel] = used + max(round(len(letters) * share), 1)
                return ReplyMatch(number, used > 0, reply.state, reply.question)
        return ReplyMatch()


def extract_letters(text: str) -> str:
    return _NOISE.sub("", text.lower())


def _measure_overlap(samples: list[str], letters: str) -> float:
    """Return the fraction of the samples that occur in `letters`, or 0 if that is under half."""
    missed = 0
    for sample in samples:
        if sample not in letters:
            missed += 1
            if missed * 2 > len(samples):
                return 0
    return 1 - missed / len(samples)
