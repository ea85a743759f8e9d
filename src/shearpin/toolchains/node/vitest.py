"""This module reads vitest's printed output, which names only the tests that fail."""

import re

from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.output_sections import Bounds, closed_by, sections, totals
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.results import Outcome, tested, with_totals
from shearpin.toolchains.output.stack_traces import script_message, script_place
from shearpin.toolchains.tool import NodeHook, RunnerReader, Suggestion, Tool

_FAILURE = re.compile(r"^ FAIL  (?:\|[^|\n]*+\| ++)?(\S++)(?: > (.++)| \[ .*+)$", re.M)
_SUMMARY = re.compile(r"^ Test Files  (.*+)\n ++Tests  (.*+)(?:\n ++Errors  (.*+))?", re.M)

_BOUNDS = Bounds(re.compile(r"^ RUN  v\d.*+", re.M), closed_by(_SUMMARY))


def read(passage: str, tree: Tree) -> ToolResult:
    if folder := tree.exact(passage.partition("\n")[0].split(" ", 4)[-1].strip()):
        tree = tree.at(folder)
    outcomes = []
    detail = ""
    # vitest lists the tests that share an error together, and prints the error once below them.
    for title, text in reversed(sections(passage.partition("⎯ Failed ")[2], _FAILURE)):
        detail = text.partition("\n⎯")[0].strip() or detail
        path = tree.name(title[1])
        test_id = f"{path}::{title[2]}" if title[2] else path
        message, place = script_message(detail), script_place(detail, tree)
        outcomes.append(Outcome(test_id, "failed", (path, None), message, place, broken=not title[2]))
    _, tests, errors = (_SUMMARY.findall(passage) or [("", "", "")])[-1]
    counts = totals(tests)
    complete = tests.endswith(f"({sum(counts.values())})")
    reading = tested("vitest", reversed(outcomes), tree, complete=complete, only_failures=True)
    failed = counts.get("failed", 0)
    return with_totals(
        reading, failed=failed + sum(totals(errors).values()), ran=failed + counts.get("passed", 0)
    )


VITEST = Tool(
    name="vitest",
    kind="tests",
    reader=RunnerReader(
        hints=(" Test Files ",), bounds=_BOUNDS, read_section=read, locate_failure=script_place
    ),
    node_hook=NodeHook(script=r"/vitest/vitest\.mjs$", hook="vitest.cjs"),
    settings=("vitest.config.*", "vitest.workspace.*", "vite.config.*"),
    setup_files=(r"vitest[.-]setup\.\w+",),
    test_commands=("vitest",),
    loads_files_separately=True,
    suggestion=Suggestion(
        arguments="run",
        coverage_arguments="--coverage --coverage.reportOnFailure --coverage.reporter=lcovonly",
        coverage_package="@vitest/coverage-v8",
    ),
)
