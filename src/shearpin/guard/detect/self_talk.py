"""This module detects a reply that has begun to talk about itself.

Such a reply says goodbye and goes on, apologises, and announces things that it never does. It never
repeats itself, so only its subject gives it away. Each sign alone is common in healthy text: a letter
apologises, an agent announces its next step, and a manual speaks of replies. A degenerate reply shows the
signs together, in the first person, for a long stretch.
"""

import re
from collections import deque
from typing import NamedTuple

from shearpin.core.regex import compile_lazily
from shearpin.guard.detect.self_talk_phrases import PATTERNS_BY_SIGN, THEME_WORDS

_STRETCH = 4000
"""The signs are added up over this many characters."""
_REASON = "it repeats false endings, apologies and talk about the reply itself"

_MIN_FIRST_PERSON_SHARE = 0.5
_MIN_THEME_SHARE = 0.04
"""At least this share of the words must be in `THEME_WORDS`, the words for speaking, ending and being sorry."""

# This matches any phrase of `PATTERNS_BY_SIGN` at the start of a word, in a group that is named after its sign.
# The pattern is not compiled on import, because that takes 20 ms and most runs never need it.
_SIGN = (
    "[ \n*(\\[](?:" + "|".join(f"(?P<{name}>{phrases})" for name, phrases in PATTERNS_BY_SIGN.items()) + ")"
)
_WORD = compile_lazily(r"\w+")
# This matches "I", "me", "my" and the like, in each language of `self_talk_phrases.py`.
_FIRST_PERSON = compile_lazily(
    r"[ \n](?:i[ ']|m[ey]\b|j[e']|m[oa]i?\b|ich |mi[rc ]|yo |voy |sigo |estoy |sono |sto |ho |eu |estou |vou )"
)
# This matches quotations, lines of dialogue and table rows. They are removed, since they are not the reply's
# own voice.
_OTHER_VOICES = compile_lazily(r'"[^"\n]*"|“[^”\n]*”|\n(?:>|\W{0,3}\w+\W{0,2}: |[—|])[^\n]*')


class _Piece(NamedTuple):
    length: int
    prose: str
    is_first_person: bool
    signs: tuple[str | None, ...]


class SelfTalkDetector:
    """Adds up the signs in the latest stretch of one reply."""

    def __init__(self) -> None:
        self._pieces: deque[_Piece] = deque()
        self._length = 0

    def feed(self, prose: str, length: int) -> str | None:
        """Take the next piece of the reply, and return a reason if the reply has degenerated.

        `prose` is the piece in lower case, without its code blocks. `length` is the length of the whole
        piece.
        """
        prose = f"\n{prose}"
        signs: tuple[str | None, ...] = ()
        is_first_person = bool(_FIRST_PERSON.search(prose))
        # Searching for the phrases is the costly part, so skip it for text that is not in the first person.
        if is_first_person or (self._pieces and self._pieces[-1].is_first_person):
            prose = _OTHER_VOICES.sub("\n", prose)
            signs = tuple(match.lastgroup for match in re.finditer(_SIGN, prose))
        self._pieces.append(_Piece(length, prose, is_first_person, signs))
        self._length += length
        while self._length > _STRETCH:
            self._length -= self._pieces.popleft().length
        if signs and self._shows_enough_signs() and self._dwells_on_itself():
            return _REASON
        return None

    def _shows_enough_signs(self) -> bool:
        # Each sign counts once in a piece, so that one effusive sign-off is a single ending. The four counts
        # are in the order of the keys of `PATTERNS_BY_SIGN`.
        endings, self_references, apologies, announcements = (
            sum(name in piece.signs for piece in self._pieces) for name in PATTERNS_BY_SIGN
        )
        # Require a mix of signs. Apologies and announcements are common in healthy text, so only a few of each
        # count toward the total.
        return (
            endings >= 2
            and endings + self_references >= 6
            and self_references + apologies >= 3
            and endings + self_references + min(apologies, 3) + min(announcements, 2) >= 10
        )

    def _dwells_on_itself(self) -> bool:
        """Return whether the stretch is mostly in the first person, and full of words about speaking and ending.

        An agent at work also shows the signs, given time, but between them it talks about the work.
        """
        words = [word for piece in self._pieces for word in _WORD.findall(piece.prose)]
        first_person_pieces = sum(piece.is_first_person for piece in self._pieces)
        theme_words = sum(word in THEME_WORDS for word in words)
        is_mostly_first_person = first_person_pieces >= _MIN_FIRST_PERSON_SHARE * len(self._pieces)
        return is_mostly_first_person and theme_words >= _MIN_THEME_SHARE * len(words)
