"""This module notices that a reply has degenerated, while the reply is still streaming.

The reply arrives in small scraps, called deltas. These are regrouped into pieces whose boundaries depend
only on the text itself. So the result is the same however the stream was split, and most deltas cost only
one concatenation. Each piece gets three tests: for an exact cycle, for stale prose, which has stopped
saying anything new, and for a reply that talks about itself. Code, logs and tables repeat by nature, so
only the first test applies to them.
"""

import re

from shearpin.core.regex import compile_lazily
from shearpin.guard.detect import repetition
from shearpin.guard.detect.self_talk import SelfTalkDetector

_PIECE_CHARACTERS = 256
# This matches a line that opens or closes a Markdown code block.
_FENCE = compile_lazily(r"^[ \t]*(?:```[^`\n]*|~~~\w*)$", re.MULTILINE)


class DegenerationDetector:
    """Reads one reply, in bounded memory."""

    def __init__(self) -> None:
        self._pending = ""
        self._recent_text = ""
        self._is_in_code_block = False
        self._stale_length = 0  # characters of prose since the last new word
        self._next_check = repetition.LONG_PASSAGE  # the `_stale_length` at which to look for repetition next
        self._self_talk = SelfTalkDetector()
        self._reason: str | None = None

    def feed(self, text: str) -> str | None:
        """Take the next delta. Return a short reason if the reply has degenerated, now or earlier."""
        if self._reason is None:
            self._pending += text
            if len(self._pending) >= _PIECE_CHARACTERS:
                self._check_pending_text()
        return self._reason

    def _check_pending_text(self) -> None:
        text, start = self._pending, 0
        while self._reason is None and len(text) - start >= _PIECE_CHARACTERS:
            # End the piece at a line break or, if there is none, at a space, so that no code fence or word is
            # split.
            half, full = start + _PIECE_CHARACTERS // 2, start + _PIECE_CHARACTERS
            end = text.rfind("\n", half, full) + 1 or text.rfind(" ", half, full) + 1 or full
            self._reason = self._check_piece(text[start:end])
            start = end
        self._pending = "" if self._reason else text[start:]

    def _check_piece(self, piece: str) -> str | None:
        piece = piece.lower().replace("\u2019", "'")
        earlier, self._recent_text = self._recent_text, (self._recent_text + piece)[-repetition.WINDOW :]
        unfenced = self._remove_fenced_code(piece)
        if unfenced == piece and repetition.is_stale(piece, earlier):
            self._stale_length += len(piece)
        else:
            self._stale_length, self._next_check = 0, repetition.LONG_PASSAGE
        return (
            repetition.find_cycle(self._recent_text)
            or self._check_stale_text()
            or self._self_talk.feed(unfenced, len(piece))
        )

    def _check_stale_text(self) -> str | None:
        if self._stale_length < self._next_check:
            return None
        # Double the wait before the next check, because checking is costly and an honest list
        # stays stale for long.
        self._next_check = self._stale_length * 2
        return repetition.find_stale_repetition(self._recent_text, self._stale_length)

    def _remove_fenced_code(self, piece: str) -> str:
        parts = [piece]
        if "```" in piece or "~~~" in piece:
            parts = _FENCE.split(piece)
        # The parts alternate between the outside of a fence and the inside.
        outside = parts[1::2] if self._is_in_code_block else parts[::2]
        fence_count = len(parts) - 1
        if fence_count % 2 == 1:
            self._is_in_code_block = not self._is_in_code_block
        return "\n".join(outside)
