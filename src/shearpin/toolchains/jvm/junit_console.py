"""This module reads the tests that `java` runs through the console of JUnit 4 or JUnit 5, with no build tool.

A probe is a plug-in of Shearpin's that records a tool's results during a check.
"""

import re
from pathlib import Path

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.jvm import cases
from shearpin.toolchains.output.class_files import ClassFiles
from shearpin.toolchains.output.output_sections import SectionBounds, end_at_pattern, split_at_headings
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.results import apply_totals, build_test_result
from shearpin.toolchains.reports.report_folders import list_report_folders
from shearpin.toolchains.tool import CustomReader, SplitOutput, Tool

# `OK (3 tests)`, or `Tests run: 3,  Failures: 1`. The groups of the form that did not match are empty.
_JUNIT4_SUMMARY = compile_lazily(
    r"^(?:OK \((\d{1,9}) tests?\)|Tests run: (\d{1,9}),  Failures: (\d{1,9}))$", re.M
)
# `1) adds(shop.CartTest)`, or `1) shop.CartTest` for a failure of the whole class.
_JUNIT4_FAILURE = compile_lazily(r"^\d++\) (?:([^(\n]++)\()?([\w.$]++)\)?\n", re.M)
_JUNIT4_BOUNDS = SectionBounds(compile_lazily(r"^JUnit version 4", re.M), end_at_pattern(_JUNIT4_SUMMARY))


def read(output: SplitOutput) -> list[ToolResult]:
    """Read what the probe recorded of JUnit 4, and JUnit 5's reports. If there is neither, read what JUnit 4 printed."""
    files, results = ClassFiles(output.resolver), []
    for recording in output.select_recordings("java"):
        outcomes = cases.read_recording(recording, files)
        results.append(build_test_result("java", outcomes, output.resolver, complete=bool(recording.end)))
    for folder in list_report_folders(output.evidence.side_file_folder, "java", output.resolver):
        if reports := folder.list_reports("TEST-*.xml"):
            runner_folder = folder.resolver.resolve(".") or ""
            outcomes = cases.read_reports(reports, files, module=runner_folder)
            results.append(build_test_result("java", outcomes, output.resolver))
    return results or [_read_junit4(section, files, output.resolver) for section in output.sections["java"]]


def _read_junit4(section: str, files: ClassFiles, resolver: PathResolver) -> ToolResult:
    body, _, summary = section.rpartition("\n")
    failures = (
        cases.JvmCase(class_name=title[2], name=title[1] or "", status="failed", trace=trace)
        for title, trace in split_at_headings(body, _JUNIT4_FAILURE)
    )
    ran_if_ok, ran_if_failed, failed = (int(number or 0) for number in _JUNIT4_SUMMARY.findall(summary)[0])
    result = build_test_result(
        "java", cases.build_outcomes(failures, files, module=""), resolver, only_failures=True
    )
    return apply_totals(result, failed=failed, ran=ran_if_ok + ran_if_failed)


JUNIT_CONSOLE = Tool(
    name="java",
    kind="tests",
    reader=CustomReader(read=read, bounds=_JUNIT4_BOUNDS, hints=("JUnit version 4",)),
    shim=Path(__file__).with_name("java.sh"),
    is_shim_on_demand=True,
    start_failures=(r"Error: (?:Could not find or load main class org\.junit\.|Unable to access jarfile)",),
    settings=("junit-platform.properties",),
    test_commands=(r"java .*(org\.junit\.runner\.JUnitCore|ConsoleLauncher|junit-platform-console\S*)",),
    compiles=True,
)
