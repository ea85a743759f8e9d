"""This module reads vitest's printed output, which names only the tests that fail.

The output is needed for a run that the probe, the plug-in `probe/vitest.cjs`, did not record.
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

# ` FAIL  cart.test.ts > adds an item`, or ` FAIL  cart.test.ts [ cart.test.ts ]` for a file that did not load. A
# `|project|` may come before the path.
_FAILURE = compile_lazily(r"^ FAIL  (?:\|[^|\n]*+\| ++)?(\S++)(?: > (.++)| \[ .*+)$", re.M)
# This captures the counts in the closing lines, such as ` Test Files  1 failed (1)` and `Tests  2 passed (2)`.
_SUMMARY = compile_lazily(r"^ Test Files  (.*+)\n ++Tests  (.*+)(?:\n ++Errors  (.*+))?", re.M)

_BOUNDS = SectionBounds(compile_lazily(r"^ RUN  v\d.*+", re.M), end_at_pattern(_SUMMARY))


def read(section: str, resolver: PathResolver) -> ToolResult:
    # The first line, such as ` RUN  v3.0.0 /app/web`, ends with the folder that the paths are relative to.
    if folder := resolver.resolve(section.partition("\n")[0].split(" ", 4)[-1].strip()):
        resolver = resolver.with_cwd(folder)
    outcomes = []
    detail = ""
    # Go backwards and reuse the latest error, because vitest lists the tests that share an error
    # and prints it once below.
    for title, text in reversed(split_at_headings(section.partition("⎯ Failed ")[2], _FAILURE)):
        detail = text.partition("\n⎯")[0].strip() or detail
        file, test_name = title.groups()
        path = resolver.find_or_guess(file)
        test_id = f"{path}::{test_name}" if test_name else path
        message, location = extract_javascript_message(detail), locate_javascript_failure(detail, resolver)
        outcomes.append(
            CaseOutcome(
                test_id,
                "failed",
                defined_at=(path, None),
                message=message,
                failed_at=location,
                broken=not test_name,
            )
        )
    _, tests, errors = (_SUMMARY.findall(section) or [("", "", "")])[-1]
    counts = parse_totals(tests)
    # In `1 failed | 2 passed (5)`, the counts add up to the total only if every test was reached.
    complete = tests.endswith(f"({sum(counts.values())})")
    result = build_test_result("vitest", reversed(outcomes), resolver, complete=complete, only_failures=True)
    failed = counts.get("failed", 0)
    return apply_totals(
        result, failed=failed + sum(parse_totals(errors).values()), ran=failed + counts.get("passed", 0)
    )


VITEST = Tool(
    name="vitest",
    kind="tests",
    reader=RunnerReader(
        hints=(" Test Files ",), bounds=_BOUNDS, read_section=read, locate_failure=locate_javascript_failure
    ),
    # When Node runs a script that matches, the probe loads `vitest.cjs`, which records the results.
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
