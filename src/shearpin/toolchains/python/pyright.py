"""pyright's lines, or its JSON where the user asked for that. An error that has no rule is a syntax error."""

import re

from pydantic import ValidationError

from shearpin.core.record import Record
from shearpin.core.text import plain
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.recordings import Recording
from shearpin.toolchains.output.results import Diagnostic, diagnosed, overheard
from shearpin.toolchains.tool import DiagnosticReader, NodeHook, Suggestion, Tool

_LINE = re.compile(
    r"^  (\S[^:\n]*+):(\d{1,9}):(\d{1,9}) - (error|warning): (.*+(?>(?:\n(?:    |  \xa0|\xa0).*+)*))", re.M
)
_RULE = re.compile(r" \((report\w++)\)$")
_SUMMARY = re.compile(r"^(\d{1,9}) errors?, \d++ warnings?, \d++ (?:information|note)s? *+$", re.M)
_JSON = re.compile(r'^\{\n {4}"version": .*+(?>(?:\n .*+)*)\n\}', re.M)


class _Diagnostic(Record):
    file: str
    severity: str
    message: str
    rule: str | None = None
    range: dict[str, dict[str, int]] | None = None


class _Report(Record):
    generalDiagnostics: list[_Diagnostic]


def read(text: str, tree: Tree) -> list[ToolResult]:
    counts = [int(count) for count in _SUMMARY.findall(text)]
    if not counts and '"generalDiagnostics"' not in text:
        return []
    return overheard("pyright", _diagnostics(text, {"error"}), tree, total=max(counts, default=0))


def read_recording(recording: Recording) -> ToolResult:
    failing = {"error", "warning"} if "--warnings" in recording.arguments.split() else {"error"}
    return diagnosed("pyright", _diagnostics(plain(recording.output), failing), recording.tree)


def _diagnostics(text: str, failing: set[str]) -> list[Diagnostic]:
    found = []
    for path, line, column, severity, message in _LINE.findall(text):
        if severity in failing:
            rule = _RULE.search(message)
            message = (message[: rule.start()] if rule else message).replace("\xa0", " ")
            broken = severity == "error" and not rule
            found.append(Diagnostic(path, int(line), rule[1] if rule else None, message, broken, int(column)))
    for document in _JSON.findall(text):
        try:
            report = _Report.model_validate_json(document)
        except ValidationError:
            continue
        for each in report.generalDiagnostics:
            if each.severity in failing:
                start, broken = (
                    (each.range or {}).get("start", {}),
                    each.severity == "error" and not each.rule,
                )
                line, column = start.get("line", 0) + 1, start.get("character")
                found.append(Diagnostic(each.file, line, each.rule, each.message, broken, column))
    return found


PYRIGHT = Tool(
    name="pyright",
    kind="types",
    aliases=("basedpyright",),
    reader=DiagnosticReader(
        hints=(" warning", "generalDiagnostics"), read_output=read, read_recording=read_recording
    ),
    node_hook=NodeHook(script=r"/(based)?pyright/(dist/)?index\.js$", hook="stdout.cjs"),
    settings=("pyrightconfig.json", "pyproject.toml:tool/pyright", "pyproject.toml:tool/basedpyright"),
    runs_as_module=True,
    stubs={".pyi": ".py"},
    check_commands=("pyright",),
    project_markers=("pyrightconfig.json",),
    suggestion=Suggestion(silencers=("type-ignore",)),
)
