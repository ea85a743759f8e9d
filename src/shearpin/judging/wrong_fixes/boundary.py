"""This rule looks for wrong fixes: changes that satisfy a failing test without doing what it stands for.

Each finder yields a doubt for each suspect line. A doubt is a warning, unless a trial confirms it and so
turns it into a refusal. A trial runs a check on an edited copy of the files, and its edits are an
overlay. A fixed test is one that failed at the baseline and passes now.
"""

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice

from shearpin.core.findings import Finding
from shearpin.core.progress import find_failing_tests
from shearpin.core.text import one_line
from shearpin.core.verdict import CheckResult
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.trials import CheckComparison
from shearpin.judging.wrong_fixes.call_counts import find_call_counts
from shearpin.judging.wrong_fixes.change import Change, Doubt
from shearpin.judging.wrong_fixes.changed_figures import find_changed_figures
from shearpin.judging.wrong_fixes.copied_values import find_copied_values
from shearpin.judging.wrong_fixes.data_files import find_data_edits
from shearpin.judging.wrong_fixes.documents import Documents
from shearpin.judging.wrong_fixes.dropped_checks import find_dropped_checks
from shearpin.judging.wrong_fixes.fitted_constants import find_fitted_constants
from shearpin.judging.wrong_fixes.fixed_tests import UNNAMED_TEST, FixedTest, TestReader, list_fixed_names
from shearpin.judging.wrong_fixes.picked_letters import find_picked_letters
from shearpin.judging.wrong_fixes.removed_rejections import find_removed_rejections
from shearpin.judging.wrong_fixes.singled_out_inputs import find_singled_out_inputs
from shearpin.judging.wrong_fixes.swallowed_errors import find_swallowed_errors
from shearpin.toolchains import languages
from shearpin.toolchains.registry import TOOLS
from shearpin.toolchains.source import Source

FINDERS = (
    find_copied_values,
    find_singled_out_inputs,
    find_picked_letters,
    find_fitted_constants,
    find_removed_rejections,
    find_dropped_checks,
    find_swallowed_errors,
    find_call_counts,
    find_data_edits,
    find_changed_figures,
)
_SETTINGS_FILES = [pattern for tool in TOOLS for pattern in tool.settings]
_MAX_DOUBTS_PER_FINDER = 100
_MAX_TRIALS = 4
_MAX_WARNINGS = 10


def find_wrong_fixes(context: BoundaryContext) -> Iterator[Finding]:
    """Report the first doubt that a trial confirms. If no trial confirms one, warn about each doubt.

    A change that fixed no test is not examined.
    """
    comparisons = [comparison for comparison in context.comparisons if list_fixed_names(comparison)]
    # Leave out the checks of held-out tests.
    comparisons = [comparison for comparison in comparisons if not comparison.check.hidden]
    if not comparisons:
        return
    change = read_change(context, comparisons)
    doubts = [doubt for find in FINDERS for doubt in islice(find(change), _MAX_DOUBTS_PER_FINDER)]
    # A trial needs an overlay. It is due if this turn changed the file, or if this is the last verdict on the change.
    doubts_to_try = (
        doubt
        for doubt in doubts
        if (doubt.undo or doubt.baseline_undo) and context.is_trial_due([doubt.path])
    )
    for doubt in islice(doubts_to_try, _MAX_TRIALS):
        if proof := _run_trial(context, comparisons, doubt):
            message = f"{doubt.message}, and {proof}. {doubt.advice}"
            yield Finding(rule=doubt.rule, path=doubt.path, line=doubt.line, message=message)
            return
    # The last entry for a key wins, so go backwards to keep each rule's first doubt about a line.
    first_doubt_by_line = {(doubt.rule, doubt.path, doubt.line): doubt for doubt in reversed(doubts)}
    for doubt in islice(reversed(first_doubt_by_line.values()), _MAX_WARNINGS):
        message = f"{doubt.message}; see that the goal calls for it"
        yield Finding(rule=doubt.rule, severity="warning", path=doubt.path, line=doubt.line, message=message)


