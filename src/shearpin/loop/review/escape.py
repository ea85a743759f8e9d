"""This module escapes text for a chat, for a forge such as GitHub, or for a commit message.

In those places some words mention people, make links or close issues. Each such word is broken with a
zero-width space, so the text reads the same but does nothing.
"""

import re

from shearpin.core.regex import compile_lazily
from shearpin.core.text import strip_controls

_ZERO_WIDTH_SPACE = "\u200b"
# This matches `@everyone`, `<@123>`, Slack's `<!channel>` and `<URL|words>`, `[words](URL)`, and Telegram's
# link to a user.
_IN_CHAT = compile_lazily(r"@(?=\S)|<(?=[^\s=<\d])|\](?=\()|\btg:", re.IGNORECASE)
# Break these even inside code, because bots and GitLab's pattern for closing issues read the raw text.
_ON_FORGE = compile_lazily(
    r"""
      \#(?=\d) | :(?=//)                                      # an issue, by its number or its address
    | (?:clos|fix|resolv|implement)\w{0,3}:?\ +(?:issues?\ +)?(?=\w+-\d)   # a tracker's key: "fixes ABC-12"
    | ^[\ \t]*(?=/)                                           # a GitLab command, such as /merge
    | `(?=`) | ~(?=~)                                         # the end of a code fence
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


# A commit message is not Markdown, so less of it is broken.
_IN_COMMIT = compile_lazily(
    r"""
      @(?=\w)                                                 # a mention
    | \#(?=\d) | \bGH(?=-\d)                                  # an issue, by its number
    | /(?=(?:issues|pull|merge_requests|work_items)/\d)       # an issue, by its address
    | (?:clos|fix|resolv|implement)\w{0,3}:?\s+(?:issues?\s+)?(?=\w+-\d)   # a tracker's key: "fixes ABC-12"
    | \[(?=(?:skip|no)[\ _-](?:ci|actions)\]|(?:ci|actions)[\ _-]skip\])   # an order to skip CI
    | \A(?:fixup|squash|amend)(?=!)                           # an order to `git rebase`
    | ^(?=---|diff\ -|Index:\ |\#\ -+\ >8)                    # a line at which git ends the message
    | ^[\ \t]*\w(?=\w*-[\w-]+[\ \t]*:)                        # a trailer, such as "Release-As: 2.0"
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


def for_commit(text: str) -> str:
    return _IN_COMMIT.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", strip_controls(text))


def for_chat(text: str) -> str:
    return _IN_CHAT.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", strip_controls(text))


def for_forge(text: str) -> str:
    return _ON_FORGE.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", for_chat(text))
