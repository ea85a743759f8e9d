"""This module makes a digest of how a check failed, which stays the same when only times, paths or addresses differ."""

import re
from collections.abc import Sequence

from shearpin.core.digests import digest
from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import ToolResult

_NOISE = compile_lazily(
    "|".join(
        (
            r"(?<![\w.])/[\w.@+-]+/[^\s'\"():,]*",  # absolute paths
            r"(?<=\.[a-z])[a-z]{0,4}[:(]\d+(?:[:,]\d+)?",  # the line in `file.py:12`, which an edit moves
            r"(?<=\", line )\d+",  # the line in a Python traceback
            # Dates and times, such as `2024-01-31` and `12:30:05.123`.
            r"\b\d{4}-\d\d-\d\d(?:T|\b)|(?<!\d)\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)?",
            # Dates such as `Wed Jan 31`.
            r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +(?:\w+ +\d+|\d+ +\w+)",
            # Durations, such as `0.42s` and `3 minutes`.
            r"(?<![\d.])\d+(?:\.\d+)? ?(?:[nuµm]?s|secs?|seconds?|milliseconds?|m|mins?|minutes?)(?![a-z])",
            # Labelled numbers, such as `pid=123` and `seed: 7`.
            r"\b(?:pid|port|seed|elapsed|took|time|duration(?:_ms)?|real|user|sys)\b[\s:=]{0,4}\d[\d.]*",
            r"\b1\d{9}(?:\.?\d+)?\b",  # seconds, or finer, since the epoch
            # Memory addresses, UUIDs and temporary names.
            r"\b0x[0-9a-f]{6,}|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\btmp\.?\w{6,}",
        )
    ),
    re.IGNORECASE,
)
_EDGE_CHARACTERS = 100_000
"""Of a long output, only this much of the start and of the end is digested."""


def compute_signature(status: int | None, readings: Sequence[ToolResult], output: str) -> str:
    """Digest the failures that the tools reported.

    If they reported no failure, digest the exit status and the output without its noise.
    """
    if any(reading.count or reading.broken for reading in readings):
        findings = [finding for reading in readings for finding in (*reading.broken, *reading.failures)]
        names = sorted(f"{finding.path} {finding.subject}" for finding in findings)
        return digest(repr((names, [reading.count for reading in readings])), length=16)
    if len(output) >= 2 * _EDGE_CHARACTERS:
        output = output[:_EDGE_CHARACTERS] + output[-_EDGE_CHARACTERS:]
    return digest(f"{status} {_NOISE.sub('', output).split()}", length=16)
