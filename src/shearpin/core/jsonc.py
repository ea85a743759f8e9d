"""This module reads JSON with comments and trailing commas, as in tsconfig.json and the settings of some agents."""

import re

# Each pattern captures a whole string as group 1, or else matches the text to remove.
_STRING = r'("(?>(?:[^"\\]|\\.)*)")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])")


def to_json(text: str) -> str:
    """Remove the comments and the trailing commas."""
    # Replacing a match with group 1 puts a string back unchanged, so nothing inside a string is removed.
    return _TRAILING_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text)).strip()
