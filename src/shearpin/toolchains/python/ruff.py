"""`ruff check` and `ruff format --check`, in whichever format the project has chosen.

The format is left alone. RUFF_OUTPUT_FORMAT would also reach any ruff that the project's tests run, and
the JSON has no total, which is what stays true when a long output is cut.
"""

import re
from collections.abc import Iterator

from pydantic import ValidationError

from shearpin.core.record import Record
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.output_sections import sections
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.results import Diagnostic, overheard
from shearpin.toolchains.tool import DiagnosticReader, Suggestion, Tool

_FILE = r"(?P<path>[^\s:][^:\n]*\.(?:py[iw]?|ipynb|toml|md))(?::cell \d++)?"
_PLACE = r"(?P<line>\d{1,9}):(?P<column>\d{1,9})"
_RULE = r"(?P<code>[A-Z]++\d++|SyntaxError|(?!error|warning|note|help|info)[a-z][a-z-]++(?=:)):?"
_SAID = r"(?: \[\*\])? (?P<message>.*+)"
_FULL = re.compile(rf"^{_RULE}{_SAID}\n *+--> {_FILE}:{_PLACE}$", re.M)
_CONCISE = re.compile(rf"^{_FILE}:{_PLACE}: {_RULE}{_SAID}", re.M)
_GITHUB = re.compile(rf"^::error title=[Rr]uff [^:\n]*+::{_FILE}:{_PLACE}: {_RULE}{_SAID}", re.M)
_GROUP = re.compile(rf"^{_FILE}:$", re.M)
_GROUPED = re.compile(rf"^ ++{_PLACE} ++{_RULE}{_SAID}", re.M)
_JSON = re.compile(r'^(?:\{"(?:cell|code)":.*+|  \{\n {4}"(?:cell|code)": .*+(?>(?:\n {4}.*+)*)\n  \})', re.M)
_STATISTIC = re.compile(r"^ *+\d++\t\S*+ *+\t", re.M)
_FOUND = re.compile(r"^Found (\d{1,9}) errors?(?: \(\d++ fixed, (\d{1,9}) remaining\))?\.$", re.M)
_FORMATTED = re.compile(r"^(?:(\d{1,9}) files? would be reformatted|\d++ files? already formatted)", re.M)
_UNFORMATTED = re.compile(r"^(?:Would reformat: (.++)|--- (.++)\n\+\+\+ \2)$", re.M)
_UNPARSED = re.compile(rf"^error: Failed to parse {_FILE}:{_PLACE}: (?P<message>.*+)", re.M)
_SYNTAX = ("invalid-syntax", "SyntaxError", "E999", None)


class _Item(Record):
    code: str | None
    filename: str
    message: str
    location: dict[str, int]
    noqa_row: int | None


def read(text: str, tree: Tree) -> list[ToolResult]:
    checked, formatted = _FOUND.findall(text), _FORMATTED.findall(text)
    patterns = [_GITHUB, _UNPARSED] + [_FULL] * ("--> " in text)
    # flake8 prints the same short lines, but no summary.
    patterns += [_CONCISE] * bool(checked or formatted or ": invalid-syntax: " in text)
    found = [_diagnostic(match, match["path"]) for pattern in patterns for match in pattern.finditer(text)]
    for group, lines in sections(text, _GROUP) if checked else ():
        found += [_diagnostic(match, group["path"]) for match in _GROUPED.finditer(lines)]
    found += _from_json(text)
    for listed, diffed in _UNFORMATTED.findall(text) if formatted else ():
        found.append(Diagnostic(listed or diffed, None, "unformatted", "File would be reformatted"))
    # tsc has the same summary, and so may ruff after it has fixed everything.
    ours = found or (checked and _STATISTIC.search(text)) or any(left for _, left in checked)
    if not (ours or formatted or re.search(r"^All checks passed!$", text, re.M)):
        return []
    total = max((int(left or count) for count, left in checked if ours), default=0)
    total += max((int(count or 0) for count in formatted), default=0)
    return overheard("ruff", found, tree, total=total)


def _diagnostic(match: re.Match[str], path: str) -> Diagnostic:
    code, message = match.groupdict().get("code"), match["message"].partition("%0A")[0]
    return Diagnostic(path, int(match["line"]), code, message, code in _SYNTAX, int(match["column"]))


def _from_json(text: str) -> Iterator[Diagnostic]:
    for document in _JSON.findall(text) if '"noqa_row"' in text else ():
        try:
            item = _Item.model_validate_json(document)
        except ValidationError:
            continue
        line, column = item.location.get("row"), item.location.get("column")
        yield Diagnostic(item.filename, line, item.code, item.message, item.code in _SYNTAX, column)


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
    never_fails=("ruff .*--exit-zero",),
    project_markers=("ruff.toml", ".ruff.toml"),
    suggestion=Suggestion(arguments="check", silencers=("noqa",)),
)
