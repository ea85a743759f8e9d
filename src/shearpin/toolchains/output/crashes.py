"""This module finds syntax and import errors in the output of a program that Shearpin has no parser for."""

import re

from shearpin.core.findings import Finding
from shearpin.core.regex import compile_lazily
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.stack_traces import (
    MAX_TRACE_LENGTH,
    FileLocation,
    locate_javascript_failure,
    locate_python_failure,
)
from shearpin.toolchains.registry import LANGUAGES, TOOLS

_PYTHON_ERROR = compile_lazily(
    r"^(?:Sorry: )?(?:SyntaxError|IndentationError|TabError|ImportError|ModuleNotFoundError): .*+", re.M
)
# This matches Node's line for a file that does not load, such as `Error: Cannot find module 'x'`.
_NODE_ERROR = compile_lazily(
    r"^(?:SyntaxError(?: \[\w++\])?: |Error(?: \[\w++\])?: Cannot find (?:module|package) ).*+", re.M
)
# For example, `cart.c:3:12: error: expected ';'`. Only an absolute path may have spaces.
_C_OR_JAVA_ERROR = compile_lazily(
    r"^((?:/[^\n:]+|[^\s:]+)\.(?:c|h|cc|cpp|cxx|hpp|m|mm|java|kt)):(\d{1,9}):(?:\d++:)? (?:fatal )?error: (.*+)",
    re.M,
)
_BUILD_ERRORS = [
    compile_lazily(language.compiler_error_pattern, re.M)
    for language in LANGUAGES
    if language.compiler_error_pattern
]
_BUILD_ERRORS += [re.compile(pattern, re.M) for tool in TOOLS for pattern in tool.build_errors]
# For example, `check.sh: line 3: syntax error near unexpected token`.
_SHELL_SYNTAX_ERROR = compile_lazily(
    r"^([^\s:]++): (?:line )?(\d{1,9}): ((?:[Ss]yntax error|unexpected EOF).*+)", re.M
)
_LINKER_ERROR = compile_lazily(r"undefined reference to .*+")
# What the linker prints before that error: `test_cart.c:(.text+0xf): `, or `/app/test_cart.c:4: ` in a debug build.
_LINKED_FILE = compile_lazily(r"([\w.+-]++):(?:(\d{1,9}):)?(?:\([^()\n]*+\):)? \Z")
_MAX_LINKED_FILE_LENGTH = 300
_NODE_PREAMBLE_LENGTH = 1000
"""How many characters above a Node error to search for its location."""


def find(text: str, resolver: PathResolver) -> Finding | None:
    for pattern in (_C_OR_JAVA_ERROR, *_BUILD_ERRORS, _SHELL_SYNTAX_ERROR):
        if match := pattern.search(text):
            path, line, message = match[1], match[2], match[3]
            return _build_finding(message, (resolver.find_or_guess(path), int(line)), resolver)
    if crash := _find_node_crash(text, resolver) or _find_python_crash(text, resolver):
        return crash
    if "ld returned 1 exit status" in text and (match := _LINKER_ERROR.search(text)):
        return _build_finding(match[0], _locate_reference(text, match.start(), resolver), resolver)
    return None


def _locate_reference(text: str, error_start: int, resolver: PathResolver) -> FileLocation:
    """Return the file that uses a name which the linker could not find."""
    place = _LINKED_FILE.search(text, max(error_start - _MAX_LINKED_FILE_LENGTH, 0), error_start)
    if not place or len(paths := resolver.files_by_name.get(place[1], [])) != 1:
        return None, None
    return paths[0], int(place[2]) if place[2] else None


def _find_node_crash(text: str, resolver: PathResolver) -> Finding | None:
    errors = list(_NODE_ERROR.finditer(text))
    if not errors:
        return None
    error = errors[-1]
    before, after = (
        text[max(error.start() - _NODE_PREAMBLE_LENGTH, 0) : error.start()],
        text[error.end() :][:MAX_TRACE_LENGTH],
    )
    # Require a stack trace, and ignore errors about JSON, because `JSON.parse` throws a
    # SyntaxError in correct code too.
    if "\n    at " not in after or "JSON" in error[0]:
        return None
    # Node prints a syntax error's location above the message. For other errors, use the stack trace below it.
    location = locate_javascript_failure(before, resolver)
    if not location[0]:
        location = locate_javascript_failure(after, resolver)
    return _build_finding(error[0], location, resolver)


def _find_python_crash(text: str, resolver: PathResolver) -> Finding | None:
    errors = list(_PYTHON_ERROR.finditer(text))
    if not errors:
        return None
    error = errors[-1]
    trace = text[max(error.start() - MAX_TRACE_LENGTH, 0) : error.start()]
    # Ignore an error that was caught and led to another error, because it is not what ended the program.
    was_handled = text.startswith(("\n\nDuring handling", "\n\nThe above exception"), error.end())
    if was_handled or '  File "' not in trace:
        return None
    return _build_finding(error[0], locate_python_failure(trace, resolver), resolver)


def _build_finding(message: str, location: FileLocation, resolver: PathResolver) -> Finding:
    return Finding(
        rule="broken-build", path=location[0], line=location[1], message=resolver.strip_root(message)
    )
