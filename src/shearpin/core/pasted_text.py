"""This module finds the hard-to-see mistakes in text that was pasted from a chat, a web page or a word processor."""

import re

# These are the no-break, typographic and ideographic spaces, which look like a plain space.
SPECIAL_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
# These are the soft hyphen, the zero-width characters, the direction marks and the byte order mark.
INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_QUOTED = re.compile(r'"[^"]*+"?' r"|'[^']*+'?")
# This matches a curly quote or a long dash at the start of a word. A word processor substitutes those
# characters for the `"` or the `--` in a command.
_TYPOGRAPHY = re.compile(r"(?<![^\s=(])(?:[\u2018\u201c\u201e]|[\u2011\u2013\u2014](?=[\w-]))")


def find_mistake_in_line(line: str) -> str | None:
    """Return a likely reason why a parser refused this line, if there is one."""
    if line.lstrip().startswith("```"):
        return "the line is a Markdown fence, so delete it and its partner"
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        return "the line has curly quotes where straight ones are needed"
    if SPECIAL_SPACE.search(line) or INVISIBLE.search(line):
        return "the line has a special space where a plain one is needed"
    return None


def find_mistake_in_code(code: str) -> str | None:
    """Return what is wrong with a command or a code pattern, if anything. Text in quotes may hold any character."""
    unquoted = _QUOTED.sub("", code)
    if match := SPECIAL_SPACE.search(unquoted) or INVISIBLE.search(unquoted):
        return f"has a special space (U+{ord(match[0]):04X}) where a plain one is needed"
    if match := _TYPOGRAPHY.search(unquoted):
        return f"has {match[0]} where a straight quote or a hyphen is needed"
    return None
