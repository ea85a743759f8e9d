"""Where coverage is short, for the prompt. A check that writes a report often prints no more than the total."""

from itertools import groupby

from shearpin.core.text import counted, listed, one_line
from shearpin.core.verdict import CheckResult, LineCoverage

_MOST = 30


def coverage_gaps(check: CheckResult, room: int) -> str:
    """The files with the most to gain first, in at most `room` bytes. Empty when coverage is not short."""
    measured = (each for reading in check.readings if reading.count for each in reading.lines.items())
    files = sorted((-len(each.missed) - len(each.partial), path, each) for path, each in measured)
    entries = [f"\n  - {one_line(path)}: {_gaps(lines)}" for size, path, lines in files if size]
    text = "Not covered:"
    for shown, entry in enumerate(entries):
        if len((text + entry).encode()) > room - 40:
            return f"{text}\n…and {counted(len(entries) - shown, 'more file')}." if shown else ""
        text += entry
    return text if entries else ""


def _gaps(lines: LineCoverage) -> str:
    missed = set(lines.missed)
    # Only a line that ran ends a range; a comment or a blank line does not.
    runs = (list(run) for gap, run in groupby(sorted({*lines.hit, *missed}), missed.__contains__) if gap)
    ranges = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
    parts = {"never run": ranges, "a branch never taken": [str(line) for line in lines.partial]}
    return "; ".join(f"{what} at {listed(places, _MOST)}" for what, places in parts.items() if places)
