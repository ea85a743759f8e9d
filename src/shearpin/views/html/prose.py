"""This module turns sentences into markup: code in backticks is shown as code, and a long text is folded."""

import re

from markupsafe import Markup

from shearpin.core.text import format_count
from shearpin.views.html.escape import escape_text

_CODE = re.compile(
    r"^```[^`\n]*\n(?P<block>(?s:.*?))\n```[ \t]*$\n?"  # a fenced block
    r"|(?<!`)(?P<ticks>`{1,3})(?!`)(?P<span>[^\n]{1,2000}?)(?<!`)(?P=ticks)(?!`)",  # `this`, or ``a `b` c``
    re.MULTILINE,
)
_MAX_CHARACTERS, _MAX_LINES = 600, 10
_MIN_FOLDED_CHARACTERS = 100


def format_code_spans(text: str) -> Markup:
    markup, position = "", 0
    for match in _CODE.finditer(text):
        markup += escape_text(text[position : match.start()])
        if match["span"]:
            markup += f"<code>{escape_text(match['span'])}</code>"
        else:
            markup += f'<code class="fence">{escape_text(match["block"])}</code>'
        position = match.end()
    return Markup(markup + escape_text(text[position:]))


def fold_if_long(text: str, max_characters: int = _MAX_CHARACTERS) -> Markup:
    """Show a text's start, and fold the rest. The result may hold a `details`, so it cannot go inside a `p`."""
    cut = _find_cut(text, max_characters)
    rest = text[cut:].strip()
    if len(rest) < _MIN_FOLDED_CHARACTERS and rest.count("\n") < _MAX_LINES:
        return format_code_spans(text)
    return Markup('{}<details class="more"><summary>{}</summary><div>{}</div></details>').format(
        format_code_spans(text[:cut].rstrip()),
        format_count(len(rest), "more character"),
        format_code_spans(rest),
    )


def _find_cut(text: str, max_characters: int) -> int:
    """Return where to cut a text: between words if that can be done, and never inside code."""
    cut = len("\n".join(text[:max_characters].split("\n")[:_MAX_LINES]))
    if cut == max_characters:
        last_space = max(text.rfind(space, cut // 2, cut) for space in " \n")
        cut = last_space if last_space > 0 else cut
    for match in _CODE.finditer(text):
        if match.start() < cut < match.end():
            return match.start()
    return cut
