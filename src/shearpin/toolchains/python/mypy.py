"""mypy's lines, or its JSON where the user asked for that."""

import re

from pydantic import ValidationError

from shearpin.core.record import Record
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.results import Diagnostic, overheard
from shearpin.toolchains.tool import DiagnosticReader, Suggestion, Tool

_ERROR = re.compile(
    r"^([^\s:][^:\n]*\.pyi?)(?::(\d{1,9}))?(?::(\d{1,9}))?(?::\d++:\d++)?: error: (.*+)", re.M
)
# With --pretty, a message wraps until the indented line of source.
_WRAPPED = re.compile(r"((?>(?:\n\S.*+){1,10}))\n    .*+\n ++\^")
_CODE = re.compile(r" \[([a-z-]++)\]$")
_JSON = re.compile(r'^\{"file": .*+', re.M)
_SUMMARY = re.compile(
    r"^(?:Success: no issues found in \d"
    r"|Found (\d{1,9}) errors? in \d++ files? \((checked|errors prevented))",
    re.M,
)


class _Line(Record):
    file: str
    line: int
    column: int
    message: str
    code: str | None
    severity: str


def read(text: str, tree: Tree) -> list[ToolResult]:
    summaries = _SUMMARY.findall(text)
    blocked = any(ending != "checked" for count, ending in summaries if count)
    found = []
    for error in _ERROR.finditer(text) if ": error: " in text else ():
        wrapped = None if _CODE.search(error[4]) else _WRAPPED.match(text, error.end())
        message = error[4] + (wrapped[1].replace("\n", " ") if wrapped else "")
        code = _CODE.search(message)
        name = code[1] if code else None
        line, column = (int(number) if number else None for number in (error[2], error[3]))
        message = message[: code.start()] if code else message
        found.append(Diagnostic(error[1], line, name, message, blocked or name == "syntax", column))
    for match in _JSON.finditer(text):
        try:
            told = _Line.model_validate_json(match[0])
        except ValidationError:
            continue
        if told.severity == "error":
            broken = told.code in ("syntax", None)
            found.append(
                Diagnostic(told.file, max(told.line, 0) or None, told.code, told.message, broken, told.column)
            )
    if blocked and not any(each.path and tree.find(each.path) for each in found[:100]):
        message = found[0].message if found else "errors prevented further checking"
        found = [Diagnostic(None, None, None, message, broken=True)]
    total = max((int(count or 0) for count, _ in summaries), default=0)
    return overheard("mypy", found, tree, total=0 if blocked else total) if found or summaries else []


MYPY = Tool(
    name="mypy",
    kind="types",
    aliases=("dmypy",),
    reader=DiagnosticReader(hints=(": error: ", "Success: ", "Found ", '{"file": '), read_output=read),
    settings=("mypy.ini", ".mypy.ini", "pyproject.toml:tool/mypy", "setup.cfg:mypy*"),
    runs_as_module=True,
    stubs={".pyi": ".py"},
    check_commands=("mypy",),
    project_markers=("mypy.ini",),
    suggestion=Suggestion(arguments="--strict {code}", silencers=("type-ignore",)),
)
