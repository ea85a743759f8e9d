"""This module makes other programs' text safe to show and short enough to fit, and formats numbers and lists."""

import re
from collections.abc import Sequence

# This matches a terminal's escape sequence: a control sequence such as the colour `ESC[31m`, a string such as a
# window title, or a short escape such as `ESC(B`.
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])")
# This matches control codes, the marks that reorder a line on screen, and bytes that were not UTF-8.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


_ELLIPSIS_BYTES = len("…".encode())


def strip_controls(text: str) -> str:
    """Remove everything that a terminal would act on, except tabs and newlines."""
    return _UNSAFE.sub("", _ESCAPE.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    """Return the text as a single safe line of at most `limit` bytes."""
    # Truncate roughly first, so that a huge text is not processed to its end.
    return head(" ".join(strip_controls(text[: limit * 20]).split()), limit)


def head(text: str, limit: int) -> str:
    """Return the start of the text, in at most `limit` bytes of UTF-8."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    return data[: max(limit - _ELLIPSIS_BYTES, 0)].decode(errors="ignore") + "…"


def tail(text: str, limit: int) -> str:
    """Return the end of the text, in at most `limit` bytes of UTF-8."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    return "…" + data[len(data) - max(limit - _ELLIPSIS_BYTES, 0) :].decode(errors="ignore")


def format_count(number: float, noun: str) -> str:
    """Format a number with its noun, as in `1 turn` or `2 turns`."""
    if number == 1:
        return f"1 {noun}"
    return f"{format_number(number)} {noun}s"


def format_number(number: float) -> str:
    """Format a number with at most two decimals and no trailing zeros, as in `1,200` or `4.25`."""
    return f"{number:,.2f}".rstrip("0").rstrip(".")


def format_list(names: Sequence[str], max_shown: int = 3) -> str:
    """Join the first `max_shown` names and count the rest, as in `a, b, c and 4 more`."""
    shown = ", ".join(names[:max_shown])
    if len(names) > max_shown:
        return f"{shown} and {len(names) - max_shown} more"
    return shown
