"""This module reads jest's printed output, which names only the tests that fail."""

import re

from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.output_sections import Bounds, closed_by, sections, totals
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.results import Outcome, tested, with_totals
from shearpin.toolchains.output.stack_traces import script_message, script_place
from shearpin.toolchains.tool import NodeHook, RunnerReader, Suggestion, Tool

_FILE = re.compile(r"^ ?(?:PASS|FAIL) ++(?:\S++ ++)??(\S+\.[cm]?[jt]sx?)(?: \(.*+)?$", re.M)
_FAILURE = re.compile(r"^  ● (.++)$", re.M)
_SUMMARY = re.compile(r"^Test Suites: (.*+)\nTests: (.*+)", re.M)

_BOUNDS = Bounds(re.compile(rf"{_FILE.pattern}|^  console\.\w++$|^Test Suites: ", re.M), closed_by(_SUMMARY))


def read(passage: str, tree: Tree) -> ToolResult:
    outcomes = []
    for file, text in sections(passage.partition("\nSummary of all failing tests\n")[0], _FILE):
        path = tree.name(file[1])
        # A test with two errors is printed twice.
        for title, detail in {title[1]: detail for title, detail in sections(text, _FAILURE)}.items():
            if title != "Console":
                detail = re.split(r"\n(?=\S)", detail, maxsplit=1)[0]
                broken = title == "Test suite failed to run"
                test_id = path if broken else f"{path}::{title.replace(' › ', ' > ')}"  # noqa: RUF001
                message, place = script_message(detail), script_place(detail, tree)
                outcomes.append(Outcome(test_id, "failed", (path, None), message, place, broken))
    suites, tests = (_SUMMARY.findall(passage) or [("", "")])[-1]
    reading = tested("jest", outcomes, tree, complete=" of " not in suites, only_failures=True)
    counts = totals(tests)
    return with_totals(
        reading, failed=counts.get("failed", 0), ran=counts.get("failed", 0) + counts.get("passed", 0)
    )


JEST = Tool(
    name="jest",
    kind="tests",
    reader=RunnerReader(
        hints=("Test Suites: ",), bounds=_BOUNDS, read_section=read, locate_failure=script_place
    ),
    node_hook=NodeHook(
        script=r"/(jest|jest-cli)/bin/jest\.js$|/react-scripts/scripts/test\.js$", hook="jest.cjs"
    ),
    settings=("jest.config.*", "babel.config.*", ".babelrc*", "package.json:jest"),
    setup_files=(r"jest[.-]setup\.\w+", r"setupTests\.\w+"),
    test_commands=("jest", "react-scripts test"),
    loads_files_separately=True,
    suggestion=Suggestion(coverage_arguments="--coverage --coverageReporters=lcovonly"),
)
