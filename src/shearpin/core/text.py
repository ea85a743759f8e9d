"""Making other programs' text safe to show, and short enough to fit."""

import re
from collections.abc import Sequence

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])")
# Control codes, the marks that reorder a line on screen, and bytes that were not UTF-8.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """The text without anything that a terminal would act on. Tabs and newlines stay."""
    return _UNSAFE.sub("", _ESCAPE.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    """The text on a single safe line, of at most `limit` bytes."""
    return head(" ".join(plain(text[: limit * 20]).split()), limit)


def head(text: str, limit: int) -> str:
    """The start of the text, in at most `limit` bytes of UTF-8."""
    data = text.encode(errors="replace")
    return text if len(data) <= limit else data[: max(limit - 3, 0)].decode(errors="ignore") + "…"


def tail(text: str, limit: int) -> str:
    """The end of the text, in at most `limit` bytes of UTF-8."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    return "…" + data[len(data) - max(limit - 3, 0) :].decode(errors="ignore")


def counted(number: float, noun: str) -> str:
    """`1 turn`, `2 turns`."""
    return f"{figure(number)} {noun}{'' if number == 1 else 's'}"


def figure(number: float) -> str:
    """`1,200` or `4.25`: no decimals unless there are some."""
    return f"{number:,.2f}".rstrip("0").rstrip(".")


def listed(names: Sequence[str], most: int = 3) -> str:
    """`a, b, c and 4 more`."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest} more" if rest > 0 else "")
