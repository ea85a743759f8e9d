"""This module reads pyright's printed errors, or its JSON if the user asked for that.

An error that names no rule, such as `reportMissingImports`, is taken to be a syntax error.

A probe is a plug-in of Shearpin's that records a tool's results during a check.
"""

import re
from collections.abc import Iterator

from pydantic import ValidationError

from shearpin.core.record import Record
from shearpin.core.regex import compile_lazily
from shearpin.core.text import strip_controls
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.recordings import Recording
from shearpin.toolchains.output.results import Diagnostic, build_diagnostic_result, build_printed_results
from shearpin.toolchains.tool import DiagnosticReader, NodeHook, Suggestion, Tool

# A diagnostic begins like `  /app/cart.py:3:12 - error: Expected expression`.
_FIRST_LINE_PREFIX = r"^  (\S[^:\n]*+):(\d{1,9}):(\d{1,9}) - (error|warning): "
# Its message may go on in further lines, which pyright indents with spaces or no-break spaces.
_FURTHER_LINES = r"(?>(?:\n(?:    |  \xa0|\xa0).*+)*)"
_DIAGNOSTIC = compile_lazily(rf"{_FIRST_LINE_PREFIX}(.*+{_FURTHER_LINES})", re.M)
# A message ends with its rule, as in ` (reportMissingImports)`.
_RULE = compile_lazily(r" \((report\w++)\)$")
# The summary looks like `2 errors, 0 warnings, 0 informations`.
_SUMMARY = compile_lazily(r"^(\d{1,9}) errors?, \d++ warnings?, \d++ (?:information|note)s? *+$", re.M)
# The JSON report is one indented object, whose first key is `version`.
_JSON_REPORT = compile_lazily(r'^\{\n {4}"version": .*+(?>(?:\n .*+)*)\n\}', re.M)


class _PyrightDiagnostic(Record):
    file: str
    severity: str
    message: str
    rule: str | None = None
    range: dict[str, dict[str, int]] | None = None


class _PyrightReport(Record):
    generalDiagnostics: list[_PyrightDiagnostic]


def read_output(text: str, resolver: PathResolver) -> list[ToolResult]:
    counts = [int(count) for count in _SUMMARY.findall(text)]
    if not counts and '"generalDiagnostics"' not in text:
        return []
    return build_printed_results(
        "pyright", _parse_diagnostics(text, {"error"}), resolver, total=max(counts, default=0)
    )


def read_recording(recording: Recording) -> ToolResult:
    failing_severities = {"error"}
    if "--warnings" in recording.arguments.split():
        failing_severities.add("warning")
    return build_diagnostic_result(
        "pyright",
        _parse_diagnostics(strip_controls(recording.output), failing_severities),
        recording.resolver,
    )


def _parse_diagnostics(text: str, failing_severities: set[str]) -> list[Diagnostic]:
    return [*_parse_text(text, failing_severities), *_parse_json(text, failing_severities)]


def _parse_text(text: str, failing_severities: set[str]) -> Iterator[Diagnostic]:
    for path, line, column, severity, message in _DIAGNOSTIC.findall(text):
        if severity not in failing_severities:
            continue
        rule = None
        if match := _RULE.search(message):
            message, rule = message[: match.start()], match[1]
        is_syntax_error = severity == "error" and not rule
        yield Diagnostic(path, int(line), rule, message.replace("\xa0", " "), is_syntax_error, int(column))


def _parse_json(text: str, failing_severities: set[str]) -> Iterator[Diagnostic]:
    for document in _JSON_REPORT.findall(text):
        try:
            report = _PyrightReport.model_validate_json(document)
        except ValidationError:
            continue
        for entry in report.generalDiagnostics:
            if entry.severity in failing_severities:
                # The JSON counts lines from 0.
                start = (entry.range or {}).get("start", {})
                line, column = start.get("line", 0) + 1, start.get("character")
                is_syntax_error = entry.severity == "error" and not entry.rule
                yield Diagnostic(entry.file, line, entry.rule, entry.message, is_syntax_error, column)


PYRIGHT = Tool(
    name="pyright",
    kind="types",
    aliases=("basedpyright",),
    reader=DiagnosticReader(
        hints=(" warning", "generalDiagnostics"), read_output=read_output, read_recording=read_recording
    ),
    # When Node runs a script that matches, the probe loads `stdout.cjs`, which records what the tool prints.
    node_hook=NodeHook(script=r"/(based)?pyright/(dist/)?index\.js$", hook="stdout.cjs"),
    settings=("pyrightconfig.json", "pyproject.toml:tool/pyright", "pyproject.toml:tool/basedpyright"),
    runs_as_module=True,
    # pyright skips `cart.py` if there is a stub `cart.pyi`.
    stubs={".pyi": ".py"},
    check_commands=("pyright",),
    project_markers=("pyrightconfig.json",),
    suggestion=Suggestion(silencers=("type-ignore",)),
)
