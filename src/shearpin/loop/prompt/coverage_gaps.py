"""This module lists the uncovered lines for the prompt, because a coverage check often prints only the total."""

from itertools import groupby

from shearpin.core.text import format_count, format_list, one_line
from shearpin.core.verdict import CheckResult, LineCoverage

_MAX_RANGES = 30
_LAST_LINE_BYTES = 40
"""The room that is reserved for the closing line, `…and 12 more files.`"""


def render_coverage_gaps(check: CheckResult, room: int) -> str:
    """List the files with the most uncovered lines first, in at most `room` bytes.

    Return an empty string if coverage meets its target.
    """
    files: list[tuple[str, LineCoverage]] = []
    for reading in check.readings:
        # For a coverage tool, `count` is the number of points below the target.
        if reading.count:
            files += reading.lines.items()
    files.sort(key=lambda file: (-_count_gaps(file[1]), file[0]))
    entries = [
        f"\n  - {one_line(path)}: {_describe_gaps(lines)}" for path, lines in files if _count_gaps(lines)
    ]

    text, shown = "Not covered:", 0
    for entry in entries:
        if len((text + entry).encode()) > room - _LAST_LINE_BYTES:
            break
        text += entry
        shown += 1
    if shown == 0:
        return ""
    if shown < len(entries):
        text += f"\n…and {format_count(len(entries) - shown, 'more file')}."
    return text


def _count_gaps(lines: LineCoverage) -> int:
    return len(lines.missed) + len(lines.partial)


def _describe_gaps(lines: LineCoverage) -> str:
    parts = []
    if lines.missed:
        parts.append(f"never run at {format_list(_list_missed_ranges(lines), _MAX_RANGES)}")
    if lines.partial:
        numbers = [str(line) for line in lines.partial]
        parts.append(f"a branch never taken at {format_list(numbers, _MAX_RANGES)}")
    return "; ".join(parts)


def _list_missed_ranges(lines: LineCoverage) -> list[str]:
    """Return ranges such as `3-7`. Only a line that ran ends a range; a comment or a blank line does not."""
    missed = set(lines.missed)
    ranges = []
    for is_missed, group in groupby(sorted({*lines.hit, *missed}), key=lambda line: line in missed):
        if not is_missed:
            continue
        numbers = list(group)
        if len(numbers) == 1:
            ranges.append(str(numbers[0]))
        else:
            ranges.append(f"{numbers[0]}-{numbers[-1]}")
    return ranges
