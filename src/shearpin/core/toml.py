"""This module reads TOML, and first refuses input on which `tomllib` would need far too much time or memory."""

import re
import tomllib
from typing import Any

MAX_KEY_PARTS = 100
"""The limit on the parts of a dotted key such as `a.b.c`. The cost in `tomllib` grows with their number squared."""

# `_MULTILINE_STRING` matches a string in triple quotes, and `_PART` one part of a dotted key, bare or quoted.
# In both, the closing quote is optional, so that an unclosed string is scanned once and not searched again.
_MULTILINE_STRING = r"""(?s:"{3}(?>(?:[^"\\]++|\\.|"(?!""))*)"{0,5}|'{3}(?>(?:[^']++|'(?!''))*)'{0,5})"""
_PART = r"""(?:[\w-]++|"(?>(?:[^"\\\n]++|\\.)*)"?+|'[^'\n]*+'?+)"""
_NEXT_PART = rf"[ \t]*+\.[ \t]*+{_PART}"
# A token is a comment, a multi-line string, or a dotted key or value. `surplus` matches a part beyond the limit.
_TOKEN = re.compile(
    rf"#.*+|{_MULTILINE_STRING}|{_PART}(?>(?:{_NEXT_PART}){{0,{MAX_KEY_PARTS - 1}}})(?P<surplus>{_NEXT_PART})?"
)
# Refuse a huge hexadecimal, octal or binary number. Python would parse it, and then raise when printing it.
_OVERLONG_NUMBER = re.compile(r"0[xob]\w{1001}")


def loads(text: str) -> dict[str, Any]:
    """Parse TOML as `tomllib.loads` does, but raise `ValueError` for every kind of bad input."""
    for token in _TOKEN.finditer(text):
        if token["surplus"]:
            raise _make_error(f"a key has more than {MAX_KEY_PARTS} parts", token)
        if _OVERLONG_NUMBER.match(token[0]):
            raise _make_error("a number has more than 1,000 digits", token)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _make_error(problem: str, token: re.Match[str]) -> ValueError:
    line = token.string.count("\n", 0, token.start()) + 1
    return ValueError(f"{problem} (at line {line})")
