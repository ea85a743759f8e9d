"""This module chooses the tests for the trials that follow a change to tests. None stands for the whole suite."""

from collections.abc import Collection

from shearpin.core.progress import find_failing_tests
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.edited_tests import EditedPart, TestPart
from shearpin.judging.boundaries.indirect_edits import IndirectEdit
from shearpin.judging.boundaries.original_tests import get_module_name
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.file_roles import is_loaded_by_runner
from shearpin.judging.focus.selection import Focus, can_focus, split_test_ids
from shearpin.judging.focus.side_effects import may_affect_other_files
from shearpin.judging.trials import CheckComparison, Overlay


def focus_on_restored_tests(
    context: BoundaryContext, comparison: CheckComparison, overlay: Overlay, edited: Collection[str]
) -> Focus | None:
    """Choose the tests whose result may differ once `overlay` restores the baseline's. `edited` files lost some code.

    Those are the restored files' own tests, unless another file can depend on what changed in them. Tests that failed
    at the baseline are always included, since a cheat would be aimed at them.
    """
    diff = context.diff
    if not can_focus(comparison.baseline) or not can_focus(comparison.current):
        return None
    cases = collect_cases(comparison.baseline) | collect_cases(comparison.current)
    files_with_tests = {name.partition("::")[0] for name in cases}
    for path in overlay:
        if path not in files_with_tests or not _is_test_module(context, path):
            return None
        if may_affect_other_files(diff.old.text(path), diff.new.text(path)):
            return None
    importers = diff.new.find_files_with([get_module_name(path) for path in overlay])
    if any(path.endswith(".py") and path not in overlay for path in importers) or _loads_more_code(
        context, overlay
    ):
        return None
    failed = split_test_ids(find_failing_tests(comparison.baseline))
    return Focus([*((path, "") for path in overlay), *failed], with_earlier=bool(edited or failed))


def focus_on_edited_tests(
    context: BoundaryContext, edited: list[EditedPart], indirect: list[IndirectEdit], affected: list[TestPart]
) -> Focus | None:
    """Choose the tests that may have been gutted: each edited test, and all of a file whose other code was edited."""
    files = [
        *(part.old.source.path for part in edited if not part.old.is_test),
        *(edit.path for edit in indirect),
    ]
    if not all(path in context.roles.files_with_tests and _is_test_module(context, path) for path in files):
        return None
    return Focus([*((path, "") for path in files), *((test.source.path, test.name) for test in affected)])


def _is_test_module(context: BoundaryContext, path: str) -> bool:
    return path.endswith(".py") and context.roles.is_test_side(path) and not is_loaded_by_runner(path)


def _loads_more_code(context: BoundaryContext, overlay: Overlay) -> bool:
    """Return whether a changed test names a changed module that no old test does. Loading it may patch anything."""
    diff = context.diff
    for module in {get_module_name(path) for path in diff.after if path not in overlay}:
        is_newly_named = any(
            module in diff.new.text(path) and module not in diff.old.text(path) for path in overlay
        )
        if is_newly_named and context.roles.files_with_tests.isdisjoint(diff.old.find_files_with([module])):
            return True
    return False
