"""This program runs a user's pattern. It reads one JSON request and prints one JSON answer.

It starts with no site packages, so that it starts fast. It must therefore import nothing of Shearpin's.
"""

import json
import re
import signal
import sys
from typing import Any


def limit_processor_time(seconds: float) -> None:
    """Start a timer whose signal has no handler, so that it ends this process even in the middle of native code."""
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, seconds)


def search_text(request: dict[str, Any]) -> dict[str, Any]:
    """Return the number of non-empty matches, the offsets of the first `most_starts`, and the last capture."""
    limit_processor_time(request["seconds"])
    total, last_group = 0, None
    starts: list[int] = []
    for match in re.finditer(request["pattern"], request["text"], re.MULTILINE):
        last_group = next(filter(None, match.groups()), last_group)
        if match.end() > match.start():
            total += 1
            if len(starts) < request["most_starts"]:
                starts.append(match.start())
    return {"total": total, "starts": starts, "last_group": last_group}


def list_groups(request: dict[str, Any]) -> list[str]:
    """Return every text that a group captured, in all matches."""
    limit_processor_time(request["seconds"])
    matches = re.finditer(request["groups_of"], request["text"], re.MULTILINE)
    return [group for match in matches for group in match.groups() if group]


def search_code(request: dict[str, Any]) -> list[list[tuple[int, int, str]]]:
    """Return, for each text, the start, the end and the kind of each node that an ast-grep rule matches.

    `packages` is the folder in which ast-grep is installed.
    """
    sys.path.append(request["packages"])
    from ast_grep_py import SgRoot

    matches = []
    for text in request["texts"]:
        limit_processor_time(request["seconds"])
        nodes = SgRoot(text, request["grammar"]).root().find_all(request["rule"])
        matches.append([(node.range().start.index, node.range().end.index, node.kind()) for node in nodes])
    return matches


def main() -> None:
    request = json.load(sys.stdin)
    if "rule" in request:
        print(json.dumps(search_code(request)))
    elif "groups_of" in request:
        print(json.dumps(list_groups(request)))
    else:
        print(json.dumps(search_text(request)))


if __name__ == "__main__":
    main()
