"""This module reads the side files, in which the probes save a tool's results apart from the check's output.

Each run of a tool has one file, called a recording, with one JSON event on each line.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from shearpin.core.record import Record
from shearpin.core.verdict import Status, ToolResult
from shearpin.system.files import read_untrusted
from shearpin.toolchains.output.evidence import REPORT_LIMIT
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.results import MAX_FINDINGS, CaseOutcome, build_early_end, build_test_result
from shearpin.toolchains.output.stack_traces import FileLocation, extract_javascript_message

_MAX_FILES = 2000
_MAX_LINES = 2_000_000
Percent = Annotated[float, Field(ge=0, le=100)]


class ProbeEvent(Record):
    """One line of a recording. Which fields are set depends on `kind`."""

    kind: Literal["start", "test", "broken", "error", "diagnostic", "output", "coverage", "lines", "end"]
    """"broken" is a file that could not be loaded, "error" is a failure outside any test, and
    "lines" is a file's coverage.
    """
    key: str | None = None
    """A later event with the same key replaces this one."""
    parent: str | None = None
    """For a subtest, the key of the test that it belongs to."""
    file: str | None = None
    """The file in a test's id."""
    name: str = ""
    status: Status = "failed"
    path: str | None = None
    """The file that defines a test, or that a diagnostic or coverage is about.

    For "start", this is the tool's folder.
    """
    line: int | None = None
    message: str = ""
    trace: str = ""
    text: str = ""
    """A string whose meaning depends on `kind`:

    - "start": the tool's arguments, which become `Recording.arguments`.
    - "output": what the tool printed, which becomes `Recording.output`.
    - "test", from Node's own runner only: the test's duration.
    """
    total: Percent | None = None
    target: Percent | None = None
    """The coverage threshold, if the total is below it."""
    hit: tuple[int, ...] = ()
    """For "lines", the numbers of the lines that ran."""
    missed: tuple[int, ...] = ()
    """For "lines", the numbers of the lines that never ran."""
    forks: tuple[int, ...] = ()
    """For "lines", the numbers of the lines where the code forks, as at an `if`, and one way was never taken."""
    complete: bool = True
    """For "end": False if the runner stopped before it had run all its tests."""
    exit: int = 0
    """The tool's own exit status, where the probe knows it."""


@dataclass(frozen=True)
class Recording:
    """What a probe recorded of one run of a tool. `resolver` starts from the folder in which the tool ran."""

    tool: str
    resolver: PathResolver
    arguments: str
    events: list[ProbeEvent]

    @property
    def output(self) -> str:
        return "".join(event.text for event in self.events if event.kind == "output")

    @property
    def end(self) -> ProbeEvent | None:
        return next((event for event in reversed(self.events) if event.kind == "end"), None)

    @property
    def succeeded(self) -> bool:
        """Whether the probe saw the tool end, and saw no failing exit status."""
        return self.end is not None and self.end.exit == 0

    def sort_by_place(self) -> "Recording":
        return replace(
            self, events=sorted(self.events, key=lambda event: (event.file or "", event.line or 0))
        )

    @property
    def has_results(self) -> bool:
        return any(event.kind in ("test", "broken", "error") for event in self.events)


def read_side_files(side_file_folder: Path, ending: str) -> Iterator[tuple[str, list[bytes]]]:
    """Yield the name and the lines of each side file with this ending, oldest first.

    The size limits apply to their total.
    """
    try:
        names = sorted(name for name in os.listdir(side_file_folder) if name.endswith(ending))
    except OSError:
        return
    bytes_left, lines_left = 2 * REPORT_LIMIT, _MAX_LINES
    for name in names[:_MAX_FILES]:
        if (
            bytes_left > 0
            and lines_left > 0
            and (data := read_untrusted(side_file_folder / name, bytes_left))
        ):
            lines = data.split(b"\n", lines_left)[:lines_left]
            bytes_left, lines_left = bytes_left - len(data), lines_left - len(lines)
            yield name, lines


def load(side_file_folder: Path, resolver: PathResolver) -> list[Recording]:
    recordings = []
    for name, lines in read_side_files(side_file_folder, ".events"):
        events = [event for line in lines if line.startswith(b"{") and (event := _parse_event(line))]
        if events and events[0].kind == "start":
            # The file's name is `TIME-PID.TOOL.events`.
            tool = name.removesuffix(".events").rpartition(".")[2]
            recordings.append(
                Recording(tool, resolver.with_cwd(events[0].path or ""), events[0].text, events[1:])
            )
    return recordings


def read_tests(
    recording: Recording, locate_failure: Callable[[str, PathResolver], FileLocation]
) -> ToolResult:
    # Keep the last event for each key. An event with no key is keyed by its index, so that nothing replaces it.
    latest = {
        event.key or number: event
        for number, event in enumerate(recording.events)
        if event.kind in ("test", "broken", "error")
    }
    failed_through_subtests = {
        event.parent for event in latest.values() if event.parent and event.status == "failed"
    }
    outcomes, failures = [], 0
    for event in latest.values():
        # Read the trace only for a failure that will get a finding, because reading traces takes most of the time.
        trace = ""
        if failures < MAX_FINDINGS or event.kind == "broken":
            trace = event.trace
        outcomes.append(
            _build_outcome(event, recording, event.key in failed_through_subtests, trace, locate_failure)
        )
        failures += event.status == "failed"
    end = recording.end
    if not end:
        outcomes.append(build_early_end(recording.tool))
    return build_test_result(
        recording.tool, outcomes, recording.resolver, complete=bool(end and end.complete)
    )


def _build_outcome(
    event: ProbeEvent,
    recording: Recording,
    has_failed_subtests: bool,
    trace: str,
    locate_failure: Callable[[str, PathResolver], FileLocation],
) -> CaseOutcome:
    resolver = recording.resolver
    file = resolver.find_or_guess(event.file) if event.file else None
    path = file
    if event.path:
        # Use the file that defines the test, which differs for an inherited or wrapped test. A
        # library's file gives None.
        path = resolver.find(event.path)
    message = event.message
    failed_at: FileLocation = (None, None)
    if trace:
        message = message or extract_javascript_message(trace)
        failed_at = locate_failure(trace, resolver)
    return CaseOutcome(
        id="::".join(filter(None, [file, event.name])),
        status="failed" if has_failed_subtests else event.status,
        defined_at=(path, event.line) if path else (file, None),
        message=message,
        failed_at=failed_at,
        broken=event.kind == "broken",
        is_test=event.kind != "error" and bool(file or event.name),
        counts_as_failure=not has_failed_subtests,
    )


def _parse_event(line: bytes) -> ProbeEvent | None:
    try:
        return ProbeEvent.model_validate_json(line)
    except ValidationError:
        return None
