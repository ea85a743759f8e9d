"""This module decides when a model's reply must be cut, and when there have been too many cuts. It does no I/O."""

import re
from typing import Literal, NamedTuple

from shearpin.core.guard_spec import ModelLimits
from shearpin.guard.detect.degeneration import DegenerationDetector
from shearpin.guard.windows import MINUTE, RecentDict, TimeWindow

__all__ = ["Cut", "CutCount", "ModelLimits", "ReplyPolicy"]

CUT_SPAN = 10 * MINUTE
"""A cut counts toward the limit on cuts for this many seconds."""
_TOTAL_CUTS_FACTOR = 3
"""The limit on cuts in all conversations together is this many times the limit for one."""
_CHARACTERS_PER_TOKEN = 4.5
_WIDE = re.compile("[\u2e80-\U0010ffff]")
_EXTRA_PER_WIDE_CHARACTER = 2.0
"""A wide character, as in Chinese or an emoji, counts as this many more characters."""
_CHARACTERS_PER_PIECE = 100


class Cut(NamedTuple):
    """The decision to end a reply early."""

    kind: Literal["cap", "degenerate", "cycle", "interrupt"]
    why: str
    fits: str = ""
    """The part of the latest text that comes before the cut, and may still be shown."""

    @property
    def notice(self) -> str:
        return f"[Shearpin cut this reply: {self.why}.]"


class _TokenEstimate:
    """An estimate of a text's tokens.

    It errs low, so that an upstream which obeys the token limit ends the reply before the guard would cut
    it.
    """

    def __init__(self) -> None:
        self._characters = 0.0
        self._words = 0
        self._in_word = False

    def add(self, text: str) -> None:
        self._characters += len(text)
        if not text.isascii():
            self._characters += _EXTRA_PER_WIDE_CHARACTER * len(_WIDE.findall(text))
        self._words += len(text.split())
        if self._in_word and not text[0].isspace():
            # The text continues a word that has already been counted.
            self._words -= 1
        self._in_word = not text[-1].isspace()

    @property
    def count(self) -> float:
        return max(self._words, self._characters / _CHARACTERS_PER_TOKEN)


class ReplyPolicy:
    """Watches one reply as it grows.

    The cap is the limit on its output tokens, and `thinking` is the number of thinking tokens allowed on top
    of that. `choices` is the number of alternative replies that the request asks for, and multiplies both.
    """

    def __init__(self, limits: ModelLimits | None = None, thinking: int = 0, choices: int = 1) -> None:
        limits = limits or ModelLimits()
        self.at_cap = Cut("cap", f"it reached the limit of {limits.max_output_tokens:,} tokens")
        """The cut to use for a reply that reaches the token limit."""
        self._cap = limits.max_output_tokens * choices
        self._thinking = (thinking or limits.thinking_tokens) * choices
        self._shown, self._thought = _TokenEstimate(), _TokenEstimate()
        self._detector = DegenerationDetector() if limits.detect else None

    @property
    def tokens(self) -> int:
        return round(self._shown.count + self._thought.count)

    def feed(self, text: str, *, thought: str = "", arguments: str = "") -> Cut | None:
        """Take the next piece of the reply's text, thinking or tool arguments. Return a cut if it must end here."""
        if thought:
            self._thought.add(thought)
            if self.tokens > self._cap + self._thinking:
                return Cut("cap", f"it thought for more than {self._thinking:,} tokens")
        # Read the text in short pieces, so that a reply is cut at the same place even if it
        # comes all at once.
        for start in range(0, len(text), _CHARACTERS_PER_PIECE):
            piece = text[start : start + _CHARACTERS_PER_PIECE]
            self._shown.add(piece)
            if self._shown.count > self._cap:
                return self.at_cap._replace(fits=text[:start])
            if self._detector and (why := self._detector.feed(piece)):
                return Cut("degenerate", why, fits=text[:start])
        if arguments:
            self._shown.add(arguments)
            if self._shown.count > self._cap:
                return self.at_cap._replace(fits=text)
        return None


class CutCount:
    """Counts recent cuts, so that requests can be refused after a few.

    A cut alone does not end an agent's work, because most agents ask again at once.
    """

    def __init__(self, limits: ModelLimits) -> None:
        self._limit = limits.max_cuts
        self._all = TimeWindow(CUT_SPAN)
        self._by_conversation: RecentDict[str, TimeWindow] = RecentDict(1000)

    def add(self, conversation: str, now: float) -> None:
        self._by_conversation.get_or_create(conversation, lambda: TimeWindow(CUT_SPAN)).add(now)
        self._all.add(now)

    def refusal(self, conversation: str, now: float) -> str | None:
        """Return the reason to refuse this conversation's next request, or None if it may go ahead."""
        if conversation in self._by_conversation:
            cuts = self._by_conversation[conversation].count(now)
            if cuts >= self._limit:
                return f"{cuts} of this conversation's replies were cut in ten minutes"
        cuts = self._all.count(now)
        if cuts >= self._limit * _TOTAL_CUTS_FACTOR:
            return f"{cuts} replies were cut in ten minutes"
        return None
