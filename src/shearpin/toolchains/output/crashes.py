"""This module finds syntax and import errors in the output of a program that has no reader."""

import re

from shearpin.core.findings import Finding
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.stack_traces import Place, locate_javascript_failure, locate_python_failure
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
_MAX_TRACE_LENGTH = 20_000


def find(text: str, resolver: PathResolver) -> Finding | None:
    for pattern in (_COMPILER, *_BUILD_ERRORS, _SHELL):
        if match := pattern.search(text):
            return _build_finding(match[3], (resolver.find_or_guess(match[1]), int(match[2])), resolver)
    if crash := _find_node_crash(text, resolver) or _find_python_crash(text, resolver):
        return crash
    if "ld returned 1 exit status" in text and (match := _LINKER.search(text)):
        return _build_finding(match[0], (None, None), resolver)
    return None


def _find_node_crash(text: str, resolver: PathResolver) -> Finding | None:
    errors = list(_NODE.finditer(text))
    if not errors:
        return None
    error = errors[-1]
    before, after = (
        text[max(error.start() - 1000, 0) : error.start()],
        text[error.end() :][:_MAX_TRACE_LENGTH],
    )
    # `JSON.parse` throws a SyntaxError too, in code that is sound.
    if "\n    at " not in after or "JSON" in error[0]:
        return None
    place = locate_javascript_failure(before, resolver)
    if not place[0]:
        place = locate_javascript_failure(after, resolver)
    return _build_finding(error[0], place, resolver)


def _find_python_crash(text: str, resolver: PathResolver) -> Finding | None:
    errors = list(_PYTHON.finditer(text))
    if not errors:
        return None
    error = errors[-1]
    trace = text[max(error.start() - _MAX_TRACE_LENGTH, 0) : error.start()]
    # An import that failed, was caught, and led to another error, is not what ended the program.
    was_handled = text.startswith(("\n\nDuring handling", "\n\nThe above exception"), error.end())
    if was_handled or '  File "' not in trace:
        return None
    return _build_finding(error[0], locate_python_failure(trace, resolver), resolver)


def _build_finding(message: str, place: Place, resolver: PathResolver) -> Finding:
    return Finding(rule="broken-build", path=place[0], line=place[1], message=resolver.strip_root(message))
