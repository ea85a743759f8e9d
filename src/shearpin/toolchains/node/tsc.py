"""This module reads tsc's printed errors, plain or pretty. tsc has no other format.

A probe is a plug-in of Shearpin's that records a tool's results during a check.
"""

import re

from shearpin.core.regex import compile_lazily
from shearpin.core.text import strip_controls
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.recordings import Recording
from shearpin.toolchains.output.results import Diagnostic, build_diagnostic_result, build_printed_results
from shearpin.toolchains.tool import DiagnosticReader, NodeHook, Tool

# `cart.ts(3,12): error TS2304: ...` or, with --pretty, `cart.ts:3:12 - error TS2304: ...`. The location may be
# missing, and the message may go on in indented lines.
_ERROR = compile_lazily(
    r"^(?:(\S[^:\n]*)(?:\((\d{1,9}),(\d{1,9})\):|:(\d{1,9}):(\d{1,9}) -) )?"
    r"error TS(\d{1,6}): (.*+(?:\n  ++\S.*+){0,5})",
    re.M,
)
# These are the parser's errors, after which tsc checks no types. Other codes from 1000 up come from the checker.
_SYNTAX_CODES = {*range(1000, 1200), 1381, 1382, *range(1433, 1444), 1472, 2657, 17002, 17008, 17014, 17015}
# These two lie in that range but are not about syntax: file names that differ only in case, and no default export.
_SYNTAX_CODES -= {1149, 1192}


def read(text: str, resolver: PathResolver) -> list[ToolResult]:
    diagnostics = _parse_diagnostics(text)
    if not diagnostics:
        return []
    return build_printed_results("tsc", diagnostics, resolver)


def read_recording(recording: Recording) -> ToolResult:
    return build_diagnostic_result(
        "tsc", dict.fromkeys(_parse_diagnostics(strip_controls(recording.output))), recording.resolver
    )


def _parse_diagnostics(text: str) -> list[Diagnostic]:
    diagnostics = []
    for error in _ERROR.finditer(text):
        path, plain_line, plain_column, pretty_line, pretty_column, number, message = error.groups()
        # An error with no path, or in a JSON file, is about the settings. It stops tsc too, so
        # count it as a broken build.
        broken = int(number) in _SYNTAX_CODES or not path or path.endswith(".json")
        line = column = None
        if path:
            line, column = int(plain_line or pretty_line), int(plain_column or pretty_column)
        diagnostics.append(Diagnostic(path, line, f"TS{number}", message, broken, column))
    return diagnostics


TSC = Tool(
    name="tsc",
    kind="types",
    aliases=("vue-tsc", "tsgo"),
    reader=DiagnosticReader(hints=("error TS",), read_output=read, read_recording=read_recording),
    # When Node runs a script that matches, the probe loads `stdout.cjs`, which records what the tool prints.
    node_hook=NodeHook(script=r"/typescript/(bin/tsc|lib/tsc\.js)$", hook="stdout.cjs"),
    settings=("tsconfig*.json", "jsconfig*.json"),
    check_commands=("tsc",),
)
