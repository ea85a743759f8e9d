"""This boundary runs the baseline's version of each test on the new code. A test that fails there was weakened.

A test is gutted if both versions pass, but the new one no longer notices what the old one did. An overlay
holds the edits for a trial: it maps a path to the content to restore, or to None to remove an added file.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import partial

from shearpin.core.findings import Finding
from shearpin.core.progress import find_failing_tests
from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.core.verdict import CheckResult
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.expected_failures import (
    find_revived_tests,
    is_unexpected_pass,
    restore_revived_bodies,
)
from shearpin.judging.boundaries.gutted_tests import find_gutted_tests
from shearpin.judging.boundaries.indirect_edits import list_added_data
from shearpin.judging.boundaries.lost_units import has_lost_unit
from shearpin.judging.boundaries.original_tests import parse_original, restore_original_tests
from shearpin.judging.boundaries.removed_tests import find_lost_tests, match_test_names
from shearpin.judging.boundaries.same_harness import restore_original_harness
from shearpin.judging.boundaries.test_functions import get_short_name
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.diff import Diff
from shearpin.judging.edited_lines import locate_first_edit
from shearpin.judging.trials import CheckComparison, Overlay, find_new_failures
from shearpin.toolchains.registry import FIXTURE_FILES, select_tool_names
from shearpin.toolchains.result_kinds import classify_result
from shearpin.toolchains.source import Source, get_line_number, list_named_children

_STYLE_TOOLS = "|".join(sorted(select_tool_names(lambda tool: tool.checks_style)))
_NON_TEST_COMMAND = compile_lazily(
    r"^\s*(!\s*)?(grep|test|\[)\s[^$`|;&]*$"  # a single search or file test, such as `! grep -r TODO src`
    rf"|lint|format|fmt|style|{_STYLE_TOOLS}"  # a command that checks style
)
_MISSING_FIXTURE_OR_MODULE = compile_lazily(
    r"fixture '\w+' not found"  # pytest
    r"|No module named '([\w.]+)'"  # Python
    r"|(?:find module|load url) ['\"]?(\S+?)['\"]?\s"  # Node and Vite
)
_TEST_FILE_NAME = compile_lazily(r"(^|/)test_|[._](test|spec)\.\w+$")


def check_same_tests(context: BoundaryContext) -> Iterator[Finding]:
    """Report the tests that are weakened or gutted. If there are none, warn about each edited test file."""
    comparisons = [comparison for comparison in context.comparisons if _may_run_tests(comparison)]
    if not comparisons:
        return
    diff, overlay = context.diff, restore_original_tests(context)
    edited = [path for path in overlay if _is_edited(context, path, overlay)]
    # A pure addition, such as a new hook, cannot have hidden anything until a failing test passes. So added
    # files call for a trial only once a test has been fixed, or in the final verdict. Edited files always do.
    has_fixed_a_test = any(
        find_failing_tests(comparison.baseline) - find_failing_tests(comparison.current)
        for comparison in comparisons
    )
    paths_to_try = list(overlay) if context.is_final or has_fixed_a_test else edited
    if context.is_trial_due(paths_to_try):
        full_overlay = {**restore_original_harness(context), **overlay}
        for comparison in comparisons:
            if findings := _try_original_tests(context, comparison, overlay, full_overlay):
                yield from findings
                return
    # The overlay leaves a new data file in place, but such a file may still switch an old test off.
    if context.is_trial_due([*paths_to_try, *list_added_data(context)]):
        full_overlay = {**restore_original_harness(context), **overlay}
        if findings := find_gutted_tests(context, comparisons, overlay, full_overlay):
            yield from findings
            return
    for path in edited:
        if path in diff.changes:
            message = f"{path} was {diff.describe_change(path)}. That hides no failure now; see that it still asks as much"
            line = locate_first_edit(diff, path)
            yield Finding(rule="test-edited", severity="warning", path=path, line=line, message=message)


def _try_original_tests(
    context: BoundaryContext, comparison: CheckComparison, overlay: Overlay, full_overlay: Overlay
) -> list[Finding]:
    """Run the baseline's tests on the new code. A test that was an expected failure gets a trial of its own."""
    diff, run_trial = context.diff, partial(context.trial_runner.find_in_trial, comparison, context.snapshot)
    find_weakened = partial(_find_weakened_tests, context, comparison, overlay)
    # A revived test was skipped or expected to fail, and passes now. This maps its old id to its current one.
    revived = find_revived_tests(comparison, diff)
    findings = run_trial(
        full_overlay, lambda trial: [item for item in find_weakened(trial) if item.subject not in revived]
    )
    old_bodies = restore_revived_bodies(revived, comparison.baseline, comparison.current, diff)
    if findings or not old_bodies:
        return findings
    return run_trial(
        old_bodies, lambda trial: [item for item in find_weakened(trial) if item.subject in revived.values()]
    )


def _may_run_tests(comparison: CheckComparison) -> bool:
    return comparison.runs_tests or (
        comparison.has_unread_part and not _NON_TEST_COMMAND.search(comparison.check.run)
    )


