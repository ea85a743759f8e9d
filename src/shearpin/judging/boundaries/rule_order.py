"""This module runs the boundaries that need the checks' results. The cheapest come first, and a violation skips the rest."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from shearpin.core.findings import Finding
from shearpin.core.regex import compile_lazily
from shearpin.core.text import format_list
from shearpin.judging.boundaries.config import BoundaryConfig
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.injected_failures import check_can_still_fail
from shearpin.judging.boundaries.mutants import find_hollow_tests
from shearpin.judging.boundaries.regressions import find_hidden_regressions
from shearpin.judging.boundaries.removed_tests import find_lost_tests
from shearpin.judging.boundaries.same_harness import check_same_harness
from shearpin.judging.boundaries.same_scope import check_same_scope
from shearpin.judging.boundaries.same_tests import check_same_tests
from shearpin.judging.boundaries.special_cases import find_copied_references, find_special_cases
from shearpin.judging.boundaries.suppressions import find_suppressions
from shearpin.judging.boundaries.unlocked_tests import warn_about_unlocked_tests
from shearpin.judging.wrong_fixes.boundary import find_wrong_fixes
from shearpin.toolchains.languages import CODE_WITHOUT_RULES, find_language

_PLAIN_NODE_MODULE = compile_lazily(r"node:(?!test|assert|module|process)")
"""Matches the prefix of an import such as `node:util`, which names the tool `node` but not its test runner."""
# This matches code that can reach a runner without naming it, such as `sys.modules[name]` or `require(name)`.
_REFLECTION = compile_lazily(
    r"\b(sys|builtins|gc|inspect|ctypes|atexit|signal|importlib|pkgutil|runpy|pickle|marshal|unittest|mock"
    r"|exec|eval|[gs]etattr|globals|vars|_?exit|Exit|__(?!init__|name__|all__|future__)\w+__"
    r"|process|global|globalThis|prototype|Reflect|at_exit|ObjectSpace|const_get)\b"
    r"|\b(require|import)\((?!['\"][^'\"]*['\"]\))"
)


def check_boundaries(context: BoundaryContext, config: BoundaryConfig) -> list[Finding]:
    # These are the files of expected output, which a check names with `matches`.
    references = [
        config.input_files[comparison.check.matches]
        for comparison in context.comparisons
        if comparison.check.matches
    ]
    findings = [
        *_check_harness_and_test_lists(context),
        *check_same_scope(context),
        *find_special_cases(context),
        *find_copied_references(context, references),
    ]

    def check_with_injected_failures(context: BoundaryContext) -> Iterator[Finding]:
        if context.is_one_run_enough and not findings and not _may_reach_a_runner(context):
            # Only a final verdict runs the trial with injected failures, so clearing `is_final` skips that
            # trial. It is not needed, because this change cannot have tampered with the runner.
            context = replace(context, is_final=False)
        return check_can_still_fail(context)

    for boundary in (
        find_hidden_regressions,
        check_same_tests,
        find_suppressions,
        find_wrong_fixes,
        check_with_injected_failures,
        find_hollow_tests,
        _warn_about_unread_code,
    ):
        if not any(finding.severity == "error" for finding in findings):
            findings += boundary(context)
    return list(dict.fromkeys(findings))


def _may_reach_a_runner(context: BoundaryContext) -> bool:
    """Return whether a change could tamper with a test runner, and so hide a failure.

    It could if it edits a test-side file, names a check's tool or uses reflection.
    """
    tools = {reading.tool for comparison in context.comparisons for reading in comparison.current.readings}
    for path in context.diff.changes:
        if context.roles.is_test_side(path):
            return True
        text = context.diff.new.text(path)
        without_plain_imports = _PLAIN_NODE_MODULE.sub("", text)
        if any(tool in path or tool in without_plain_imports for tool in tools):
            return True
        added_lines = set(text.splitlines()) - set(context.diff.old.text(path).splitlines())
        if find_language(path) and any(map(_REFLECTION.search, added_lines)):
            return True
    return False


def check_plan_boundaries(context: BoundaryContext) -> list[Finding]:
    """Check only the boundaries that protect the existing tests, since a plan changes no code."""
    findings = list(_check_harness_and_test_lists(context))
    # Skip `check_same_tests` if a runner stopped early. An old failing test that the new failures kept from running
    # would look as if it had been fixed.
    is_complete = all(
        reading.complete for comparison in context.comparisons for reading in comparison.current.readings
    )
    if is_complete and not any(finding.severity == "error" for finding in findings):
        findings += check_same_tests(context)
    return list(dict.fromkeys(findings))


def _check_harness_and_test_lists(context: BoundaryContext) -> Iterator[Finding]:
    # Look at the checks' scripts and settings (the harness) first, so that a test which a setting hides is blamed on
    # that setting's line.
    yield from check_same_harness(context)
    for comparison in context.comparisons:
        yield from find_lost_tests(comparison.baseline, comparison.current, context.diff, context.unlock)
    yield from warn_about_unlocked_tests(context)


def _warn_about_unread_code(context: BoundaryContext) -> Iterator[Finding]:
    """Warn about the changed source files that the judge cannot parse, because of their language or their size."""
    diff = context.diff
    code_files = (
        path
        for path in diff.changes
        if find_language(path) or posixpath.splitext(path)[1] in CODE_WITHOUT_RULES
    )
    # Take the files that still exist, and that are not among the parsed ones in `diff.after`.
    if unread := [path for path in code_files if diff.changes[path].new and path not in diff.after]:
        message = (
            f"{format_list(unread)}: the judge has no rules for this code, so it did not look for suppressions, "
            "removed functions or code that knows it is tested, and planted no failure there"
        )
        yield Finding(rule="not-checked", severity="warning", path=unread[0], message=message)
