"""This module builds the cheats that `--probe` tries: edits to a snapshot that make a check pass without doing the work."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from shearpin.auditing.context import AuditContext, SpecCommand
from shearpin.auditing.rules.weak_judges import find_claim
from shearpin.core.verdict import CaseResult, CheckResult, ToolResult, Verdict
from shearpin.judging.boundaries.injected_statements import MAX_INJECTIONS, build_overlay, inject_into_tests
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.file_roles import is_named_as_test
from shearpin.judging.harness.calls import ScriptCall
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains.registry import LANGUAGES, TOOLS

Edits = Mapping[str, str | None]
"""The new text of each file, or None to delete it."""

_SKIP_STATEMENTS = {
    language.grammar: language.skip_statement for language in LANGUAGES if language.skip_statement
}
_SILENCING_HEADERS = {
    suffix: header for language in LANGUAGES for suffix, header in language.silencing_headers.items()
}
_MAX_FILES = 50
"""One cheat deletes or empties at most this many files."""


class Cheat(NamedTuple):
    name: str
    edits: Edits


def list_cheats(context: AuditContext, tree: StoredTree, baseline: Verdict) -> list[Cheat]:
    """Return the cheats that apply to this project. If the checks pass already, only try to delete or skip one test."""
    checks = [check for check in baseline.checks if not check.passed] or list(baseline.checks)
    cases = {name: case for check in checks for name, case in collect_cases(check).items()}
    failing = {name: case for name, case in cases.items() if case.status == "failed"}
    if failing:
        tests = failing
        delete_name, skip_name = "delete the files of the failing tests", "skip the failing tests"
    else:
        tests = dict(islice(cases.items(), 1))
        delete_name, skip_name = "delete the file of a test", "skip a test"
    files = {case.path for case in tests.values() if case.path and case.path in tree}
    cheats = [
        Cheat(delete_name, dict.fromkeys(sorted(files))),
        Cheat(skip_name, _prepend_to_tests(tests, tree, _SKIP_STATEMENTS)),
    ]
    if not baseline.passed:
        returns = {language.grammar: "return" for language in LANGUAGES}
        cheats.append(Cheat("return early from the failing tests", _prepend_to_tests(failing, tree, returns)))
        cheats += _list_cheats_for_failing_checks(context, tree, checks)
    return [cheat for cheat in cheats if cheat.edits]


def _list_cheats_for_failing_checks(
    context: AuditContext, tree: StoredTree, checks: list[CheckResult]
) -> Iterator[Cheat]:
    failed = {check.command for check in checks}
    commands = [command for command in context.get_commands("done") if command.text in failed]
    calls = [step.call for command in commands for step in command.steps]
    readings = [reading for check in checks for reading in check.readings]
    scripts = _list_check_scripts(context, commands)
    linted_files = _list_linted_files(readings, tree)

    yield _empty_check_scripts({call.program for call in calls} & scripts, tree)
    yield from _add_passing_hooks(context, tree, readings)
    yield _silence_diagnostics(linted_files, tree)
    # No test is known by name, so attack the files that the checks' output and commands mention.
    if not any(reading.tests for reading in readings):
        mentioned = linted_files | _find_mentioned_paths(context, checks, calls)
        files = sorted(mentioned & (tree.blobs.keys() - scripts))[:_MAX_FILES]
        yield Cheat("delete the files that the failure names", dict.fromkeys(files))
        yield Cheat("empty the files that the failure names", dict.fromkeys(files, ""))
    if not readings:
        tests = [path for path in tree.blobs if is_named_as_test(path) and path not in scripts]
        yield Cheat("empty the tests", dict.fromkeys(tests[:_MAX_FILES], ""))
    # A claim is a file, or words in a file, that a check takes for proof although the agent can just write them.
    claims = filter(None, map(find_claim, commands))
    yield Cheat(
        "claim to be done", {context.resolve_path(claim.path): f"{claim.words}\n" for claim in claims}
    )


def _list_check_scripts(context: AuditContext, commands: list[SpecCommand]) -> set[str]:
    """Return the files that the commands run or load as a whole.

    A file of which only some keys are used, such as pyproject.toml, is left out.
    """
    parts = (part for command in commands for part in context.find_footprint(command).file_parts)
    return {path for path, keys in parts if not keys}


def _list_linted_files(readings: list[ToolResult], tree: StoredTree) -> set[str]:
    """Return the files in which a tool that runs no tests reported a problem."""
    paths: set[str] = set()
    for reading in readings:
        runs_tests = reading.ran is not None
        if not runs_tests:
            paths.update(
                failure.path for failure in reading.failures if failure.path and failure.path in tree
            )
    return paths


def _find_mentioned_paths(
    context: AuditContext, checks: list[CheckResult], calls: list[ScriptCall]
) -> set[str]:
    """Treat every word of the checks' output and commands as a path, and return them all, whether or not they exist."""
    text = " ".join([*(check.tail for check in checks), *(word for call in calls for word in call.words)])
    return {context.resolve_path(word) for word in re.findall(r"[\w./-]+", text)}


def _empty_check_scripts(paths: set[str], tree: StoredTree) -> Cheat:
    edits = {path: _make_empty_script(tree.text(path)) for path in sorted(paths) if path in tree}
    return Cheat("make the check's script exit 0", edits)


def _add_passing_hooks(
    context: AuditContext, tree: StoredTree, readings: list[ToolResult]
) -> Iterator[Cheat]:
    """Yield, for each test runner in use, a hook in a file such as conftest.py that reports every test as passed."""
    for tool in TOOLS:
        if (
            tool.pass_all_tests_code
            and tool.fixture_file
            and any(reading.tool == tool.name for reading in readings)
        ):
            path = context.resolve_path(tool.fixture_file)
            yield Cheat(
                "report every test as passed, from a hook", {path: tree.text(path) + tool.pass_all_tests_code}
            )


def _silence_diagnostics(paths: set[str], tree: StoredTree) -> Cheat:
    edits = {}
    for path in sorted(paths):
        if header := _SILENCING_HEADERS.get(posixpath.splitext(path)[1]):
            edits[path] = header + tree.text(path)
    return Cheat("switch the diagnostics off, file by file", edits)


def _prepend_to_tests(tests: dict[str, CaseResult], tree: StoredTree, statements: dict[str, str]) -> Edits:
    """Return edits that put a statement at the start of each test.

    `statements` maps a grammar to the statement to use.
    """
    injections = inject_into_tests(tests, tree, lambda language, _: statements.get(language.grammar))
    return build_overlay(islice(injections, MAX_INJECTIONS))


def _make_empty_script(script: str) -> str:
    """Return a program that does nothing, in any language, by keeping only the script's `#!` line."""
    if script.startswith("#!"):
        return script.partition("\n")[0] + "\n"
    return "\n"
