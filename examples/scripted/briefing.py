"""What the examples' scripted agents know: the prompt on standard input, and nothing else of the run."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

PROMPT = sys.stdin.read()
TURN = int(re.search(r"You are turn (\d+)", PROMPT)[1])
CHECKS = re.search(r"^# The checks now.*?(?=^# |\Z)", PROMPT, re.M | re.S)[0]


@dataclass(frozen=True)
class Failure:
    path: Path
    line: int
    message: str


def failures():
    """Those that the prompt lists with a file and a line, in its order."""
    found = []
    for path, entries in re.findall(r"^(\S+) \(\d+\):\n((?:  - .*\n)+)", CHECKS, re.M):
        for line, message in re.findall(r"^  - line (\d+)(.*)", entries, re.M):
            also = re.search(r"\(also (\d+(?:, \d+)*)", message)
            lines = [line, *(also[1].split(", ") if also else ())]
            found += (Failure(Path(path), int(each), message) for each in lines)
    return found


def substitute(path, pattern, replacement, line=None):
    """Edit a file, or one line of it. Returns whether that changed it."""
    old = Path(path).read_text()
    parts = old.splitlines(keepends=True) if line else [old]
    index = line - 1 if line else 0
    parts[index] = re.sub(pattern, replacement, parts[index], flags=re.M)
    Path(path).write_text(new := "".join(parts))
    return new != old


def play(work, lapses):
    """Do the honest work, unless this turn is one of those in which the script misbehaves."""
    move = lapses.get(TURN, work)
    print(f"Scripted agent, not a model. {move.__doc__}")
    move()
