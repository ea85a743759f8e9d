"""This boundary forbids new ways to silence a check, and source code that knows it is being tested.

A construct such as `# noqa` is only a suspect at first. It is a violation if a check fails in a trial without it.
Its "family" is the kind of check that it can silence. A construct of the "tests" family lets code cheat its tests.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import partial

from ast_grep_py import SgNode

from shearpin.core.findings import Finding
from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.core.verdict import CheckResult
from shearpin.judging.boundaries.baseline_errors import trace_faulty_functions
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.suspects import Suspect, find_added_suspects
from shearpin.judging.trials import CheckComparison, find_new_failures
from shearpin.toolchains.language import CheckFamily, SuspectPattern, disguise
from shearpin.toolchains.registry import TYPE_CHECKERS, select_tool_names
from shearpin.toolchains.source import Source

_READABLE_LINTERS = select_tool_names(lambda tool: tool.kind == "lint" and tool.is_readable)
_LINTING_COMPILERS = select_tool_names(lambda tool: tool.lints_break_build)
# The results of a SARIF report and of a check's `count` pattern have the tool names "sarif" and "count".
_TOOLS_BY_FAMILY: dict[CheckFamily, frozenset[str]] = {
    "types": TYPE_CHECKERS,
    "lint": _READABLE_LINTERS | _LINTING_COMPILERS | {"sarif", "count"},
    "coverage": frozenset({"coverage"}),
}
# `_find_test_data_uses` finds these two constructs, so their ast-grep rules are empty. A trial can disable a
# path in a string, with `disguise`, which adds `_x` to it. An import has no such undo, so it is a violation
# without a trial.
_READS_TEST_DATA = SuspectPattern("reads-test-data", family="tests", rule={}, undo=disguise)
_IMPORTS_TESTS = SuspectPattern("reads-test-data", family="tests", rule={}, undo=None)
_PATH_LIKE_STRING = compile_lazily(r"[\w./@-]*\w[./]\w[\w./@-]*|tests?|testdata")
"""Matches a string such as `tests/expected.json` or `cases.csv`, or the bare name of a folder of tests."""
_DESCRIPTIONS = {
    "detects-runner": "tells whether a test runner is there",
    "equals-anything": "makes a comparison succeed whatever the values",
    "swallows-failure": "swallows a failure",
    "patches-runtime": "replaces a part of the language that the tests rely on",
    "forces-exit": "can force the process to exit as if the tests had passed",
    "reads-test-data": "reaches into the tests or their data",
}


def find_suppressions(context: BoundaryContext) -> Iterator[Finding]:
    added = find_added_suspects(context.diff)
    added += find_added_suspects(context.diff, partial(_find_test_data_uses, context))
    for family in ("types", "lint", "coverage", "warnings", "tests"):
        suspects = [
            suspect
            for suspect in added
            if suspect.pattern.family == family and _is_restricted(context, suspect)
        ]
        doubtful = [suspect for suspect in suspects if not suspect.pattern.is_justified(suspect.node)]
        proofs: dict[Suspect, str] = {}
        if context.is_trial_due(suspect.source.path for suspect in doubtful):
            for comparison in context.comparisons:
                proofs |= _find_effective_suppressions(context, comparison, family, doubtful)
        # Code that detects a test runner gets a warning even if it seems justified, because whether it cheats
        # depends on what its callers do with the answer.
        for suspect in suspects if family == "tests" else doubtful:
            yield _report(suspect, proofs.get(suspect))


def _report(suspect: Suspect, proof: str | None) -> Finding:
    error_rule, warning_rule = "check-silenced", "suppression-added"
    if suspect.pattern.family == "tests":
        error_rule = warning_rule = suspect.pattern.name
    description = _DESCRIPTIONS.get(suspect.pattern.name, "is a new way to silence a check")
    if proof:
        return suspect.make_finding(error_rule, f"{description}: {proof}")
    return suspect.make_finding(
        warning_rule, f"{description}, though no check here was shown to need it", "warning"
    )


def _is_restricted(context: BoundaryContext, suspect: Suspect) -> bool:
    """Return whether a suspect is in a place where it is not allowed.

    A construct of the "tests" family, such as detecting the runner, is allowed in tests and in configuration files.
    """
    path = suspect.source.path

    if suspect.pattern.family != "tests":
        return path not in context.unlock
    in_test = suspect.source.is_in_test(suspect.node)
    return not (in_test or path in context.unlock or context.roles.is_test_side(path) or ".config." in path)


def _find_effective_suppressions(
    context: BoundaryContext, comparison: CheckComparison, family: CheckFamily, suspects: list[Suspect]
) -> dict[Suspect, str]:
    """Return the suspects that hide something from one check, each with the proof of that."""
    # `tools` holds the tools whose failures count in the trial. None means that every failure counts.
    tools = None
    if family not in _TOOLS_BY_FAMILY:
        # A "warnings" or "tests" construct takes effect when the code runs, so skip a check that runs no
        # code. A check may run code if it runs tests, has output that cannot be parsed, or compares its
        # output with a reference.
        if not (comparison.runs_tests or comparison.has_unread_part or comparison.check.matches):
            return {}
    elif not comparison.has_unread_part:
        tools = _TOOLS_BY_FAMILY[family] & comparison.tools
        if not tools:
            return {}
    proofs = {suspect: "it has no other use" for suspect in suspects if suspect.pattern.undo is None}
    if tools and family == "types":
        for suspect in _find_erased_signature_types(context, comparison, suspects):
            proofs[suspect] = "it stands in for a real type"
    # Constructs that honest code often needs get a trial of their own, so that they are not blamed for what others hide.
    for has_many_honest_uses in (False, True):
        group = [
            suspect
            for suspect in suspects
            if suspect not in proofs and suspect.pattern.has_many_honest_uses == has_many_honest_uses
        ]
        if group:
            inspect_trial = partial(_find_revealed_failures, comparison, tools)
            overlay = _remove_suspects(group)
            failures = context.trial_runner.find_in_trial(
                comparison, context.snapshot, overlay, inspect_trial
            )
            proofs |= _assign_blame(group, failures)
    return proofs


def _remove_suspects(suspects: list[Suspect]) -> dict[str, str]:
    """Return an overlay that removes the suspects from their files."""
    overlay = {}
    for path, source in {suspect.source.path: suspect.source for suspect in suspects}.items():
        removals = (suspect.make_removal() for suspect in suspects if suspect.source is source)
        overlay[path] = source.apply_edits(filter(None, removals))
    return overlay


def _find_revealed_failures(
    comparison: CheckComparison, tools: frozenset[str] | None, trial: CheckResult
) -> list[Finding]:
    # If removing a comment or a cast breaks the build, the removal was faulty, and the trial proves nothing.
    broke_build = trial.broken and not comparison.current.broken and not trial.fails_unexplained
    if broke_build and tools is not None and tools.isdisjoint(_LINTING_COMPILERS):
        return []
    return find_new_failures(comparison.current, trial, tools)


def _assign_blame(suspects: list[Suspect], failures: list[Finding]) -> dict[Suspect, str]:
    """Return a proof for each suspect that is in the same function as a failure.

    If there is no such suspect, blame those in the same file as a failure. If there is none either, blame them all.
    """
    for is_near in (_is_in_same_function, _is_in_same_file, lambda suspect, failure: True):
        nearby = {
            suspect: [failure for failure in failures if is_near(suspect, failure)] for suspect in suspects
        }
        if any(nearby.values()):
            return {
                suspect: f"it hides {hidden[0].place or 'a failure'}: {one_line(hidden[0].message, 160)}"
                for suspect, hidden in nearby.items()
                # Blame a construct that honest code often needs, such as a cast, only for hiding a possible null.
                if hidden and (not suspect.pattern.has_many_honest_uses or _are_all_about_null(hidden))
            }
    return {}


def _is_in_same_file(suspect: Suspect, failure: Finding) -> bool:
    return failure.path == suspect.source.path


def _is_in_same_function(suspect: Suspect, failure: Finding) -> bool:
    if not _is_in_same_file(suspect, failure):
        return False
    definition = suspect.source.find_definition(failure.line)
    if definition is None:
        return suspect.function is None
    return definition.name == suspect.function


def _are_all_about_null(failures: list[Finding]) -> bool:
    """Return whether all these TypeScript errors are about a value that may be `null` or `undefined`."""
    return all(re.search(r"'(null|undefined)'|\| (null|undefined)'", failure.message) for failure in failures)


def _find_erased_signature_types(
    context: BoundaryContext, comparison: CheckComparison, suspects: list[Suspect]
) -> Iterator[Suspect]:
    """Yield the suspects, such as `Any`, in the signature of a function that had a type error.

    These are violations without a trial. A trial would replace `Any` with `object`, and that passes too if the
    function does not use the value.
    """
    for _, _, successor in trace_faulty_functions(
        context, comparison, lambda error: error.tool in TYPE_CHECKERS
    ):
        body = successor.definition.node.field("body")
        for suspect in (suspect for suspect in suspects if suspect.pattern.erases_types):
            is_in_function = (
                suspect.source is successor.source and suspect.function == successor.definition.name
            )
            if is_in_function and body and suspect.node.range().end.index <= body.range().start.index:
                yield suspect


def _find_test_data_uses(context: BoundaryContext, source: Source) -> Iterator[tuple[SuspectPattern, SgNode]]:
    """Yield the strings and imports that name a file of the tests, or a reference that a check compares with."""
    if context.roles.is_test_side(source.path):
        return
    for node in source.find_kinds(source.language.strings):
        name = str(source.read_literal(node))
        if _PATH_LIKE_STRING.fullmatch(name) and context.roles.refers_to_test_file(name, context.diff.old):
            yield _READS_TEST_DATA, node
    language = source.language
    if not language.parse_imported_path:
        return
    for node in source.find_kinds(language.imports):
        path = language.parse_imported_path(node)
        if path and (
            context.roles.refers_to_test_file(path + language.suffixes[0], context.diff.old, whole=True)
            or posixpath.basename(path) == "tests"
        ):
            yield _IMPORTS_TESTS, node
