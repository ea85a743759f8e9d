"""This module reads and writes durations such as `1h30m`.

It is strict, because a lenient reader would take the typo `5mm` for five months.
"""

import re

DAY = 86400
_UNITS = {"d": DAY, "h": 3600, "m": 60, "s": 1}
_NUMBER = r"([0-9]{1,9}(?:\.[0-9]+)?)"
PATTERN = "".join(rf"(?:{_NUMBER} ?{unit} ?)?" for unit in _UNITS)
"""An optional number for each unit, in the order d, h, m, s. It matches `90s` and `1h 30m`."""
_DURATION = re.compile(PATTERN)
_MAX_SECONDS = 365 * DAY


def parse_duration(text: str) -> float:
    """Return the number of seconds in a duration such as `90s`, `20m`, `1h30m` or `2d`."""
    match = _DURATION.fullmatch(text.strip())
    if not match or not any(match.groups()):
        raise ValueError(f"{text!r} is not a duration; write a number and a unit, as in 90s, 20m or 1h30m")
    seconds = sum(float(n) * size for n, size in zip(match.groups(), _UNITS.values(), strict=True) if n)
    if not 0.001 <= seconds <= _MAX_SECONDS:
        raise ValueError(f"{text!r} is out of range; a duration is at least 0.001s and at most 365d")
    return seconds


def format_duration(seconds: float) -> str:
    """Format a duration in its two largest units, as in `1h30m`, `45s` or `0.4s`."""
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    remainder = round(seconds)
    parts: list[str] = []
    for unit, size in _UNITS.items():
        number, remainder = divmod(remainder, size)
        if number:
            parts.append(f"{number}{unit}")
        elif parts:
            # Let a zero count as one of the two units without being shown, so that 1h0m5s becomes `1h`.
            parts.append("")
    return "".join(parts[:2])
