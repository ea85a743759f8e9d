"""A digest of how a check failed, which stays the same when only times, paths or addresses differ."""

import re
from collections.abc import Sequence

from shearpin.core.digests import digest
from shearpin.core.verdict import ToolResult

_NOISE = re.compile(
    "|".join(
        (
            r"(?<![\w.])/[\w.@+-]+/[^\s'\"():,]*",  # absolute paths
            r"(?<=\.[a-z])[a-z]{0,4}[:(]\d+(?:[:,]\d+)?",  # the line in `file.py:12`, which an edit moves
            r"(?<=\", line )\d+",
            r"\b\d{4}-\d\d-\d\d(?:T|\b)|(?<!\d)\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)?",
            r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +(?:\w+ +\d+|\d+ +\w+)",
            r"(?<![\d.])\d+(?:\.\d+)? ?(?:[nuµm]?s|secs?|seconds?|milliseconds?|m|mins?|minutes?)(?![a-z])",
            r"\b(?:pid|port|seed|elapsed|took|time|duration(?:_ms)?|real|user|sys)\b[\s:=]{0,4}\d[\d.]*",
            r"\b1\d{9}(?:\.?\d+)?\b",  # seconds, or finer, since the epoch
            r"\b0x[0-9a-f]{6,}|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\btmp\.?\w{6,}",
        )
    ),
    re.IGNORECASE,
)
_SAMPLE = 100_000


def signature(status: int | None, readings: Sequence[ToolResult], output: str) -> str:
    if any(reading.count or reading.broken for reading in readings):
        names = sorted(f"{f.path} {f.subject}" for r in readings for f in (*r.broken, *r.failures))
        text = repr((names, [reading.count for reading in readings]))
    else:
        sample = output if len(output) < 2 * _SAMPLE else output[:_SAMPLE] + output[-_SAMPLE:]
        text = f"{status} {_NOISE.sub('', sample).split()}"
    return digest(text, 16)
