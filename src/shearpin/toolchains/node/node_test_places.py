"""This module finds the file and the line of each test that `node --test` printed, from the probe's recordings.

A probe is a plug-in of Shearpin's that records a tool's results during a check.
"""

from collections.abc import Iterable

from shearpin.core.regex import compile_lazily
from shearpin.toolchains.output.recordings import Recording
from shearpin.toolchains.output.stack_traces import FileLocation

_TEST_CALL = compile_lazily(r"""\b(?:it|test)(?:\.\w++)?\(\s*+(?:(["'`])([^\n\\$"'`]*+)\1\s*+,)?""")
"""Matches the start of `test("adds", ...)`. The second group is the title, if that is plain text."""


class TestPlaces:
    """The places of the recorded tests. A test is known by its name and its duration, since names may repeat."""

    def __init__(self, recordings: Iterable[Recording] = ()) -> None:
        self._places: dict[tuple[str, str], FileLocation] = {}
        titles_by_path: dict[str, dict[int, str | None]] = {}
        for recording in recordings:
            for event in recording.events:
                if event.kind != "test" or not (path := recording.resolver.find(event.path or "")):
                    continue
                if path not in titles_by_path:
                    titles_by_path[path] = _read_titles(recording.resolver.read_text(path))
                line = _confirm_line(event.name, event.line, titles_by_path[path])
                # The first record wins, because a script that runs test files repeats their results afterwards.
                self._places.setdefault(_make_key(event.name, event.text), (path, line))

    def find(self, name: str, duration: str) -> FileLocation | None:
        return self._places.get(_make_key(name, duration))


def _make_key(name: str, duration: str) -> tuple[str, str]:
    # TAP doubles each backslash in a name.
    return name.replace("\\", ""), duration


def _read_titles(text: str) -> dict[int, str | None]:
    """Map each line on which a test starts to the test's title, or to None if the title is not a plain
    string.
    """
    titles: dict[int, str | None] = {}
    line, position = 1, 0
    for call in _TEST_CALL.finditer(text):
        line += text.count("\n", position, call.start())
        position = call.start()
        titles[line] = call[2]
    return titles


def _confirm_line(name: str, line: int | None, titles: dict[int, str | None]) -> int | None:
    """Return the line on which a test starts, or None if that is unknown.

    Node's line is checked against the source, because it may refer to code that was compiled from TypeScript.
    """
    if line is None or (line in titles and titles[line] in (name, None)):
        return line
    namesakes = [number for number, title in titles.items() if title == name]
    return namesakes[0] if len(namesakes) == 1 else None
