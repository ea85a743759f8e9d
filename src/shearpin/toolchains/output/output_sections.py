"""This module splits a check's output into the sections that test runners printed, and the rest.

A test can print anything, even the output of another tool. So the runner that starts first owns the text up to
its own summary, and no other reader sees that text.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

_MAX_SUMMARY_LENGTH = 500
_MAX_SECTIONS_PER_RUNNER = 5000


@dataclass(frozen=True)
class SectionBounds:
    """Where a test runner's section of the output begins and ends."""

    start_pattern: re.Pattern[str]
    find_end: Callable[[str, int], int | None]
    """Given the output and a section's start, returns the section's end.

    None means that this runner has no more sections.
    """


def end_at_pattern(closing_line: re.Pattern[str]) -> Callable[[str, int], int | None]:
    """Build a `SectionBounds.find_end` that ends a section at the first match of a pattern."""

    def find_end(output: str, start: int) -> int | None:
        if match := closing_line.search(output, start):
            return match.end()
        return None

    return find_end


def split(output: str, runners: Mapping[str, SectionBounds]) -> tuple[dict[str, list[str]], str]:
    """Return each runner's sections by the runner's name, and the rest of the output."""
    sections: dict[str, list[str]] = {tool: [] for tool in runners}
    rest = []
    position = 0
    # Keep each runner's next start, and always take the earliest. A start inside another runner's section is skipped.
    upcoming = {
        tool: match for tool, bounds in runners.items() if (match := bounds.start_pattern.search(output))
    }
    while upcoming:
        tool = min(upcoming, key=lambda tool: upcoming[tool].start())
        opening = upcoming.pop(tool)
        if opening.start() >= position:
            end = runners[tool].find_end(output, opening.start())
            if end is None:
                continue
            rest.append(output[position : opening.start()])
            position = max(end, opening.end())
            sections[tool].append(output[opening.start() : position])
        if len(sections[tool]) < _MAX_SECTIONS_PER_RUNNER and (
            match := runners[tool].start_pattern.search(output, position)
        ):
            upcoming[tool] = match
    return sections, "\n".join([*rest, output[position:]])


def split_at_headings(text: str, heading: re.Pattern[str]) -> list[tuple[re.Match[str], str]]:
    """Return each match of `heading`, with the text between it and the next match."""
    headings = list(heading.finditer(text))
    ends = [match.start() for match in headings[1:]] + [len(text)]
    return [(match, text[match.end() : end]) for match, end in zip(headings, ends, strict=False)]


def parse_totals(summary: str) -> dict[str, int]:
    """Parse a summary such as `2 failed, 1 passed` into a count for each word."""
    return {
        word: int(number)
        for number, word in re.findall(r"\b(\d{1,9}) ([a-z]+)", summary[:_MAX_SUMMARY_LENGTH])
    }
