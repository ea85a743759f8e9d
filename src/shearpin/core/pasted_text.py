"""Slips that come with text pasted from a chat, a web page or a word processor, and that are hard to see."""

import re

SPECIAL_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_QUOTED = re.compile(r'"[^"]*+"?' r"|'[^']*+'?")
# A word processor makes these of the quote or the hyphens that begin a word of a command.
_TYPOGRAPHY = re.compile(r"(?<![^\s=(])(?:[\u2018\u201c\u201e]|[\u2011\u2013\u2014](?=[\w-]))")


def in_line(line: str) -> str | None:
    """What may be wrong with a line that a parser has refused."""
    if line.lstrip().startswith("```"):
        return "the line is a Markdown fence, so delete it and its partner"
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        return "the line has curly quotes where straight ones are needed"
    if SPECIAL_SPACE.search(line) or INVISIBLE.search(line):
        return "the line has a special space where a plain one is needed"
    return None


def in_code(code: str) -> str | None:
    """What is wrong with a command or a pattern of code. Text in quotes may hold anything."""
    unquoted = _QUOTED.sub("", code)
    if found := SPECIAL_SPACE.search(unquoted) or INVISIBLE.search(unquoted):
        return f"has a special space (U+{ord(found[0]):04X}) where a plain one is needed"
    if found := _TYPOGRAPHY.search(unquoted):
        return f"has {found[0]} where a straight quote or a hyphen is needed"
    return None
