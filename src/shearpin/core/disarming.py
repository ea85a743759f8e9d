"""Making text inert in a chat or on a forge, where some words act: they call people, link, or close issues."""

import re

from shearpin.core.text import plain

_GAP = "\u200b"
"""It has no width, so the text reads the same."""
# `@everyone`, `<@123>`, Slack's `<!channel>` and `<URL|words>`, `[words](URL)`, and Telegram's link to a user.
_IN_CHAT = re.compile(r"@(?=\S)|<(?=\S)|\](?=\()|\btg:", re.IGNORECASE)
# `@name`, and the issue that follows a closing keyword: `#1`, `GH-1`, `!1` or its address.
_ON_FORGE = re.compile(r"[@#!](?=\w)|\bG[HL]-(?=\d)|:(?=//)", re.IGNORECASE)


def for_chat(text: str) -> str:
    return _IN_CHAT.sub(rf"\g<0>{_GAP}", plain(text))


def for_forge(text: str) -> str:
    return _ON_FORGE.sub(rf"\g<0>{_GAP}", plain(text))
