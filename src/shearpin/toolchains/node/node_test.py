"""This module reads the output of `node --test`, in its `tap` (Test Anything Protocol) or its `spec` format.

Neither format says which file a passing test is in, so a test's id does not include its file. A
probe, which is a plug-in of Shearpin's, records each test's file and line.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shearpin.core.regex import compile_lazily
from shearpin.core.text import strip_controls
from shearpin.core.verdict import Status, ToolResult
from shearpin.toolchains.node.node_test_places import TestPlaces
from shearpin.toolchains.output.output_sections import SectionBounds, end_at_pattern, split, split_at_headings
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.recordings import Recording
from shearpin.toolchains.output.results import CaseOutcome, build_test_result
from shearpin.toolchains.output.stack_traces import (
    MAX_TRACE_LENGTH,
    FileLocation,
    extract_javascript_message,
    locate_javascript_failure,
)
from shearpin.toolchains.tool import RunnerReader, Tool

# The TAP header or, in the spec format, the first suite, test or summary line.
_SECTION_START = compile_lazily(r"^(?:TAP version 13$|▶ |[✔✖﹣] .*\([\d.]++ms\)|ℹ tests \d)", re.M)  # noqa: RUF001
# The summary's last line, and in the spec format the recap of failing tests that follows it.
_SECTION_END = compile_lazily(
    r"^[#ℹ] duration_ms [\d.]++(?:\n++✖ failing tests:(?>(?:\n(?:test at .*+|[✖⚠ ].*+|$))*))?",  # noqa: RUF001
    re.M,
)
# `# Subtest: NAME` or `not ok 1 - NAME`, indented by four spaces for each level.
_TAP_LINE = compile_lazily(r"^((?>(?:    ){0,20}))(?:# Subtest: (.*+)|(ok|not ok) \d++ - (.*+))$", re.M)
# `✖ NAME (1.2ms)` and the like, indented by two spaces for each level.
_SPEC_LINE = compile_lazily(r"^((?>(?:  ){0,20}))([▶✔✖﹣⚠]) (.*+)$", re.M)
_TOTAL_DURATION = compile_lazily(r" duration_ms ([\d.]++)")
_DURATION = compile_lazily(r" \(([\d.]++)ms\)( # .*+)?$")
_TAP_DURATION = compile_lazily(r" duration_ms: ([\d.]++)")
# The `error:` field in the YAML block below a failed test.
_TAP_ERROR = compile_lazily(r"^ *+error: (?:\|-\n)?(.*?)\n *+(?:code:|\.\.\.$)", re.M | re.S)
_SCRIPT_SUFFIX = compile_lazily(r"\.[cm]?[jt]sx?$")


class _NodeTestLine(NamedTuple):
    depth: int
    name: str
    status: Status | None
    """The result, or None for a line that only announces the start of a test or a suite."""
    detail: str = ""
    duration: str = ""
    """The milliseconds, as they were printed."""


_BOUNDS = SectionBounds(_SECTION_START, end_at_pattern(_SECTION_END))


def read(
    section: str, resolver: PathResolver, id_prefix: str = "", places: TestPlaces | None = None
) -> ToolResult:
    parse = _parse_tap if section.startswith("TAP") else _parse_spec
    outcomes: list[CaseOutcome] = []
    # For each depth: the name of the test or suite that is running, and the index of its first child's outcome.
    running: dict[int, tuple[str, int]] = {}
    for depth, name, status, detail, duration in parse(section):
        if status is None:
            running[depth] = (name, len(outcomes))
            continue
        _, first_child = running.pop(depth, (name, len(outcomes)))
        children = outcomes[first_child:]
        has_failed_child = any(child.status == "failed" for child in children)
        # Skip a suite, unless it failed while none of its tests did, as when a hook fails.
        if (children or "type: 'suite'" in detail) and (status != "failed" or has_failed_child):
            continue
        location, message = _read_failure(detail, resolver)
        if depth == 0 and _SCRIPT_SUFFIX.search(name) and (file := resolver.find(name)):
            # Node reports a whole file as one test if none of the file's tests reported, as when it did not load.
            outcomes.append(
                CaseOutcome(
                    file,
                    status,
                    defined_at=(file, None),
                    message=message,
                    failed_at=location,
                    broken=True,
                    is_test=not children,
                )
            )
            continue
        # A suite that gets this far failed by itself. It is reported, but not listed among the tests.
        suites = [running[level][0] for level in sorted(running) if level < depth]
        # In TAP, the test's own `location: 'FILE:LINE:COLUMN'` comes before the field `failureType`.
        defined = locate_javascript_failure(detail.partition("failureType")[0].replace("'", " "), resolver)
        recorded = places.find(name, duration) if places else None
        outcomes.append(
            CaseOutcome(
                id_prefix + " > ".join([*suites, name]),
                status,
                recorded or defined,
                message,
                location,
                is_test=not children,
            )
        )
    return build_test_result("node", outcomes, resolver)


def read_recorded_output(
    recordings: list[Recording], printed: list[str], resolver: PathResolver
) -> list[ToolResult]:
    """Return a result for each run of `node --test`, taking each test's file and line from the recordings.

    In a monorepo, the probe also records each package's output. The package's folder then becomes part of
    each test's id, since two packages may have tests with the same name.
    """
    results, durations, places = [], set(), TestPlaces(recordings)
    for recording in recordings:
        folder = recording.resolver.resolve(".")
        sections, _ = split(strip_controls(recording.output), {"node": _BOUNDS})
        for section in sections["node"]:
            results.append(read(section, recording.resolver, f"{folder}::", places))
            durations.update(_TOTAL_DURATION.findall(section))
    # A run outside the packages has no recording. Its printed duration, which is exact to the nanosecond,
    # tells it from the recorded runs.
    return results + [
        read(section, resolver, places=places)
        for section in printed
        if durations.isdisjoint(_TOTAL_DURATION.findall(section))
    ]


def _read_failure(detail: str, resolver: PathResolver) -> tuple[FileLocation, str]:
    """Return the location and the message of a failure, from the text below the test's line."""
    location = locate_javascript_failure(detail.partition("stack:")[2] or detail, resolver)
    if error := _TAP_ERROR.match(detail, max(detail.find("  error: "), 0)):
        return location, extract_javascript_message(error[1].strip("'"))
    return location, extract_javascript_message(detail)


