"""This module reads eslint's results from what the probe recorded, or else from output in eslint's default format.

A probe is a plug-in of Shearpin's that records a tool's results during a check.
"""

import re

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.output_sections import split_at_headings
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.recordings import Recording
from shearpin.toolchains.output.results import Diagnostic, build_diagnostic_result, build_printed_results
from shearpin.toolchains.tool import DiagnosticReader, NodeHook, Tool

# The path of a file, on the line above its first problem.
_FILE = compile_lazily(r"^(/.*+)(?=\n ++\d++:\d++ ++(?:error|warning) )", re.M)
# A line such as `  3:12  error  'x' is not defined  no-undef`.
_PROBLEM = compile_lazily(r"^ ++(\d{1,9}):(\d{1,9}) ++(error|warning) ++(.*+)", re.M)
# A line such as `✖ 3 problems (2 errors, 1 warning)`.
_SUMMARY = compile_lazily(r"^✖ (\d{1,9}) problems? \((\d{1,9}) errors?, \d++ warnings?\)", re.M)


def read(text: str, resolver: PathResolver) -> list[ToolResult]:
    summaries = _SUMMARY.findall(text)
    if not summaries:
        return []
    # Warnings count only if there are more than `--max-warnings` allows.
    warnings_fail = "ESLint found too many warnings" in text
    diagnostics = []
    for file, lines in split_at_headings(text, _FILE):
        for line, column, severity, description in _PROBLEM.findall(lines.partition("\n\n")[0]):
            if severity == "error" or warnings_fail:
                # The rule's name comes last, after two spaces. A parsing error has no rule.
                message, gap, rule = description.rstrip().rpartition("  ")
                if not gap:
                    message, rule = description, None
                broken = description.startswith("Parsing error")
                diagnostics.append(Diagnostic(file[1], int(line), rule, message, broken, int(column)))
    total = max(int(problems if warnings_fail else errors) for problems, errors in summaries)
    return build_printed_results("eslint", diagnostics, resolver, total=total)


def read_recording(recording: Recording) -> ToolResult:
    diagnostics = [
        Diagnostic(
            event.path, event.line, code=event.name, message=event.message, broken=event.kind == "broken"
        )
        for event in recording.events
        if event.kind in ("diagnostic", "broken")
    ]
    return build_diagnostic_result("eslint", diagnostics, recording.resolver)


ESLINT = Tool(
    name="eslint",
    kind="lint",
    reader=DiagnosticReader(hints=(" problem",), read_output=read, read_recording=read_recording),
    # When Node runs a script that matches, the probe loads `eslint.cjs`, which records the results.
    node_hook=NodeHook(script=r"/eslint/bin/eslint\.js$", hook="eslint.cjs"),
    settings=(
        "eslint.config.*",
        ".eslintrc*",
        ".eslintignore",
        "eslint-suppressions.json",
        "package.json:eslint*",
    ),
    check_commands=("eslint",),
)
