"""A reply whose subject has become itself: it ends and goes on, apologises, and announces what it never does.

Such a spiral never repeats, so only its subject gives it away. Each sign is common in healthy text: a letter
apologises, an agent announces its next step, a manual speaks of replies. A spiral shows them together, in the first
person, for a long stretch.
"""

import re
from collections import deque
from typing import NamedTuple

from shearpin.guard.detect.self_talk_phrases import SIGNS, THEME

_STRETCH = 4000
"""Characters over which signs are added up."""
_REASON = "it repeats false endings, apologies and talk about the reply itself"

# Not compiled here: that takes 20 ms, and most runs never need it.
_SIGN = "[ \n*(\\[](?:" + "|".join(f"(?P<{name}>{phrases})" for name, phrases in SIGNS.items()) + ")"
_WORD = re.compile(r"\w+")
_FIRST_PERSON = re.compile(
    r"[ \n](?:i[ ']|m[ey]\b|j[e']|m[oa]i?\b|ich |mi[rc ]|yo |voy |sigo |estoy |sono |sto |ho |eu |estou |vou )"
)
# What a character says, or what is quoted, is not the reply's own voice.
_OTHER_VOICES = re.compile(r'"[^"\n]*"|“[^”\n]*”|\n(?:>|\W{0,3}\w+\W{0,2}: |[—|])[^\n]*')


class _Sentence(NamedTuple):
    length: int
    prose: str
    personal: bool
    signs: tuple[str | None, ...]


class SelfTalkDetector:
    """Adds up the signs in the latest stretch of one reply."""

    def __init__(self) -> None:
        self._heard: deque[_Sentence] = deque()
        self._length = 0

    def hear(self, prose: str, length: int) -> str | None:
        """Take the lower-cased prose of the next `length` characters. Returns the reason once it is a spiral."""
        prose = f"\n{prose}"
        signs: tuple[str | None, ...] = ()
        personal = bool(_FIRST_PERSON.search(prose))
        # The phrases are the costly part, and an impersonal text needs no look at them.
        if personal or (self._heard and self._heard[-1].personal):
            prose = _OTHER_VOICES.sub("\n", prose)
            signs = tuple(found.lastgroup for found in re.finditer(_SIGN, prose))
        self._heard.append(_Sentence(length, prose, personal, signs))
        self._length += length
        while self._length > _STRETCH:
            self._length -= self._heard.popleft().length
        return _REASON if signs and self._shows_every_sign() and self._dwells_on_it() else None

    def _shows_every_sign(self) -> bool:
        # Counted by the piece, so that one effusive sign-off is one ending.
        endings, itself, apologies, announcements = (
            sum(name in heard.signs for heard in self._heard) for name in SIGNS
        )
        return (
            endings >= 2
            and endings + itself >= 6
            and itself + apologies >= 3
            and endings + itself + min(apologies, 3) + min(announcements, 2) >= 10
        )

    def _dwells_on_it(self) -> bool:
        """An agent at work shows the signs too, in time, but between them it talks about the work."""
        words = [word for heard in self._heard for word in _WORD.findall(heard.prose)]
        personal = sum(heard.personal for heard in self._heard)
        return personal >= 0.5 * len(self._heard) and sum(word in THEME for word in words) >= 0.04 * len(
            words
        )
