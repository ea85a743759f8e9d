"""The program that runs a user's pattern. It reads one JSON request and prints one JSON answer.

It starts with no site packages, so that it starts fast. It must therefore import nothing of Shearpin's.
"""

import json
import re
import signal
import sys
from typing import Any


def limit_processor_time(seconds: float) -> None:
    """The timer's signal has no handler, so it ends this process even in the middle of native code."""
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, seconds)


def search_text(request: dict[str, Any]) -> dict[str, Any]:
    limit_processor_time(request["seconds"])
    total, last = 0, None
    starts: list[int] = []
    for match in re.finditer(request["pattern"], request["text"], re.MULTILINE):
        last = next(filter(None, match.groups()), last)
        if match.end() > match.start():
            total += 1
            if len(starts) < request["most_starts"]:
                starts.append(match.start())
    return {"total": total, "starts": starts, "last_group": last}


def search_code(request: dict[str, Any]) -> list[list[tuple[int, int, str]]]:
    sys.path.append(request["packages"])
    from ast_grep_py import SgRoot

    found = []
    for text in request["texts"]:
        limit_processor_time(request["seconds"])
        nodes = SgRoot(text, request["grammar"]).root().find_all(request["rule"])
        found.append([(node.range().start.index, node.range().end.index, node.kind()) for node in nodes])
    return found


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    print(json.dumps(search_code(asked) if "rule" in asked else search_text(asked)))
