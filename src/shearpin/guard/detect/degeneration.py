"""Notices that a reply has degenerated, while it streams.

The text is regrouped into pieces that depend only on the text itself, so the answer is the same for any deltas, and
most deltas cost one concatenation. Each piece is put to three tests: an exact cycle, prose that has stopped saying
anything new, and a reply that talks about itself. Code, logs and tables repeat by nature, so only the first applies
to them.
"""

import re

from shearpin.guard.detect import repetition
from shearpin.guard.detect.self_talk import SelfTalkDetector

_PIECE = 256
_FENCE = re.compile(r"^[ \t]*(?:```[^`\n]*|~~~\w*)$", re.MULTILINE)


class DegenerationDetector:
    """Reads one reply, in bounded memory."""

    def __init__(self) -> None:
        self._pending = ""
        self._window = ""
        self._fenced = False
        self._stale = 0  # characters of prose since the last new word
        self._next_look = repetition.LONG
        self._talk = SelfTalkDetector()
        self._reason: str | None = None

    def feed(self, text: str) -> str | None:
        """Take the next delta. From the moment that the reply has degenerated, returns a short reason."""
        if self._reason is None:
            self._pending += text
            if len(self._pending) >= _PIECE:
                self._drain()
        return self._reason

    def _drain(self) -> None:
        text, start = self._pending, 0
        while self._reason is None and len(text) - start >= _PIECE:
            # End at a line or else a word, so that no fence or phrase is split.
            half, full = start + _PIECE // 2, start + _PIECE
            end = text.rfind("\n", half, full) + 1 or text.rfind(" ", half, full) + 1 or full
            self._reason = self._read(text[start:end])
            start = end
        self._pending = "" if self._reason else text[start:]

    def _read(self, piece: str) -> str | None:
        piece = piece.lower().replace("\u2019", "'")
        earlier, self._window = self._window, (self._window + piece)[-repetition.WINDOW :]
        unfenced = self._outside_fences(piece)
        if unfenced == piece and repetition.is_stale(piece, earlier):
            self._stale += len(piece)
        else:
            self._stale, self._next_look = 0, repetition.LONG
        return repetition.cycle(self._window) or self._rut() or self._talk.hear(unfenced, len(piece))

    def _rut(self) -> str | None:
        if self._stale < self._next_look:
            return None
        # A look is costly, and a long honest list stays stale, so the looks grow rarer.
        self._next_look = self._stale * 2
        return repetition.rut(self._window, self._stale)

    def _outside_fences(self, piece: str) -> str:
        parts = _FENCE.split(piece) if "```" in piece or "~~~" in piece else [piece]
        outside = parts[self._fenced :: 2]
        self._fenced ^= len(parts) % 2 == 0
        return "\n".join(outside)
