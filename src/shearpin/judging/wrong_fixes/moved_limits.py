"""This module handles a limit that was only off by one, and that a change removed instead of moving it.

If the tests pass with `n > width` in place of the old `n >= width`, then they ask for one more value. They do not ask
for every value beyond it. A rejection is code that refuses bad input, and an overlay maps a path to its edited text.
"""

import re

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.judging.wrong_fixes.rejections import Rejection
from shearpin.toolchains.source import Definition, Edit, Source, descend

_STRICT_SIGNS = {"<=": "<", ">=": ">"}
_NEVER_NEGATIVE = compile_lazily(
    r"(?i)\b(\w*len|length|size|count)\(|\.(length|size|count)\b|\b(unsigned|size_t|usize|u\d+|uint\w*)\b"
)
"""Matches a length or an unsigned type. Such a value is never negative.

So dropping its `<= 0` check has the same effect as changing that check to `< 0`.
"""


def restore_with_moved_limit(
    rejection: Rejection, parts: list[SgNode], source: Source, function: Definition
) -> dict[str, str]:
    """Return an overlay that puts the old function in place of `function`, with strict comparisons in `parts`.

    `parts` are the pieces of the rejection's condition that are gone. The overlay is empty if they have no `<=` or `>=`.
    """
    signs = [node for part in parts for node in descend(part) if node.kind() in _STRICT_SIGNS]
    if not signs or rejection.function.name != function.name:
        return {}
    # A function's heading ends at its `{` or, in Python, at the colon that ends a line.
    header = rejection.function.node.text().partition("{")[0].partition(":\n")[0]
    if any(
        re.search(r"<= ?0\b", part.text()) and _NEVER_NEGATIVE.search(f"{header} {part.text()}")
        for part in parts
    ):
        return {}
    span = rejection.function.node.range()
    edited = rejection.source.apply_edits(
        Edit.replace_node(sign, _STRICT_SIGNS[sign.kind()]) for sign in signs
    )
    # Each edit has taken out one character.
    text = edited[span.start.index : span.end.index - len(signs)]
    return {source.path: source.apply_edits([Edit.replace_node(function.node, text)])}
