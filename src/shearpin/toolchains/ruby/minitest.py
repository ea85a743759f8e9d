"""This module describes Minitest, and reads its printed output, which names only the tests that fail.

The output is needed for a run that the probe, the plug-in `probe/preload.rb`, did not record.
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
from shearpin.toolchains.ruby.stack_traces import locate_ruby_failure
from shearpin.toolchains.tool import RunnerReader, Tool

# This matches `3 runs, 5 assertions, 1 failures, 0 errors, 0 skips`.
_SUMMARY = compile_lazily(
    r"^\d++ (?:runs|tests), \d++ assertions, \d++ failures, \d++ errors, \d++ skips", re.M
)
# `  1) Failure:`, and on the next line `CartTest#test_adds [test/cart_test.rb:5]:`.
_FAILURE = compile_lazily(r"^(?: *+\d++\) )?(?:Failure|Error):\n([^#\n]++)#([^\[\n]+?)(?: (?=\[)|:$)", re.M)
_BOUNDS = SectionBounds(compile_lazily(r"^Run options: .*--seed", re.M), end_at_pattern(_SUMMARY))


def read(section: str, resolver: PathResolver) -> ToolResult:
    body, _, summary = section.rpartition("\n")
    outcomes = [
        CaseOutcome(
            f"{title[1]}::{title[2]}", "failed", message=text, failed_at=locate_ruby_failure(text, resolver)
        )
        for title, text in split_at_headings(body, _FAILURE)
    ]
    # `totals` maps each word of the summary to the number before it. The tests are called "runs" or "tests" there.
    totals = parse_totals(summary)
    return apply_totals(
        build_test_result("minitest", outcomes, resolver, only_failures=True),
        failed=totals.get("failures", 0) + totals.get("errors", 0),
        ran=totals.get("runs", totals.get("tests", 0)) - totals.get("skips", 0),
    )


MINITEST = Tool(
    name="minitest",
    kind="tests",
    reader=RunnerReader(
        hints=(" assertions, ",),
        bounds=_BOUNDS,
        read_section=read,
        locate_failure=locate_ruby_failure,
        shuffles_tests=True,
        captures_test_output=False,
    ),
    # Minitest loads every `minitest/*_plugin.rb` that it finds on the load path.
    settings=("minitest/*_plugin.rb",),
    test_commands=("(rake|rails) test", r"ruby .*(_test|test_\w+)\.rb"),
    start_call_pattern="minitest/autorun",
)
