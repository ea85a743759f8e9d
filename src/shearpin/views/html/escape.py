"""This module turns untrusted text into safe markup: escaped, redacted, and with invisible characters made visible."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from html import escape

from shearpin.core.redaction import make_label

Redact = Callable[[str], str]

_UNUSUAL = re.compile(r"[^\t\n -~]")
# These Unicode categories are controls, format marks (some of which reorder a line), line breaks, and bytes
# that were not UTF-8.
_INVISIBLE_CATEGORIES = frozenset(("Cc", "Cf", "Zl", "Zp", "Cs"))
# These characters count as letters or accents, but draw nothing.
_BLANKS = re.compile("[\u034f\u115f\u1160\u3164\uffa0\ufe00-\ufe0d\U000e0100-\U000e01ef]")
_ENCODED = re.compile(r"[A-Za-z0-9+/=]{16,}")


def escape_text(text: str) -> str:
    return _UNUSUAL.sub(_mark_if_invisible, escape(text))


def escape_attribute(text: str) -> str:
    """Escape the value of an attribute, which cannot hold the marks that `escape_text` adds."""
    return escape(text.encode(errors="backslashreplace").decode())


def mark_changes(text: str, offset: int, changes: Sequence[range]) -> str:
    """Escape a piece of a line, and highlight its changed characters. The piece starts at `offset` in the line."""
    markup, position = "", 0
    for change in changes:
        start, stop = max(change.start - offset, 0), min(change.stop - offset, len(text))
        if start < stop:
            markup += f'{escape_text(text[position:start])}<mark class="word">{escape_text(text[start:stop])}</mark>'
            position = stop
    return markup + escape_text(text[position:])


def redact_lines(lines: Sequence[str], redact: Redact) -> list[str]:
    """Redact each line, and keep the number of lines.

    Redacting the whole text would join the lines of a private key into one label. So redact the whole
    text only to learn which lines it changes, and then treat each such line by itself.
    """
    clean_lines = set(redact("\n".join(lines)).split("\n"))
    result = []
    for line in lines:
        if line not in clean_lines:
            line = redact(line)
        if line not in clean_lines:
            # The line is part of a secret of several lines, so remove whatever looks like base64 in it.
            line = _ENCODED.sub(make_label(variable=""), line)
        result.append(line)
    return result


def _mark_if_invisible(match: re.Match[str]) -> str:
    character, code = match[0], ord(match[0])
    if unicodedata.category(character) not in _INVISIBLE_CATEGORIES and not _BLANKS.match(character):
        return character
    if 0xDC80 <= code <= 0xDCFF:
        # Python's "surrogateescape" puts a byte that is not UTF-8 in this range.
        return f"<mark>\\x{code - 0xDC00:02x}</mark>"
    return f"<mark>U+{code:04X}</mark>"
