"""Syntax and import failures in a program that no reader knows."""

import re

from shearpin.core.findings import Finding
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.stack_traces import Place, python_place, script_place
from shearpin.toolchains.registry import LANGUAGES

_PYTHON = re.compile(
    r"^(?:Sorry: )?(?:SyntaxError|IndentationError|TabError|ImportError|ModuleNotFoundError): .*+", re.M
)
_NODE = re.compile(
    r"^(?:SyntaxError(?: \[\w++\])?: |Error(?: \[\w++\])?: Cannot find (?:module|package) ).*+", re.M
)
_COMPILER = re.compile(
    r"^([^\s:]+\.(?:c|h|cc|cpp|cxx|hpp|m|mm|java)):(\d{1,9}):(?:\d++:)? (?:fatal )?error: (.*+)", re.M
)
_BUILD_ERRORS = [re.compile(language.build_error, re.M) for language in LANGUAGES if language.build_error]
_SHELL = re.compile(r"^([^\s:]++): (?:line )?(\d{1,9}): ((?:[Ss]yntax error|unexpected EOF).*+)", re.M)
_LINKER = re.compile(r"undefined reference to .*+")
_WINDOW = 20_000


def find(text: str, tree: Tree) -> Finding | None:
    for pattern in (_COMPILER, *_BUILD_ERRORS, _SHELL):
        if found := pattern.search(text):
            return _finding(found[3], (tree.name(found[1]), int(found[2])), tree)
    if errors := list(_NODE.finditer(text)):
        error = errors[-1]
        before, after = text[max(error.start() - 1000, 0) : error.start()], text[error.end() :][:_WINDOW]
        # `JSON.parse` throws a SyntaxError too, in code that is sound.
        if "\n    at " in after and "JSON" not in error[0]:
            place = script_place(before, tree)
            return _finding(error[0], place if place[0] else script_place(after, tree), tree)
    if errors := list(_PYTHON.finditer(text)):
        error = errors[-1]
        trace = text[max(error.start() - _WINDOW, 0) : error.start()]
        # An import that failed, was caught, and led to another error, is not what ended the program.
        handled = text.startswith(("\n\nDuring handling", "\n\nThe above exception"), error.end())
        if '  File "' in trace and not handled:
            return _finding(error[0], python_place(trace, tree), tree)
    if "ld returned 1 exit status" in text and (found := _LINKER.search(text)):
        return _finding(found[0], (None, None), tree)
    return None


def _finding(message: str, place: Place, tree: Tree) -> Finding:
    return Finding(rule="broken-build", path=place[0], line=place[1], message=tree.portable(message))
