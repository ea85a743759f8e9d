"""This module reads `ruff check` and `ruff format --check`, in whichever format the project has chosen.

Shearpin does not force the JSON format, for two reasons. RUFF_OUTPUT_FORMAT would also reach any ruff that the
project's tests run. And the JSON has no total, which is the only reliable count when a long output is truncated.
"""

import re
from collections.abc import Iterator

from pydantic import ValidationError

from shearpin.core.record import Record
from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.output_sections import split_at_headings
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.results import Diagnostic, build_printed_results
from shearpin.toolchains.tool import DiagnosticReader, Suggestion, Tool

# This captures the path in `src/cart.py` or `notes.ipynb:cell 3`.
_FILE = r"(?P<path>[^\s:][^:\n]*\.(?:py[iw]?|ipynb|toml|md))(?::cell \d++)?"
_POSITION = r"(?P<line>\d{1,9}):(?P<column>\d{1,9})"
# A code such as `F401`, or a name such as `invalid-syntax:`.
_RULE = r"(?P<code>[A-Z]++\d++|SyntaxError|(?!error|warning|note|help|info)[a-z][a-z-]++(?=:)):?"
# `[*]` marks a problem that ruff can fix.
_MESSAGE = r"(?: \[\*\])? (?P<message>.*+)"
# `F401 [*] MESSAGE`, and on the next line ` --> cart.py:3:12`.
_FULL_FORMAT = compile_lazily(rf"^{_RULE}{_MESSAGE}\n *+--> {_FILE}:{_POSITION}$", re.M)
# `cart.py:3:12: F401 [*] MESSAGE`
_CONCISE_FORMAT = compile_lazily(rf"^{_FILE}:{_POSITION}: {_RULE}{_MESSAGE}", re.M)
_GITHUB_FORMAT = compile_lazily(
    rf"^::error title=[Rr]uff [^:\n]*+::{_FILE}:{_POSITION}: {_RULE}{_MESSAGE}", re.M
)
# `cart.py:`, and below it lines such as `  3:12 F401 [*] MESSAGE`.
_GROUPED_FORMAT_HEADING = compile_lazily(rf"^{_FILE}:$", re.M)
_GROUPED_FORMAT_LINE = compile_lazily(rf"^ ++{_POSITION} ++{_RULE}{_MESSAGE}", re.M)
# One diagnostic, either as a line of `json-lines` or as an indented item of `json`.
_JSON_ITEM = compile_lazily(
    r'^(?:\{"(?:cell|code)":.*+|  \{\n {4}"(?:cell|code)": .*+(?>(?:\n {4}.*+)*)\n  \})', re.M
)
# A line of `--statistics`: a count and a code, each followed by a tab.
_STATISTICS_LINE = compile_lazily(r"^ *+\d++\t\S*+ *+\t", re.M)
# This matches `Found 3 errors.` or `Found 3 errors (1 fixed, 2 remaining).`
_CHECK_SUMMARY = compile_lazily(r"^Found (\d{1,9}) errors?(?: \(\d++ fixed, (\d{1,9}) remaining\))?\.$", re.M)
_FORMAT_SUMMARY = compile_lazily(
    r"^(?:(\d{1,9}) files? would be reformatted|\d++ files? already formatted)", re.M
)
# This captures the file in `Would reformat: a.py`, or in the heading of a diff from `--diff`.
_UNFORMATTED = compile_lazily(r"^(?:Would reformat: (.++)|--- (.++)\n\+\+\+ \2)$", re.M)
_PARSE_ERROR = compile_lazily(rf"^error: Failed to parse {_FILE}:{_POSITION}: (?P<message>.*+)", re.M)
# None is included because a parse error may have no code at all.
_SYNTAX_CODES = ("invalid-syntax", "SyntaxError", "E999", None)


class _RuffJsonItem(Record):
    code: str | None
    filename: str
    message: str
    location: dict[str, int]
    noqa_row: int | None
    """This field is never read. It is required because it tells ruff's JSON from that of other tools."""


def read(text: str, resolver: PathResolver) -> list[ToolResult]:
    check_summaries, format_summaries = _CHECK_SUMMARY.findall(text), _FORMAT_SUMMARY.findall(text)
    diagnostics = [*_parse_text(text, bool(check_summaries), bool(format_summaries)), *_parse_json(text)]
    if format_summaries:
        diagnostics += _parse_unformatted(text)
    # Do not trust "Found 3 errors." alone. tsc prints the same line, and so may ruff after it has fixed everything.
    has_problems = (
        diagnostics
        or (check_summaries and _STATISTICS_LINE.search(text))
        or any(remaining for _, remaining in check_summaries)
    )
    if not (has_problems or format_summaries or re.search(r"^All checks passed!$", text, re.M)):
        return []
    total = max((int(count or 0) for count in format_summaries), default=0)
    if has_problems:
        total += max((int(remaining or count) for count, remaining in check_summaries), default=0)
    return build_printed_results("ruff", diagnostics, resolver, total=total)


def _parse_text(text: str, has_check_summary: bool, has_format_summary: bool) -> Iterator[Diagnostic]:
    patterns = [_GITHUB_FORMAT, _PARSE_ERROR]
    if "--> " in text:
        patterns.append(_FULL_FORMAT)
    # Read the concise format only with some sign of ruff, because flake8 prints the same lines but no summary.
    if has_check_summary or has_format_summary or ": invalid-syntax: " in text:
        patterns.append(_CONCISE_FORMAT)
    for pattern in patterns:
        for match in pattern.finditer(text):
            yield _build_diagnostic(match, match["path"])
    if has_check_summary:
        for group, lines in split_at_headings(text, _GROUPED_FORMAT_HEADING):
            for match in _GROUPED_FORMAT_LINE.finditer(lines):
                yield _build_diagnostic(match, group["path"])


def _parse_unformatted(text: str) -> Iterator[Diagnostic]:
    for listed_path, diffed_path in _UNFORMATTED.findall(text):
        yield Diagnostic(
            path=listed_path or diffed_path,
            line=None,
            code="unformatted",
            message="File would be reformatted",
        )


def _build_diagnostic(match: re.Match[str], path: str) -> Diagnostic:
    # Keep the message's first line. The GitHub format writes a line break as `%0A`.
    code, message = match.groupdict().get("code"), match["message"].partition("%0A")[0]
    return Diagnostic(path, int(match["line"]), code, message, code in _SYNTAX_CODES, int(match["column"]))


def _parse_json(text: str) -> Iterator[Diagnostic]:
    if '"noqa_row"' not in text:
        return
    for document in _JSON_ITEM.findall(text):
        try:
            item = _RuffJsonItem.model_validate_json(document)
        except ValidationError:
            continue
        line, column = item.location.get("row"), item.location.get("column")
        yield Diagnostic(item.filename, line, item.code, item.message, item.code in _SYNTAX_CODES, column)


RUFF = Tool(
    name="ruff",
    kind="lint",
    reader=DiagnosticReader(
        hints=(
            "Found ",
            "formatted",
            "All checks passed!",
            "--> ",
            "::error ",
            "noqa_row",
            "invalid-syntax",
            "Failed to parse",
        ),
        read_output=read,
    ),
    settings=("ruff.toml", ".ruff.toml", ".ignore", ".gitignore", "pyproject.toml:tool/ruff"),
    runs_as_module=True,
    check_commands=("ruff",),
    always_passing_commands=("ruff .*--exit-zero",),
    project_markers=("ruff.toml", ".ruff.toml"),
    suggestion=Suggestion(arguments="check", silencers=("noqa",)),
)
