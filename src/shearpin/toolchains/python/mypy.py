"""This module reads mypy's printed errors, or its JSON if the user asked for that."""

import re
from collections.abc import Iterator

from pydantic import ValidationError

from shearpin.core.record import Record
from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.results import PATH_SAMPLE_SIZE, Diagnostic, build_printed_results
from shearpin.toolchains.tool import DiagnosticReader, Suggestion, Tool

# `cart.py:3:12: error: MESSAGE  [code]`. The line and the column may be missing, and an end position may follow them.
_ERROR = compile_lazily(
    r"^([^\s:][^:\n]*\.pyi?)(?::(\d{1,9}))?(?::(\d{1,9}))?(?::\d++:\d++)?: error: (.*+)", re.M
)
# The further lines of a message that --pretty has wrapped. They end at the indented line of source and its `^`.
_WRAPPED_MESSAGE = compile_lazily(r"((?>(?:\n\S.*+){1,10}))\n    .*+\n ++\^")
_ERROR_CODE = compile_lazily(r" \[([a-z-]++)\]$")
_JSON_LINE = compile_lazily(r'^\{"file": .*+', re.M)
_SUMMARY = compile_lazily(
    r"^(?:Success: no issues found in \d"
    r"|Found (\d{1,9}) errors? in \d++ files? \((checked|errors prevented))",
    re.M,
)


class _MypyJsonLine(Record):
    file: str
    line: int
    column: int
    message: str
    code: str | None
    severity: str


def read(text: str, resolver: PathResolver) -> list[ToolResult]:
    summaries = _SUMMARY.findall(text)
    # After a syntax error or the like, mypy stops and says "errors prevented further checking".
    is_blocked = any(ending != "checked" for count, ending in summaries if count)
    diagnostics = [*_parse_text(text, is_blocked), *_parse_json(text)]
    if not diagnostics and not summaries:
        return []
    if not is_blocked:
        total = max((int(count or 0) for count, _ in summaries), default=0)
        return build_printed_results("mypy", diagnostics, resolver, total=total)
    if not any(
        diagnostic.path and resolver.find(diagnostic.path) for diagnostic in diagnostics[:PATH_SAMPLE_SIZE]
    ):
        # The error that stopped mypy is in no file of the project, so it is reported without a place.
        message = diagnostics[0].message if diagnostics else "errors prevented further checking"
        diagnostics = [Diagnostic(path=None, line=None, code=None, message=message, broken=True)]
    return build_printed_results("mypy", diagnostics, resolver)


def _parse_text(text: str, is_blocked: bool) -> Iterator[Diagnostic]:
    """Parse the printed errors. If mypy `is_blocked` from checking further, each counts as a broken build."""
    if ": error: " not in text:
        return
    for error in _ERROR.finditer(text):
        message, code = error[4], None
        if not _ERROR_CODE.search(message) and (wrapped := _WRAPPED_MESSAGE.match(text, error.end())):
            message += wrapped[1].replace("\n", " ")
        if match := _ERROR_CODE.search(message):
            message, code = message[: match.start()], match[1]
        line, column = (int(number) if number else None for number in (error[2], error[3]))
        yield Diagnostic(error[1], line, code, message, is_blocked or code == "syntax", column)


def _parse_json(text: str) -> Iterator[Diagnostic]:
    for match in _JSON_LINE.finditer(text):
        try:
            entry = _MypyJsonLine.model_validate_json(match[0])
        except ValidationError:
            continue
        if entry.severity == "error":
            # mypy gives a line of -1 for an error about a whole file.
            line = max(entry.line, 0) or None
            broken = entry.code in ("syntax", None)
            yield Diagnostic(entry.file, line, entry.code, entry.message, broken, entry.column)


MYPY = Tool(
    name="mypy",
    kind="types",
    aliases=("dmypy",),
    reader=DiagnosticReader(hints=(": error: ", "Success: ", "Found ", '{"file": '), read_output=read),
    settings=("mypy.ini", ".mypy.ini", "pyproject.toml:tool/mypy", "setup.cfg:mypy*"),
    runs_as_module=True,
    # mypy skips `cart.py` if there is a stub `cart.pyi`.
    stubs={".pyi": ".py"},
    check_commands=("mypy",),
    project_markers=("mypy.ini",),
    # `shearpin init` replaces `{code}` with the folders and modules that hold the project's code.
    suggestion=Suggestion(arguments="--strict {code}", silencers=("type-ignore",)),
)