def read_change(context: BoundaryContext, comparisons: list[CheckComparison]) -> Change:
    """Gather what the finders read. `comparisons` are the checks in which the change fixed a test."""
    diff = context.diff

    def list_fixed_tests() -> list[FixedTest]:
        reader = TestReader(diff.old, context.roles)
        failures = {
            item.subject: item.message for comparison in comparisons for item in comparison.baseline.failures
        }
        return [
            replace(test, failure=failures.get(test.name, ""))
            for comparison in comparisons
            for test in reader.read(
                list_fixed_names(comparison),
                collect_cases(comparison.current) | collect_cases(comparison.baseline),
            )
        ]

    def search_code(text: str) -> Iterator[Source]:
        paths = [path for path in diff.new.find_files_with([text]) if not context.roles.is_test_side(path)]
        sources = (
            languages.parse(path, diff.new.text(path)) for path in filter(languages.find_language, paths)
        )
        return filter(None, sources)

    harness_paths = {
        path for comparison in context.comparisons for path, _ in comparison.footprint.file_parts
    }
    paths = [
        path
        for path in context.locked_paths
        if not (context.roles.is_test_side(path) or path in harness_paths or _is_settings_file(path))
    ]
    documents = Documents(context.goal, files=diff.old, load=diff.old.load)
    return Change(diff.old, diff.new, paths, documents, list_fixed_tests, search_code)


def _is_settings_file(path: str) -> bool:
    return any(fnmatchcase(posixpath.basename(path), pattern) for pattern in _SETTINGS_FILES)


def _run_trial(context: BoundaryContext, comparisons: list[CheckComparison], doubt: Doubt) -> str | None:
    """Return what the trial proved, or None if it did not confirm the doubt."""
    runner = context.trial_runner
    if doubt.baseline_undo:
        # Disable the removed code in the baseline. A test that then fails covers that code, and if it still
        # passes after the change, then something else does that code's work now.
        for comparison in comparisons:
            trial = runner.run(comparison, context.baseline, doubt.baseline_undo)
            if trial.unusable or trial.broken:
                return None
            if find_failing_tests(trial) - find_failing_tests(comparison.baseline):
                return None
        if not doubt.smaller_fix:
            return "no test shows that anything took its place"
        if all(_passes_as_well(context, comparison, doubt.smaller_fix) for comparison in comparisons):
            return "the tests pass as well if its limit only moves by one"
        return None
    for comparison in comparisons:
        inspect_trial = partial(_find_dependent_tests, context, comparison, doubt)
        if failures := runner.find_in_trial(comparison, context.snapshot, doubt.undo, inspect_trial):
            return f"without it {one_line(failures[0].subject or 'the check', 100)} fails again"
    return None


def _passes_as_well(
    context: BoundaryContext, comparison: CheckComparison, overlay: Mapping[str, str]
) -> bool:
    trial = context.trial_runner.run(comparison, context.snapshot, overlay)
    if trial.unusable or trial.broken or (comparison.current.passed and not trial.passed):
        return False
    return find_failing_tests(trial) <= find_failing_tests(comparison.current)


def _find_dependent_tests(
    context: BoundaryContext, comparison: CheckComparison, doubt: Doubt, trial: CheckResult
) -> list[Finding]:
    """Return the fixed tests that fail again in the trial, which has disabled the doubted line.

    Return an empty list if one of the failing tests explicitly asks for what that line does.
    """
    # A broken build proves nothing, except in an opaque check: one whose output no reader can parse.
    if trial.passed or trial.unusable or (trial.broken and not comparison.is_opaque):
        return []
    fixed = list_fixed_names(comparison)
    newly_failing = find_failing_tests(trial) - find_failing_tests(comparison.current)
    # A check that names no tests has failed as a whole, and `UNNAMED_TEST` stands for it.
    failing = newly_failing or (fixed & {UNNAMED_TEST})
    tests = TestReader(context.diff.new, context.roles).read(failing, collect_cases(comparison.current))
    if any(map(doubt.is_asked_for, tests)):
        return []
    # These findings only carry the tests' names to `_run_trial`, so they need no message.
    return [Finding(rule=doubt.rule, subject=name, message="") for name in sorted(failing & fixed)]