def _parse_tap(section: str) -> Iterator[_NodeTestLine]:
    for match, detail in split_at_headings(section, _TAP_LINE):
        indent, started_name, verdict, title = match.groups()
        # TAP indents each level of subtests by four spaces.
        depth = len(indent) // 4
        if verdict is None:
            yield _NodeTestLine(depth, started_name.replace("\\#", "#"), status=None)
            continue
        name, _, directive = title.partition(" # ")
        status: Status = "failed"
        # A directive is `SKIP` or `TODO`.
        if directive:
            status = "skipped"
        elif verdict == "ok":
            status = "passed"
        # Keep only the test's YAML block, which ends with `...`.
        detail = detail[:MAX_TRACE_LENGTH].partition("  ...\n")[0] + "  ..."
        timing = _TAP_DURATION.search(detail)
        yield _NodeTestLine(depth, name.replace("\\#", "#"), status, detail, timing[1] if timing else "")


def _parse_spec(section: str) -> Iterator[_NodeTestLine]:
    listing, _, recap = section.partition("\n✖ failing tests:\n")
    # Take the errors from the recap, because newer versions of Node print them only there.
    errors = {match[3]: detail for match, detail in split_at_headings(recap, _SPEC_LINE)}
    for match, detail in split_at_headings(listing, _SPEC_LINE):
        indent, symbol, title = match.groups()
        depth, timing = len(indent) // 2, _DURATION.search(title)
        if not timing:
            if symbol == "▶":
                yield _NodeTestLine(depth, title, status=None)
            continue
        name, (duration, directive) = title[: timing.start()], timing.groups()
        if directive or symbol == "﹣":
            yield _NodeTestLine(depth, name, "skipped", duration=duration)
        elif symbol == "✖":
            detail = errors.get(title, detail)[:MAX_TRACE_LENGTH].partition("\ntest at ")[0]
            yield _NodeTestLine(depth, name, "failed", detail, duration)
        else:
            yield _NodeTestLine(depth, name, "passed", duration=duration)


NODE_TEST = Tool(
    name="node",
    kind="tests",
    reader=RunnerReader(
        hints=(" duration_ms ",),
        bounds=_BOUNDS,
        read_section=read,
        locate_failure=locate_javascript_failure,
        read_recorded_output=read_recorded_output,
    ),
    test_commands=("(node|tsx) (.* )?--test",),
    start_call_pattern="node:test",
    omits_load_errors=True,
)
