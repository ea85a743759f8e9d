"""Cutting a check's output into the test runners' passages and the rest.

Tests print anything, other tools' output included. So whichever runner speaks first owns the text up to
its own summary, and no other reader sees that text.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Bounds:
    opens: re.Pattern[str]
    end: Callable[[str, int], int | None]
    """Where the passage that opens at an offset ends. None: neither it nor any later one does."""


def closed_by(closes: re.Pattern[str]) -> Callable[[str, int], int | None]:
    return lambda output, start: found.end() if (found := closes.search(output, start)) else None


def split(output: str, runners: Mapping[str, Bounds]) -> tuple[dict[str, list[str]], str]:
    passages: dict[str, list[str]] = {tool: [] for tool in runners}
    rest = []
    position = 0
    upcoming = {tool: found for tool, bounds in runners.items() if (found := bounds.opens.search(output))}
    while upcoming:
        tool = min(upcoming, key=lambda tool: upcoming[tool].start())
        opening = upcoming.pop(tool)
        if opening.start() >= position:
            if (end := runners[tool].end(output, opening.start())) is None:
                continue
            rest.append(output[position : opening.start()])
            position = max(end, opening.end())
            passages[tool].append(output[opening.start() : position])
        if len(passages[tool]) < 5000 and (found := runners[tool].opens.search(output, position)):
            upcoming[tool] = found
    return passages, "\n".join([*rest, output[position:]])


def sections(text: str, heading: re.Pattern[str]) -> list[tuple[re.Match[str], str]]:
    """Each heading, with the text between it and the next."""
    headings = list(heading.finditer(text))
    ends = [found.start() for found in headings[1:]] + [len(text)]
    return [(found, text[found.end() : end]) for found, end in zip(headings, ends, strict=False)]


def totals(summary: str) -> dict[str, int]:
    """`2 failed, 1 passed` by word."""
    return {word: int(number) for number, word in re.findall(r"\b(\d{1,9}) ([a-z]+)", summary[:500])}
