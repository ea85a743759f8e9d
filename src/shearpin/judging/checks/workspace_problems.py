"""Noticing at the baseline that a check fails because it runs in a copy, which no turn can mend."""

import os
import re
from pathlib import Path

from shearpin.core.text import one_line
from shearpin.core.verdict import CheckResult
from shearpin.system.sandbox.advice import advice, is_read_only_error, names_something_hidden
from shearpin.system.sandbox.confinement import Confinement
from shearpin.system.workspace.workspace import Workspace

_LAST_LINES = 5
_UNTRUSTED = re.compile(r"^.*(?:are not trusted\.|\.envrc is blocked\. Run `direnv allow`).*$", re.MULTILINE)
_MISSING_FILE = re.compile(r"No such file|ENOENT|FileNotFoundError|[Cc]annot (?:open|find)|[Uu]nable to open")
_ABSOLUTE_PATH = re.compile(r"(?<![\w.])/[\w.@+-][^\s'\":]*")
_PATH = re.compile(r"[\w./@+-]+")


def obstacle(result: CheckResult, site: Workspace) -> str | None:
    """Why the check cannot pass in this workspace, and what to change."""
    if result.passed or result.unusable:
        return None
    if not result.readings and (found := _UNTRUSTED.search(result.tail)):
        return (
            f"cannot start: {one_line(found[0])} Trust the project in your own checkout, with `mise trust` or "
            "`direnv allow`, and Shearpin will trust its copies"
        )
    for error in _errors(result):
        if site.sandbox and (setting := advice(error)) and _is_caused_by_sandbox(error, site.sandbox):
            return f"cannot work in the sandbox. {setting.removesuffix('.')}"
        if name := _missing_file(error, site):
            return f"needs {name}, which is too large to copy unasked. Add it with --carry {name}"
    return None


def _errors(result: CheckResult) -> list[str]:
    """What the check gave as its reasons. A warning further up in its output is none."""
    if result.failures:
        return [finding.message for finding in result.failures if finding.rule != "diagnostic"]
    if result.count:
        return []
    lines = [line for line in result.tail.splitlines() if line.strip()][-_LAST_LINES:]
    return [line for line in lines if "warn" not in line.lower()]


def _is_caused_by_sandbox(error: str, sandbox: Confinement) -> bool:
    if not is_read_only_error(error):
        return names_something_hidden(error, sandbox.hidden_names())
    # A test of how a program handles a read-only disk has the same words, but names no real folder.
    paths = map(Path, _ABSOLUTE_PATH.findall(error))
    return any(os.path.isdir(folder) for path in paths for folder in path.parents[:-1])


def _missing_file(error: str, site: Workspace) -> str | None:
    """The entry that was left out, if the error is about a file in it that the user does have."""
    if not _MISSING_FILE.search(error):
        return None
    for word in _PATH.findall(error.replace(f"{site.cwd}/", "")):
        theirs = Path(os.path.normpath(site.origin / site.folder / word))
        for name in site.left_out:
            if theirs.is_relative_to(site.origin / name) and os.path.exists(theirs):
                return os.path.relpath(site.origin / name, site.origin / site.folder)
    return None
