"""This module describes RSpec, and reads its printed output, which names only the tests that fail.

The output is needed for a run that the probe, the plug-in `probe/preload.rb`, did not record.
"""

import re

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.output_sections import SectionBounds, end_at_pattern, parse_totals
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.results import CaseOutcome, apply_totals, build_test_result
from shearpin.toolchains.ruby.stack_traces import locate_ruby_failure
from shearpin.toolchains.tool import RunnerReader, Tool

# This matches `Finished in 0.1 seconds (files took 0.2 seconds to load)`, if `3 examples, ...` follows.
_START = compile_lazily(r"^Finished in [^\n(]++\(files took .*+\n(?=\d++ examples?, )", re.M)
# The totals, and the list of failures below them.
_END = compile_lazily(r"^\d++ examples?, .*+(?:\n\nFailed examples:\n(?>(?:\nrspec .*+)+))?", re.M)
# `rspec ./spec/cart_spec.rb:5 # Cart adds`, or `rspec './spec/cart_spec.rb[1:2]' # Cart adds`.
_FAILURE = compile_lazily(r"^rspec '?([^:\[\n]++)(?::(\d{1,9})|\[[\d:]++\]'?) # (.*+)", re.M)


def read(section: str, resolver: PathResolver) -> ToolResult:
    # A section starts with the line `Finished in …`. The next line is like `3 examples, 1 failure, 1 pending`.
    summary = section.split("\n")[1]
    outcomes = []
    for file, line, title in _FAILURE.findall(section):
        path = resolver.find_or_guess(file)
        outcomes.append(CaseOutcome(f"{path}::{title}", "failed", (path, int(line) if line else None)))
    if "outside of examples" in summary:
        outcomes.append(CaseOutcome(id="", status="failed", message=summary, broken=True))
    # RSpec writes a word in the singular for a count of 1. Give each word one spelling, to look its count up by.
    totals = parse_totals(summary.replace("example,", "examples,").replace("failures", "failure"))
    return apply_totals(
        build_test_result("rspec", outcomes, resolver, only_failures=True),
        failed=totals.get("failure", 0),
        ran=totals.get("examples", 0) - totals.get("pending", 0),
    )


RSPEC = Tool(
    name="rspec",
    kind="tests",
    reader=RunnerReader(
        hints=("(files took ",),
        bounds=SectionBounds(_START, end_at_pattern(_END)),
        read_section=read,
        locate_failure=locate_ruby_failure,
        shuffles_tests=True,
        captures_test_output=False,
    ),
    start_failures=(r"invalid option: .*+\n\nPlease use --help for a listing",),
    settings=(".rspec", ".rspec-local"),
    test_commands=("rspec", "rake spec"),
)
