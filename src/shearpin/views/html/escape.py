"""Other people's text as markup that can only be read: escaped, with nothing unseen and no key in it."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from html import escape

from shearpin.core.redaction import label

Redact = Callable[[str], str]

_UNUSUAL = re.compile(r"[^\t\n -~]")
# Controls, formats (the marks that reorder a line are among them), line breaks, and bytes that were not UTF-8.
_UNSEEN_KINDS = frozenset(("Cc", "Cf", "Zl", "Zp", "Cs"))
# These count as letters or accents, but draw nothing.
_BLANKS = re.compile("[\u034f\u115f\u1160\u3164\uffa0\ufe00-\ufe0d\U000e0100-\U000e01ef]")
_ENCODED = re.compile(r"[A-Za-z0-9+/=]{16,}")


def inert(text: str) -> str:
    return _UNUSUAL.sub(_shown, escape(text))


def redacted_lines(lines: Sequence[str], redact: Redact) -> list[str]:
    """Line for line, although a private key spans many and is redacted as one."""
    survivors = set(redact("\n".join(lines)).split("\n"))
    alone = (line if line in survivors else redact(line) for line in lines)
    return [line if line in survivors else _ENCODED.sub(label(""), line) for line in alone]


def _shown(match: re.Match[str]) -> str:
    character, code = match[0], ord(match[0])
    if unicodedata.category(character) not in _UNSEEN_KINDS and not _BLANKS.match(character):
        return character
    name = f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else f"U+{code:04X}"
    return f"<mark>{name}</mark>"