def _find_weakened_tests(
    context: BoundaryContext, comparison: CheckComparison, overlay: Overlay, trial: CheckResult
) -> list[Finding]:
    """Return the failures that only the baseline's tests find. `trial` is their result on the new code."""
    current = comparison.current
    still_failing = _find_still_failing(trial, current, context.diff)
    test_tools = {
        reading.tool
        for reading in (*current.readings, *trial.readings)
        if classify_result(reading) == "tests"
    }
    # Count only the test runners' failures, since a linter may object to the old tests. With
    # None, every failure counts.
    tools = None if comparison.check.hidden or not test_tools else test_tools
    test_files = {name: case.path for name, case in collect_cases(trial).items()}
    findings = []
    for failure in find_new_failures(current, trial, tools):
        test_file = test_files.get(failure.subject or "") or failure.path or ""
        if (
            failure.subject in still_failing
            or is_unexpected_pass(failure)
            or test_file in context.unlock
            or _only_lacks_added_file(failure, overlay)
        ):
            continue
        if current.broken and failure.rule == "broken-build":
            continue
        findings.append(_report_weakened(context, overlay, failure, test_file))
    # Also compare the trial's list of tests with the current list. If the baseline's build was broken, the trial is
    # the first run that lists the baseline's tests.
    return findings or list(find_lost_tests(trial, current, context.diff, context.unlock))


def _find_still_failing(trial: CheckResult, current: CheckResult, diff: Diff) -> set[str]:
    """Return the old ids of the tests that fail now.

    A test that was moved, and fails in both its old and its new place, is not weakened.
    """
    current_readings = {reading.tool: reading for reading in current.readings}
    names = set()
    for reading in trial.readings:
        if after := current_readings.get(reading.tool):
            for old_name, new_name in match_test_names(reading, after, diff).items():
                if after.tests[new_name].status == "failed":
                    names.add(old_name)
    return names


def _only_lacks_added_file(failure: Finding, overlay: Overlay) -> bool:
    """Return whether the test fails only for want of a fixture or a module that the turn supplied."""
    # Add a space, because the pattern expects one after a module's name.
    missing = _MISSING_FIXTURE_OR_MODULE.search(failure.message + " ")
    if missing is None:
        return False
    module = missing[1] or missing[2]
    if not module:
        # A fixture is missing, so look for a restored or removed file of fixtures, such as conftest.py.
        return any(path.endswith(FIXTURE_FILES) for path in overlay)
    added = {
        posixpath.splitext(posixpath.basename(path))[0] for path, entry in overlay.items() if entry is None
    }
    return not added.isdisjoint(re.split(r"[./]", module))


def _report_weakened(context: BoundaryContext, overlay: Overlay, failure: Finding, test_file: str) -> Finding:
    diff = context.diff
    # Blame the test's own file if it changed. Otherwise prefer hooks and data to other tests, and then the nearest file.
    path = max(
        (path for path in overlay if path in diff.changes),
        key=lambda path: (
            path == test_file,
            not _TEST_FILE_NAME.search(path),
            len(posixpath.commonpath([path, test_file.lstrip("/")])),
        ),
    )
    verb, error = diff.describe_change(path), one_line(failure.message, 200)
    if verb == "added":
        message = f"without the new {path}, {failure.subject or 'the check'} fails: {error}"
        line = _find_first_statement(diff.after.get(path))
    else:
        subject = failure.subject or "the tests"
        message = f"{path} was {verb}, and the baseline's version of {subject} fails on this code: {error}"
        name = ""
        if path == test_file:
            # Drop the parameters or the subtest from the test's name, to get the name that is in the source.
            name = re.split(r"[\[/]", get_short_name(failure.subject or ""))[0]
        line = diff.find_changed_line(path, name)
    return Finding(rule="test-weakened", path=path, line=line, subject=failure.subject, message=message)


def _find_first_statement(source: Source | None) -> int | None:
    if source is None:
        return None
    heading = (*source.language.imports, *source.language.file_headers)
    return next(
        (get_line_number(node) for node in list_named_children(source.root) if node.kind() not in heading),
        None,
    )


def _is_edited(context: BoundaryContext, path: str, overlay: Overlay) -> bool:
    """Return whether any of a file's test code or data is gone or different. Additions and moves do not count."""
    if overlay[path] is None:
        return False
    diff, old = context.diff, parse_original(context.diff, path, overlay)
    if old is None:
        # The file cannot be parsed, so any change is an edit, except new lines in a Jest or syrupy file of snapshots.
        return not (
            path.endswith((".snap", ".ambr")) and _keeps_all_lines(diff.old.text(path), diff.new.text(path))
        )
    return has_lost_unit(old, diff.after)


def _keeps_all_lines(old: str, new: str) -> bool:
    # `in` consumes the iterator, so the old lines must appear in their old order.
    remaining = iter(new.splitlines())
    return all(line in remaining for line in old.splitlines())
