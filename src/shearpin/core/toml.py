"""Reading TOML in a time that is in proportion to its size."""

import re
import tomllib
from typing import Any

MOST_KEY_PARTS = 100
"""`tomllib` needs time and memory that grow with the square of a dotted key's length."""

# A closing quote is optional, so that a broken string is passed over once and not searched again.
_LONG_STRING = r"""(?s:"{3}(?:[^"\\]++|\\.|"(?!""))*+"{0,5}|'{3}(?:[^']++|'(?!''))*+'{0,5})"""
_PART = r"""(?:[\w-]++|"(?:[^"\\\n]++|\\.)*+"?+|'[^'\n]*+'?+)"""
_NEXT_PART = rf"[ \t]*+\.[ \t]*+{_PART}"
_TOKEN = re.compile(
    rf"#.*+|{_LONG_STRING}|{_PART}(?:{_NEXT_PART}){{0,{MOST_KEY_PARTS - 1}}}+(?P<surplus>{_NEXT_PART})?"
)


def loads(text: str) -> dict[str, Any]:
    """As `tomllib.loads`, but every refusal is a `ValueError`."""
    for token in _TOKEN.finditer(text):
        if token["surplus"]:
            line = text.count("\n", 0, token.start()) + 1
            raise ValueError(f"a key has more than {MOST_KEY_PARTS} parts (at line {line})")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
