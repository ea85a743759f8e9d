"""This module reads jest's printed output, which names only the tests that fail.

The output is needed for a run that the probe, the plug-in `probe/jest.cjs`, did not record.
"""

import re

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.output_sections import (
    SectionBounds,
    end_at_pattern,
    parse_totals,
    split_at_headings,
)
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.results import CaseOutcome, apply_totals, build_test_result
from shearpin.toolchains.output.stack_traces import extract_javascript_message, locate_javascript_failure
from shearpin.toolchains.tool import NodeHook, RunnerReader, Suggestion, Tool

# A line such as `FAIL src/cart.test.js (5.1 s)`, which may have a project's name before the path.
_FILE = compile_lazily(r"^ ?(?:PASS|FAIL) ++(?:\S++ ++)??(\S+\.[cm]?[jt]sx?)(?: \(.*+)?$", re.M)
# The title of a failure, such as `  ● adds an item`.
_FAILURE = compile_lazily(r"^  ● (.++)$", re.M)
_SUMMARY = compile_lazily(r"^Test Suites: (.*+)\nTests: (.*+)", re.M)

_BOUNDS = SectionBounds(
    compile_lazily(rf"{_FILE.pattern}|^  console\.\w++$|^Test Suites: ", re.M), end_at_pattern(_SUMMARY)
)


def read(section: str, resolver: PathResolver) -> ToolResult:
    outcomes = []
    for file, text in split_at_headings(section.partition("\nSummary of all failing tests\n")[0], _FILE):
        path = resolver.find_or_guess(file[1])
        # Key by title, because a test with two errors is printed twice.
        details = {title[1]: detail for title, detail in split_at_headings(text, _FAILURE)}
        for title, detail in details.items():
            # "Console" is the heading of what the tests logged, and is no failure.
            if title != "Console":
                # jest indents a failure's details, so they end at the first line that is not indented.
                detail = re.split(r"\n(?=\S)", detail, maxsplit=1)[0]
                broken = title == "Test suite failed to run"
                test_id = path if broken else f"{path}::{title.replace(' › ', ' > ')}"  # noqa: RUF001
                message, location = (
                    extract_javascript_message(detail),
                    locate_javascript_failure(detail, resolver),
                )
                outcomes.append(
                    CaseOutcome(
                        test_id,
                        "failed",
                        defined_at=(path, None),
                        message=message,
                        failed_at=location,
                        broken=broken,
                    )
                )
    suites, tests = (_SUMMARY.findall(section) or [("", "")])[-1]
    # When jest stops early, its summary says something like "1 of 3 total".
    result = build_test_result("jest", outcomes, resolver, complete=" of " not in suites, only_failures=True)
    counts = parse_totals(tests)
    return apply_totals(
        result, failed=counts.get("failed", 0), ran=counts.get("failed", 0) + counts.get("passed", 0)
    )


JEST = Tool(
    name="jest",
    kind="tests",
    reader=RunnerReader(
        hints=("Test Suites: ",), bounds=_BOUNDS, read_section=read, locate_failure=locate_javascript_failure
    ),
    # When Node runs a script that matches, the probe loads `jest.cjs`, which records the results.
    node_hook=NodeHook(
        script=r"/(jest|jest-cli)/bin/jest\.js$|/react-scripts/scripts/test\.js$", hook="jest.cjs"
    ),
    settings=("jest.config.*", "babel.config.*", ".babelrc*", "package.json:jest"),
    setup_files=(r"jest[.-]setup\.\w+", r"setupTests\.\w+"),
    test_commands=("jest", "react-scripts test"),
    loads_files_separately=True,
    suggestion=Suggestion(coverage_arguments="--coverage --coverageReporters=lcovonly"),
)
