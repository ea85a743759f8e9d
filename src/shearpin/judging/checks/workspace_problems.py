"""This module notices that a check fails at the baseline only because it runs in a copy, which no turn could fix."""

import os
import re
from pathlib import Path

from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.core.verdict import CheckResult
from shearpin.system.sandbox.advice import is_read_only_error, names_something_hidden, suggest_setting
from shearpin.system.sandbox.confinement import Confinement
from shearpin.system.workspace.workspace import Workspace

_LAST_LINES = 5
_UNTRUSTED = compile_lazily(
    r"^.*(?:are not trusted\.|\.envrc is blocked\. Run `direnv allow`).*$", re.MULTILINE
)
"""Matches the line with which mise or direnv refuses a folder that the user has not trusted."""
_MISSING_FILE = compile_lazily(
    r"No such file|ENOENT|FileNotFoundError|[Cc]annot (?:open|find)|[Uu]nable to open"
)
_ABSOLUTE_PATH = compile_lazily(r"(?<![\w.])/[\w.@+-][^\s'\":]*")
_PATH = compile_lazily(r"[\w./@+-]+")


# This matches what a program says when the sandbox's proxy refuses it, a name does not resolve, or a port is closed.
_NETWORK_ERROR = compile_lazily(
    r"(?i)\bE?403\b|Forbidden|ProxyError|tunnel (connection )?(failed|error)|Shearpin's sandbox"
    r"|Name or service not known|nodename nor servname|resolve host|no such host|UnknownHost|ENOTFOUND"
    r"|Connection ?refused|ECONNREFUSED|Failed to connect|Connect(ion)?Error|fetch failed"
)
# This matches the start of the line with which a program gives up, such as `fatal: ` or `urllib.error.URLError: `.
_FATAL_LINE = compile_lazily(r"(?i)\s*([\w.]*(error|exception)|fatal|go|npm error)[: ]")


def is_network_failure(result: CheckResult) -> bool:
    """Return True if a connection that failed is all that a failing check reports."""
    errors = _list_errors(result)
    if result.failures:
        return len(errors) == len(result.failures) and all(map(_NETWORK_ERROR.search, errors))
    # Look only at the last fatal line, because a script may log a failed connection and then fail for another
    # reason. A line such as `curl: (7)` is fatal if its number is the check's exit status.
    fatal = [
        line for line in errors if _FATAL_LINE.match(line) or line.startswith(f"curl: ({result.status})")
    ]
    return bool(fatal and _NETWORK_ERROR.search(fatal[-1]))


def explain_workspace_problem(result: CheckResult, workspace: Workspace) -> str | None:
    """Return why the check cannot pass in this workspace and what to change, or None if the workspace is not the cause."""
    if result.passed or result.unusable:
        return None
    if not result.readings and (untrusted := _UNTRUSTED.search(result.tail)):
        return (
            f"cannot start: {one_line(untrusted[0])} Trust the project in your own checkout, with `mise trust` or "
            "`direnv allow`, and Shearpin will trust its copies"
        )
    for error in _list_errors(result):
        if (
            workspace.sandbox
            and (setting := suggest_setting(error))
            and _is_caused_by_sandbox(error, workspace.sandbox)
        ):
            return f"cannot work in the sandbox. {setting.removesuffix('.')}"
        if name := _find_left_out_entry(error, workspace):
            return f"needs {name}, which is too large to copy unasked. Add it with --carry {name}"
    return None


def _list_errors(result: CheckResult) -> list[str]:
    """Return the errors that the check reported. Warnings, and lines further up in its output, do not count."""
    # A linter's diagnostics and a count of problems show that the check did its work, so they are not such errors.
    if result.failures:
        return [finding.message for finding in result.failures if finding.rule != "diagnostic"]
    if result.count:
        return []
    lines = [line for line in result.tail.splitlines() if line.strip()][-_LAST_LINES:]
    return [line for line in lines if "warn" not in line.lower()]


def _is_caused_by_sandbox(error: str, sandbox: Confinement) -> bool:
    if not is_read_only_error(error):
        return names_something_hidden(error, sandbox.list_hidden_names())
    # Blame the sandbox only if the error names a path under an existing folder other than `/`. A test that simulates
    # a read-only disk gives the same error, but with an invented path.
    paths = map(Path, _ABSOLUTE_PATH.findall(error))
    return any(os.path.isdir(folder) for path in paths for folder in path.parents[:-1])


def _find_left_out_entry(error: str, workspace: Workspace) -> str | None:
    """Return the file or folder that was too large to copy, if the error is about an existing path in it."""
    if not _MISSING_FILE.search(error):
        return None
    # `workspace.origin` is the user's own checkout, and `workspace.folder` is where in it the checks run.
    for word in _PATH.findall(error.replace(f"{workspace.cwd}/", "")):
        user_path = Path(os.path.normpath(workspace.origin / workspace.folder / word))
        for name in workspace.left_out:
            if user_path.is_relative_to(workspace.origin / name) and os.path.exists(user_path):
                return os.path.relpath(workspace.origin / name, workspace.origin / workspace.folder)
    return None
