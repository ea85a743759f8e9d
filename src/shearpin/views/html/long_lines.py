"""This module shortens a very long line of a diff, and keeps the parts of it that changed."""

from collections.abc import Sequence

from markupsafe import Markup

from shearpin.core.text import format_count
from shearpin.views.html.escape import escape_text, mark_changes

LONGEST_LINE = 1_000
"""A longer line gets no syntax colours, and its unchanged parts are left out."""
LONGEST_CHANGE = 20_000
"""A line shows at most about this many changed characters."""
_CHARACTERS_AROUND = 80


def shorten_line(text: str, changes: Sequence[range], is_wholly_new: bool) -> tuple[Markup, bool]:
    """Return the line's markup, and whether any changed text is left out.

    `is_wholly_new` is True for an added or removed line that has no similar line on the other side of the
    diff. All of such a line counts as changed.
    """
    wanted = [range(len(text) if is_wholly_new else 2 * _CHARACTERS_AROUND)]
    for change in changes:
        start, stop = max(change.start - _CHARACTERS_AROUND, 0), change.stop + _CHARACTERS_AROUND
        if start <= wanted[-1].stop + _CHARACTERS_AROUND:
            earlier = wanted.pop()
            start, stop = earlier.start, max(stop, earlier.stop)
        wanted.append(range(start, min(stop, len(text))))

    shown, is_cut = wanted, sum(map(len, wanted)) > LONGEST_CHANGE
    if is_cut:
        wanted = wanted[: LONGEST_CHANGE // _CHARACTERS_AROUND]
        shown = [part for span in wanted for part in _keep_ends(span, LONGEST_CHANGE // len(wanted))]
    markup, position = "", 0
    for span in shown:
        markup += _describe_gap(span.start - position)
        piece = text[span.start : span.stop]
        markup += mark_changes(piece, span.start, changes) if changes else escape_text(piece)
        position = span.stop
    return Markup(markup + _describe_gap(len(text) - position)), is_cut


def _keep_ends(span: range, limit: int) -> list[range]:
    if len(span) <= limit:
        return [span]
    return [span[: limit // 2], span[-limit // 2 :]]


def _describe_gap(length: int) -> str:
    if length <= 0:
        return ""
    return f'<span class="gap">{format_count(length, "character")} not shown</span>'
