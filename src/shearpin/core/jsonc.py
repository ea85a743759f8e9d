"""This module reads JSON with comments and trailing commas, as in tsconfig.json and the settings of some agents."""

import re

_STRING = r'("(?>(?:[^"\\]|\\.)*)")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])")


def to_json(text: str) -> str:
    """Remove the comments and the trailing commas."""
    # Both patterns match whole strings too, and put them back, so that nothing in a string is removed.
    return _TRAILING_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text)).strip()
