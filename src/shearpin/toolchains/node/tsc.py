"""tsc's errors, plain or pretty. It has no other format."""

import re

from shearpin.core.text import plain
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.recordings import Recording
from shearpin.toolchains.output.results import Diagnostic, diagnosed, overheard
from shearpin.toolchains.tool import DiagnosticReader, NodeHook, Tool

_ERROR = re.compile(
    r"^(?:(\S[^:\n]*)(?:\((\d{1,9}),(\d{1,9})\):|:(\d{1,9}):(\d{1,9}) -) )?"
    r"error TS(\d{1,6}): (.*+(?:\n  ++\S.*+){0,5})",
    re.M,
)
# The parser's errors, after which tsc checks no types. Other codes from 1000 up come from the checker.
_SYNTAX = {*range(1000, 1200), 1381, 1382, *range(1433, 1444), 1472, 2657, 17002, 17008, 17014, 17015} - {
    1149,
    1192,
}


def read(text: str, tree: Tree) -> list[ToolResult]:
    found = _diagnostics(text)
    return overheard("tsc", found, tree) if found else []


def read_recording(recording: Recording) -> ToolResult:
    return diagnosed("tsc", dict.fromkeys(_diagnostics(plain(recording.output))), recording.tree)


def _diagnostics(text: str) -> list[Diagnostic]:
    found = []
    for error in _ERROR.finditer(text):
        path, line, column = error[1], error[2] or error[4], error[3] or error[5]
        # An error in the settings also stops it.
        broken = int(error[6]) in _SYNTAX or not path or path.endswith(".json")
        place = (int(line), int(column)) if path else (None, None)
        found.append(Diagnostic(path, place[0], f"TS{error[6]}", error[7], broken, place[1]))
    return found


TSC = Tool(
    name="tsc",
    kind="types",
    aliases=("vue-tsc", "tsgo"),
    reader=DiagnosticReader(hints=("error TS",), read_output=read, read_recording=read_recording),
    node_hook=NodeHook(script=r"/typescript/(bin/tsc|lib/tsc\.js)$", hook="stdout.cjs"),
    settings=("tsconfig*.json", "jsconfig*.json"),
    check_commands=("tsc",),
)
