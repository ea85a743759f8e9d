"""This module reads CTest's results from the report that its shim asks for, or else from its printed output.

The shim, `ctest.sh`, wraps CTest by coming first on PATH. So `make test` in a build folder bypasses the
shim, because it starts CTest by its full path. A test's id is its name.
"""

import json
import re
from pathlib import Path
from xml.etree.ElementTree import Element

from shearpin.core.regex import compile_lazily
from shearpin.core.text import tail
from shearpin.core.verdict import Status, ToolResult
from shearpin.toolchains.c.cmake import CMAKE_SETTINGS
from shearpin.toolchains.c.source_finder import SourceFinder
from shearpin.toolchains.output.output_sections import SectionBounds, split_at_headings
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.results import CaseOutcome, build_early_end, build_test_result
from shearpin.toolchains.output.stack_traces import MAX_TRACE_LENGTH, FileLocation
from shearpin.toolchains.reports import junit
from shearpin.toolchains.reports.report_folders import ReportFolder, list_report_folders
from shearpin.toolchains.tool import CustomReader, SplitOutput, Tool

_START = compile_lazily(r"^Test project .*+", re.M)
_TOTAL_TIME = "\nTotal Test time (real) = "
# This matches `2/3 Test #2: crc .....***Failed  0.01 sec`. The groups are the total, the name and the result.
_RESULT = compile_lazily(r"^ *+\d++/(\d{1,9}) Test ++#\d++: (.{1,500}?) \.{2,}+(.{1,200}) [\d.]++ sec$", re.M)
# What a test printed ends where the next test starts, or at the summary.
_END_OF_TEST_OUTPUT = compile_lazily(r"\n *+Start ++\d++: |\n\d++% tests passed")
# `tests/crc.c:12: Failure`, or `test_crc: /app/tests/crc.c:12: main: Assertion …`.
_LOCATION = compile_lazily(r"(?<![^\s(])([^\s:()]++):(\d{1,9})")
_PRINTED_STATUSES: dict[str, Status] = {
    "Passed": "passed",
    "Skipped": "skipped",
    "Not Run (Disabled)": "skipped",
}
_MAX_MESSAGE_BYTES = 2000


def read(output: SplitOutput) -> list[ToolResult]:
    sources = SourceFinder(output.resolver)
    folders = list_report_folders(output.evidence.side_file_folder, "ctest", output.resolver)
    reported = [_read_report(folder, sources) for folder in folders if folder.list_reports("report.xml")]
    return reported or [
        _read_printed(section, sources, output.resolver) for section in output.sections["ctest"]
    ]


def _read_report(folder: ReportFolder, sources: SourceFinder) -> ToolResult:
    try:
        cases = list(junit.parse(folder.path / "report.xml").iter("testcase"))
    except ValueError:
        return build_test_result("ctest", [build_early_end("ctest")], folder.resolver, complete=False)
    programs = _read_programs(folder.read_note("tests.json"))
    outcomes = []
    for case in cases:
        name = case.get("name", "")
        status, reason = _read_status(case)
        defined_at = sources.locate(name, programs[name]) if programs.get(name) else (None, None)
        text = f"{reason}\n{case.findtext('system-out', '')}"
        outcome = _build_outcome(name, status, defined_at, text, folder.resolver)
        outcomes.append(outcome._replace(broken=reason == "Unable to find executable"))
    return build_test_result("ctest", outcomes, folder.resolver, complete=len(cases) >= len(programs))


def _read_status(case: Element) -> tuple[Status, str]:
    """Return a case's status and its reason. The report calls a test skipped even if it failed to start."""
    reason = next((child.get("message", "") for child in case if child.tag in ("failure", "skipped")), "")
    if case.get("status") == "run":
        return "passed", reason
    # A test that skips itself has a reason such as `SKIP_RETURN_CODE=77`, after the CTest property that allows that.
    if case.get("status") == "disabled" or reason.startswith("SKIP_"):
        return "skipped", reason
    return "failed", reason


def _read_programs(listing: str) -> dict[str, str]:
    """Map each test's name to its program, using the list that the shim got from `ctest --show-only`.

    A test marked `WILL_FAIL` is mapped to "", so that no source file is found through its program. The
    judge may plant a failure in a copy of a test's source file, and then expects CTest to report a
    failure. But CTest reports a `WILL_FAIL` test as passed when its program fails.
    """
    programs = {}
    try:
        for test in json.loads(listing)["tests"]:
            must_fail = any(
                item["name"] == "WILL_FAIL" and item["value"] for item in test.get("properties", ())
            )
            programs[test["name"]] = "" if must_fail else str(test.get("command", [""])[0])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}
    return programs


def _read_printed(section: str, sources: SourceFinder, resolver: PathResolver) -> ToolResult:
    """Read the line that CTest prints for each test.

    A test may print such lines too, so a later line never overrules a failure.
    """
    outcomes: dict[str, CaseOutcome] = {}
    total = 0
    for line, text in split_at_headings(section, _RESULT):
        total = total or int(line[1])
        name, result = line[2], line[3].replace("***", " ").strip()
        status = _PRINTED_STATUSES.get(result, "failed")
        if name not in outcomes or outcomes[name].status != "failed":
            printed = _END_OF_TEST_OUTPUT.split(text)[0]
            outcomes[name] = _build_outcome(
                name, status, sources.locate(name, program=None), f"{result}{printed}", resolver
            )
    return build_test_result("ctest", outcomes.values(), resolver, complete=len(outcomes) >= total)


def _build_outcome(
    name: str, status: Status, defined_at: FileLocation, text: str, resolver: PathResolver
) -> CaseOutcome:
    if status != "failed":
        return CaseOutcome(name, status, defined_at)
    locations = (
        (resolver.find(file), int(line)) for file, line in _LOCATION.findall(text[-MAX_TRACE_LENGTH:])
    )
    failed_at = next((location for location in locations if location[0]), (None, None))
    return CaseOutcome(name, status, defined_at, tail(text, _MAX_MESSAGE_BYTES), failed_at)


def _find_end(output: str, start: int) -> int | None:
    """End the section at the last summary before the next run, so that a summary which a test prints ends nothing."""
    first_summary = output.find(_TOTAL_TIME, start)
    if first_summary < 0:
        return None
    next_run = _START.search(output, first_summary)
    return output.rfind(_TOTAL_TIME, start, next_run.start() if next_run else len(output))


CTEST = Tool(
    name="ctest",
    kind="tests",
    reader=CustomReader(read=read, bounds=SectionBounds(_START, _find_end), hints=(_TOTAL_TIME,)),
    shim=Path(__file__).with_name("ctest.sh"),
    start_failures=(r"Failed to change working directory to ", r"CMake Error: No such test preset"),
    settings=(*CMAKE_SETTINGS, "CTestCustom.*"),
    test_commands=("ctest",),
    compiles=True,
)
