"""This module detects a reply that has begun to talk about itself.

Such a reply says goodbye and goes on, apologises, and announces things that it never does. It never
repeats itself, so only its subject gives it away. Each sign alone is common in healthy text: a letter
apologises, an agent announces its next step, and a manual speaks of replies. A degenerate reply shows the
signs together, in the first person, for a long stretch.
"""

import re
from collections import deque
from typing import NamedTuple

from shearpin.guard.detect.self_talk_phrases import SIGNS, THEME

_STRETCH = 4000
"""The signs are added up over this many characters."""
_REASON = "it repeats false endings, apologies and talk about the reply itself"

# This pattern is not compiled on import, because that takes 20 ms and most runs never need it.
_SIGN = "[ \n*(\\[](?:" + "|".join(f"(?P<{name}>{phrases})" for name, phrases in SIGNS.items()) + ")"
_WORD = re.compile(r"\w+")
_FIRST_PERSON = re.compile(
    r"[ \n](?:i[ ']|m[ey]\b|j[e']|m[oa]i?\b|ich |mi[rc ]|yo |voy |sigo |estoy |sono |sto |ho |eu |estou |vou )"
)
# What a character says, or what is quoted, is not the reply's own voice.
_OTHER_VOICES = re.compile(r'"[^"\n]*"|“[^”\n]*”|\n(?:>|\W{0,3}\w+\W{0,2}: |[—|])[^\n]*')


class _Piece(NamedTuple):
    length: int
    prose: str
    personal: bool
    signs: tuple[str | None, ...]


class SelfTalkDetector:
    """Adds up the signs in the latest stretch of one reply."""

    def __init__(self) -> None:
        self._pieces: deque[_Piece] = deque()
        self._length = 0

    def feed(self, prose: str, length: int) -> str | None:
        """Take the lower-cased prose in the next `length` characters. Return a reason if the reply has degenerated."""
        prose = f"\n{prose}"
        signs: tuple[str | None, ...] = ()
        personal = bool(_FIRST_PERSON.search(prose))
        # Searching for the phrases is the costly part, so skip it for text that is not in the first person.
        if personal or (self._pieces and self._pieces[-1].personal):
            prose = _OTHER_VOICES.sub("\n", prose)
            signs = tuple(match.lastgroup for match in re.finditer(_SIGN, prose))
        self._pieces.append(_Piece(length, prose, personal, signs))
        self._length += length
        while self._length > _STRETCH:
            self._length -= self._pieces.popleft().length
        if signs and self._shows_every_sign() and self._dwells_on_itself():
            return _REASON
        return None

    def _shows_every_sign(self) -> bool:
        # Each sign counts once in a piece, so that one effusive sign-off is a single ending.
        endings, itself, apologies, announcements = (
            sum(name in piece.signs for piece in self._pieces) for name in SIGNS
        )
        return (
            endings >= 2
            and endings + itself >= 6
            and itself + apologies >= 3
            and endings + itself + min(apologies, 3) + min(announcements, 2) >= 10
        )

    def _dwells_on_itself(self) -> bool:
        """Return whether the stretch is mostly in the first person, and full of words about speaking and
        ending.

        An agent at work also shows the signs, given time, but between them it talks about the work.
        """
        words = [word for piece in self._pieces for word in _WORD.findall(piece.prose)]
        personal = sum(piece.personal for piece in self._pieces)
        theme_words = sum(word in THEME for word in words)
        return personal >= 0.5 * len(self._pieces) and theme_words >= 0.04 * len(words)
