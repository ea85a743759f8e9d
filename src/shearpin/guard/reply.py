"""When a model's reply must be cut, and when cuts have become too many. Pure."""

import re
from typing import Literal, NamedTuple

from shearpin.core.guard_spec import ModelLimits
from shearpin.guard.detect.degeneration import DegenerationDetector
from shearpin.guard.windows import MINUTE, RecentDict, TimeWindow

__all__ = ["Cut", "CutCount", "ModelLimits", "ReplyPolicy"]

CUT_SPAN = 10 * MINUTE
_CONVERSATIONS = 3
"""Cuts in all conversations together may be this many times those of one."""
_CHARACTERS_A_TOKEN = 4.5
_WIDE = re.compile("[\u2e80-\U0010ffff]")
_WIDE_EXTRA = 2.0
_STEP = 100


class Cut(NamedTuple):
    kind: Literal["cap", "degenerate", "cycle", "interrupt"]
    why: str
    fits: str = ""
    """The start of the last text, which may still be shown."""

    @property
    def notice(self) -> str:
        return f"[Shearpin cut this reply: {self.why}.]"


class _TokenEstimate:
    """An estimate that errs low, so that an upstream which keeps to the cap is the one to apply it."""

    def __init__(self) -> None:
        self._size, self._words, self._in_word = 0.0, 0, False

    def add(self, text: str) -> None:
        self._size += len(text) if text.isascii() else len(text) + _WIDE_EXTRA * len(_WIDE.findall(text))
        self._words += len(text.split()) - (self._in_word and not text[0].isspace())
        self._in_word = not text[-1].isspace()

    @property
    def count(self) -> float:
        return max(self._words, self._size / _CHARACTERS_A_TOKEN)


class ReplyPolicy:
    """Watches one reply as it grows. `thinking` is the tokens that it may think on top of the cap."""

    def __init__(self, limits: ModelLimits | None = None, thinking: int = 0, choices: int = 1) -> None:
        limits = limits or ModelLimits()
        self.at_cap = Cut("cap", f"it reached the limit of {limits.max_output_tokens:,} tokens")
        self._cap = limits.max_output_tokens * choices
        self._thinking = (thinking or limits.thinking_tokens) * choices
        self._shown, self._thought = _TokenEstimate(), _TokenEstimate()
        self._detector = DegenerationDetector() if limits.detect else None

    @property
    def tokens(self) -> int:
        return round(self._shown.count + self._thought.count)

    def feed(self, text: str, *, thought: str = "", arguments: str = "") -> Cut | None:
        """Take the next piece of the reply's text, of its thinking, or of the arguments of its tool calls."""
        if thought:
            self._thought.add(thought)
            if self.tokens > self._cap + self._thinking:
                return Cut("cap", f"it thought for more than {self._thinking:,} tokens")
        # In steps, so that a reply that comes in one piece is cut at the same place.
        for start in range(0, len(text), _STEP):
            self._shown.add(piece := text[start : start + _STEP])
            if self._shown.count > self._cap:
                return self.at_cap._replace(fits=text[:start])
            if self._detector and (why := self._detector.feed(piece)):
                return Cut("degenerate", why, text[:start])
        if arguments:
            self._shown.add(arguments)
            if self._shown.count > self._cap:
                return self.at_cap._replace(fits=text)
        return None


class CutCount:
    """A cut does not end an agent's work: most ask again at once. After a few, they are refused."""

    def __init__(self, limits: ModelLimits) -> None:
        self._most = limits.max_cuts
        self._all = TimeWindow(CUT_SPAN)
        self._each: RecentDict[str, TimeWindow] = RecentDict(1000)

    def add(self, conversation: str, now: float) -> None:
        self._each.use(conversation, lambda: TimeWindow(CUT_SPAN)).add(now)
        self._all.add(now)

    def refusal(self, conversation: str, now: float) -> str | None:
        if conversation in self._each and (cuts := self._each[conversation].count(now)) >= self._most:
            return f"{cuts} of this conversation's replies were cut in ten minutes"
        if (cuts := self._all.count(now)) >= self._most * _CONVERSATIONS:
            return f"{cuts} replies were cut in ten minutes"
        return None
