"""This module reads the errors of the Java and Kotlin compilers, as Maven and Gradle print them."""

import re

from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.results import CaseOutcome

# In each pattern, the groups are the file, the line and the message.
_ERRORS = (
    # `[ERROR] /app/Cart.java:[3,12] cannot find symbol`, and the symbol on the next line.
    compile_lazily(r"^\[ERROR\] ([^:\n]++):\[(\d{1,9})(?:,\d++)?\] (.*+(?:\n ++symbol: .*+)?)", re.M),
    # `/app/Cart.java:3: error: cannot find symbol`. The symbol comes after two lines that show the source.
    compile_lazily(r"^([^\s:][^:\n]*+):(\d{1,9}): error: (.*+(?:\n.*+\n *+\^\n ++symbol: .*+)?)", re.M),
    # `e: file:///app/Cart.kt:3:12 Unresolved reference`, or `e: /app/Cart.kt: (3, 12): …` before Kotlin 1.8.
    compile_lazily(
        r"^(?:e:|\[ERROR\]) ((?:file://)?[^:\n]++):(?: \()?(\d{1,9})(?::\d++|, \d++\)):? (.*+)", re.M
    ),
)


def read(text: str, summary: str, resolver: PathResolver) -> list[CaseOutcome]:
    """Return the errors of a build that is known to be broken.

    If none can be read, return `summary` as the only error. An error is not a test, so its outcome has no
    id, and its `is_test` is False.
    """
    messages: dict[tuple[str, int, str], str] = {}
    for pattern in _ERRORS:
        for file, line, message in pattern.findall(text):
            first_line, *later_lines = message.split("\n")
            # A message of several lines ends with the `symbol:` line. Any lines between only show the source.
            short_message = " ".join([first_line, *later_lines[-1:]])
            if path := resolver.find(file):
                # Keep only the first copy of an error, because the build tools repeat them in their summaries.
                messages.setdefault((path, int(line), first_line), one_line(short_message, limit=500))
    errors = [
        CaseOutcome(
            id="", status="failed", defined_at=(path, line), message=message, broken=True, is_test=False
        )
        for (path, line, _), message in messages.items()
    ]
    return errors or [CaseOutcome(id="", status="failed", message=summary, broken=True, is_test=False)]
