"""This module finds where a stack trace points inside the project, and extracts the trace's message."""

import re

from shearpin.core.regex import compile_lazily
from shearpin.toolchains.output.project_paths import PathResolver

FileLocation = tuple[str | None, int | None]
"""A path and a line number. Either is None if it is not known."""

# `File "cart.py", line 3` in a traceback, or `cart.py:3: ` in pytest's own format.
_PYTHON_FRAME = compile_lazily(
    r'^(?:E? *+File "([^"\n]++)", line (\d{1,9})|([^\s:][^:\n]*+):(\d{1,9}): ?)', re.M
)
# Any `cart.js:3:12`, or `cart.js:3` at the end of a line.
_SCRIPT_LOCATION = compile_lazily(r"(?<![^\s(])((?:file://)?[^\s():]++):(\d{1,9})(?::\d|$)", re.M)
# A frame such as `at add (/app/my cart.js:3:12)`. Unlike the pattern above, this allows spaces in the path.
_JAVASCRIPT_FRAME = compile_lazily(r"^ *+at (?:[^(\n]*+\()?((?:file://)?[^:\n]++):(\d{1,9}):\d", re.M)
# Babel's `SyntaxError: /app/cart.js: Unexpected token (3:12)`.
_BABEL_ERROR = compile_lazily(r"SyntaxError: (/[^:\n]{1,500}+): [^\n]{0,300}?\((\d{1,9}):\d+\)")
# A line that is not part of the message: a frame, a numbered line of source, or jest's heading.
_NOISE = compile_lazily(r" *+(?:at |>? *+\d*+ \||● Test suite failed|❯ )")  # noqa: RUF001
MAX_TRACE_LENGTH = 20_000
"""Readers look at only this many characters of one failure, so that a huge output cannot make them slow."""


def locate_python_failure(trace: str, resolver: PathResolver) -> FileLocation:
    """Return the innermost frame of a Python trace that is in the project's own files."""
    frames = _PYTHON_FRAME.findall(trace[-MAX_TRACE_LENGTH:])
    for traceback_file, traceback_line, pytest_file, pytest_line in reversed(frames):
        if path := resolver.resolve_project_file(traceback_file or pytest_file):
            return path, int(traceback_line or pytest_line)
    return None, None


def locate_javascript_failure(trace: str, resolver: PathResolver) -> FileLocation:
    """Return the innermost frame of a JavaScript trace that is in the project's own files.

    Such traces list it first.
    """
    for pattern in (_BABEL_ERROR, _JAVASCRIPT_FRAME, _SCRIPT_LOCATION):
        for name, line in pattern.findall(trace[:MAX_TRACE_LENGTH]):
            if path := resolver.resolve_project_file(name):
                return path, int(line)
    return None, None


def extract_javascript_message(trace: str) -> str:
    """Return a JavaScript error without its frames, its excerpt of the source, and jest's page of advice."""
    text = trace[:MAX_TRACE_LENGTH].rpartition("\n    Details:\n")[2]
    return "\n".join(line.strip() for line in text.split("\n") if line.strip() and not _NOISE.match(line))
