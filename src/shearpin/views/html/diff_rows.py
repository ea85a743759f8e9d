"""Stretches of a hunk, as rows to show: redacted, cut to length and coloured."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markupsafe import Markup

from shearpin.core.text import counted
from shearpin.views.html.escape import Redact, redacted_lines
from shearpin.views.html.patches import Kind, PatchFile, PatchLine
from shearpin.views.html.syntax_colours import Highlighter

LONGEST_LINE = 1_000
_PREAMBLE = 40
"""This near the top of a file, what looks like a definition may be a paragraph of its opening comment."""
_TOP_LEVEL = re.compile(r"[A-Za-z@]")


class DiffRow(NamedTuple):
    kind: Kind
    number: int
    """In the old file for a removed line, and otherwise in the new."""
    code: Markup
    cited: bool = False


def passages(
    redact: Redact, painter: Highlighter, file: PatchFile, hunk: list[PatchLine], spans: list[range]
) -> Iterator[list[DiffRow]]:
    """Each side is redacted and coloured as the text that it is, without the other's lines."""
    shown = {hunk[n].kind for span in spans for n in span}
    code = {n: Markup.escape(line.text) for n, line in enumerate(hunk) if line.kind == "note"}
    ending = "" if _mixes_endings(hunk) else "\r"
    for own, path, wanted in (("removed", file.old_path, "removed" in shown), ("added", file.path, shown)):
        if not wanted:
            continue
        side = [n for n in range(spans[-1].stop) if hunk[n].kind in ("same", own)]
        texts = redacted_lines([hunk[n].text.removesuffix(ending) for n in side], redact)
        start = _fresh_start(hunk, spans[0].start)
        lit = {n: text for n, text in zip(side, texts, strict=True) if n >= start}
        painted = painter.paint(path, tuple(text[:LONGEST_LINE] for text in lit.values()))
        code |= {n: _with_rest(line, lit[n]) for n, line in zip(lit, painted, strict=True)}
    for span in spans:
        yield [
            DiffRow(hunk[n].kind, hunk[n].old if hunk[n].kind == "removed" else hunk[n].new, code[n])
            for n in span
        ]


def _mixes_endings(hunk: list[PatchLine]) -> bool:
    """Only then is a carriage return worth showing. A note follows a line that has no ending."""
    kinds = [*(line.kind for line in hunk[1:]), "same"]
    ended = (line for line, after in zip(hunk, kinds, strict=True) if "note" not in (line.kind, after))
    return len({line.text.endswith("\r") for line in ended}) > 1


def _fresh_start(hunk: list[PatchLine], before: int) -> int:
    """Where a lexer is unlikely to find itself inside a string: the top of a definition, or of the file."""
    for n in range(before, 0, -1):
        if hunk[n].new > _PREAMBLE and _TOP_LEVEL.match(hunk[n].text) and not hunk[n - 1].text.strip():
            return n
    return 0


def _with_rest(start: Markup, whole: str) -> Markup:
    if (more := len(whole) - LONGEST_LINE) <= 0:
        return start
    return start + Markup("<mark>and {}</mark>").format(counted(more, "more character"))
