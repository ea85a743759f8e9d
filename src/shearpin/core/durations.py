"""Durations as people write them. Strict, because a lenient reader takes the typo `5mm` for months."""

import re

DAY = 86400
_UNITS = {"d": DAY, "h": 3600, "m": 60, "s": 1}
_NUMBER = r"([0-9]{1,9}(?:\.[0-9]+)?)"
PATTERN = "".join(rf"(?:{_NUMBER} ?{unit} ?)?" for unit in _UNITS)
_DURATION = re.compile(PATTERN)
_LONGEST = 365 * DAY


def parse_duration(text: str) -> float:
    """Seconds in a duration such as `90s`, `20m`, `1h30m` or `2d`."""
    match = _DURATION.fullmatch(text.strip())
    if not match or not any(match.groups()):
        raise ValueError(f"{text!r} is not a duration; write a number and a unit, as in 90s, 20m or 1h30m")
    seconds = sum(float(n) * size for n, size in zip(match.groups(), _UNITS.values(), strict=True) if n)
    if not 0.001 <= seconds <= _LONGEST:
        raise ValueError(f"{text!r} is out of range; a duration is at least 0.001s and at most 365d")
    return seconds


def show_duration(seconds: float) -> str:
    """The two largest units of a duration: `1h30m`, `45s`, `0.4s`."""
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    rest = round(seconds)
    parts: list[str] = []
    for unit, size in _UNITS.items():
        number, rest = divmod(rest, size)
        if number or parts:
            parts.append(f"{number}{unit}" if number else "")
    return "".join(parts[:2])
