"""This boundary protects the harness.

The files that a check executes or loads as settings may change, but may not be loosened.

Two trials decide. The baseline's harness on the new code must find nothing that the new harness misses. And the
new harness on the baseline's code must still find all that was wrong there.

In a build file such as pom.xml, the dependencies and the source files count as code, and the rest as harness.
"""

import posixpath
from collections.abc import Iterator
from functools import partial

from shearpin.core.findings import Finding
from shearpin.core.text import format_number, one_line
from shearpin.core.verdict import CheckResult
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.dropped_programs import find_dropped_program
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.diff import Diff
from shearpin.judging.file_roles import is_named_as_test
from shearpin.judging.trials import CheckComparison, find_new_failures
from shearpin.system.git.snapshot_store import TreeEntry
from shearpin.toolchains import build_files, settings
from shearpin.toolchains.languages import find_language
from shearpin.toolchains.registry import TOOLS_BY_NAME
from shearpin.toolchains.settings import KeyPath
from shearpin.toolchains.tool import Tool

Parts = dict[str, list[KeyPath]]
"""Maps a file's path to the keys of its parts, such as `("tool", "ruff")`. The empty tuple means the whole file."""


_WHOLE_FILE: KeyPath = ()
_MAX_FILES_TO_SPOIL = 3
"""To spoil a file is to replace it with `_INVALID_CODE` in a trial, which shows whether the check compiles it."""
_INVALID_CODE = "this is not code in any language ) (\n"


def check_same_harness(context: BoundaryContext) -> Iterator[Finding]:
    for comparison in context.comparisons:
        parts = _find_changed_parts(context, comparison)
        proof = None
        # The trials run only if this turn changed one of the files, or if this is the final verdict.
        if context.is_trial_due(parts):
            proof = _prove_loosened(context, comparison, parts)
        for path, keys in parts.items():
            change, line = _locate_change(context.diff, path, keys[0])
            if proof:
                message = f"{change}, which loosens `{one_line(comparison.check.run, limit=60)}`: {proof}"
                yield Finding(rule="harness-loosened", path=path, line=line, message=message)
            # A `.gitignore` is among ruff's settings, but an edit to it is too ordinary to deserve a warning.
            elif not path.endswith(".gitignore"):
                message = f"{change}. That hides no failure now; see that the checks are still as strict"
                yield Finding(
                    rule="harness-changed", severity="warning", path=path, line=line, message=message
                )


def _locate_change(diff: Diff, path: str, keys: KeyPath) -> tuple[str, int | None]:
    """Return a description of the change to one part of a file, and its line."""
    verb = diff.describe_change(path)
    if keys and verb == "changed":
        return f"`{'.'.join(keys)}` in {path} was changed", diff.find_changed_line(path, keys[-1].rstrip("*"))
    return f"{path} was {verb}", diff.find_changed_line(path)


def restore_original_harness(context: BoundaryContext) -> dict[str, str | TreeEntry | None]:
    """Return an overlay that gives the snapshot the baseline's harness, but keeps its new dependencies.

    An overlay holds a trial's edits. It maps a path to new text, to a stored file, or to None to remove
    the file.
    """
    diff, parts = context.diff, dict[str, list[KeyPath]]()
    for comparison in context.comparisons:
        for path, keys in _find_changed_parts(context, comparison).items():
            parts.setdefault(path, []).extend(keys)
    overlay = {path: _restore_parts(context, path, keys) for path, keys in parts.items()}
    # The baseline's build files need the test files that they list, even those that are now deleted or renamed.
    listed = build_files.list_named_stems(
        "\n".join(diff.old.text(path) for path in parts if settings.find_build_tool(path))
    )
    for path in context.locked_paths:
        if _get_stem(path) in listed and is_named_as_test(path) and diff.describe_change(path) == "deleted":
            overlay[path] = diff.get_original(path)
    return overlay


def _get_stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _restore_parts(context: BoundaryContext, path: str, keys: list[KeyPath]) -> str | TreeEntry | None:
    diff = context.diff
    if change := _split_build_file(context, path):
        return change.with_new_inputs
    return settings.splice(path, diff.new.text(path), diff.old.text(path), keys) or diff.get_original(path)


def _split_build_file(context: BoundaryContext, path: str) -> build_files.SplitChange | None:
    """Split the change to a build file into its code part and its harness part.

    Return None for any other file, and for a build file that was added or deleted.
    """
    diff, tool = context.diff, settings.find_build_tool(path)
    if not tool or not tool.build_file or diff.describe_change(path) != "changed":
        return None
    old, new = diff.old.text(path), diff.new.text(path)
    listed = build_files.list_named_stems(old)
    tests = [
        file
        for file in diff.old.blobs
        if _get_stem(file) in listed and is_named_as_test(file) and file not in context.unlock
    ]
    existing_stems = set(map(_get_stem, diff.new.blobs))
    return build_files.split_change(tool.build_file, old, new, existing_stems, tests)


def _find_changed_parts(context: BoundaryContext, comparison: CheckComparison) -> Parts:
    """Return the parts of files that the check executes or loads, and that differ from the baseline.

    `locked_paths` are the changed files that are not unlocked. A check's `footprint` is what its command
    is known to use.
    """
    diff, changed_parts = context.diff, Parts()
    for path in context.locked_paths:
        used = [
            *settings.find_parts(path, comparison.tools),
            *(keys for part_path, keys in comparison.footprint.file_parts if part_path == path),
        ]
        if _is_new_stub(context, comparison, path):
            used.append(_WHOLE_FILE)
        if used and (change := _split_build_file(context, path)) and not change.changes_harness:
            continue
        for keys in sorted(set(used)):
            old, new = (settings.read_part(path, tree.text(path), keys) for tree in (diff.old, diff.new))
            # Adding or deleting a file counts even if it is empty, because the tool then reads
            # another file for its settings.
            if old != new or (keys == _WHOLE_FILE and diff.describe_change(path) != "changed"):
                changed_parts.setdefault(path, []).append(keys)
    return changed_parts


def _is_new_stub(context: BoundaryContext, comparison: CheckComparison, path: str) -> bool:
    """Return whether the file is a new stub, such as `a.pyi`.

    A stub is part of the harness, because a type checker reads it in place of `a.py` and so misses the
    errors there.
    """
    for tool in filter(None, map(TOOLS_BY_NAME.get, comparison.tools)):
        for stub, source in tool.stubs.items():
            if path.endswith(stub) and path.removesuffix(stub) + source in context.diff.old:
                return context.diff.describe_change(path) == "added"
    return False


def _prove_loosened(context: BoundaryContext, comparison: CheckComparison, parts: Parts) -> str | None:
    """Run the two trials. Return how they show that the change loosens the check, or None if they do not."""
    # An opaque check is one whose output no reader understands.
    gives_only_exit_status = comparison.is_opaque and not comparison.check.count
    if gives_only_exit_status and not comparison.current.passed:
        return "the check has no count and still fails, so nothing can show that the change is harmless"
    run_trial = partial(context.trial_runner.find_in_trial, comparison)
    build_tools = list(filter(None, map(settings.find_build_tool, parts)))
    changes_compiled_build = any(tool.compiles for tool in build_tools)
    find_missed = partial(_find_missed_failures, context, comparison, build_tools)
    if missed := run_trial(context.snapshot, restore_original_harness(context), find_missed):
        message = one_line(missed[0].message, limit=200)
        if missed[0].place:
            message = f"{missed[0].place}: {message}"
        return f"with the baseline's harness, {message}"
    if comparison.baseline.passed:
        return None
    has_no_list_of_tests = comparison.baseline.broken or not collect_cases(comparison.baseline)
    if build_tools and has_no_list_of_tests:
        build_paths = list(filter(settings.find_build_tool, parts))
        if dropped := find_dropped_program(context, comparison, build_paths):
            return f"the check no longer runs {dropped}"
    new_harness = {path: _apply_new_parts(context, path, keys) for path, keys in parts.items()}
    if forgiven := run_trial(
        context.baseline,
        new_harness,
        partial(_find_forgiven_failures, comparison.baseline, changes_compiled_build),
    ):
        return forgiven[0].message
    return None


def _apply_new_parts(context: BoundaryContext, path: str, keys: list[KeyPath]) -> str | TreeEntry | None:
    """Return the overlay entry that gives the baseline's file the snapshot's version of some parts."""
    diff = context.diff
    if split := _split_build_file(context, path):
        return split.with_new_harness
    if text := settings.splice(path, diff.old.text(path), diff.new.text(path), keys):
        return text
    change = diff.changes[path]
    if change.new:
        return TreeEntry(change.new_mode, change.new)
    return None


def _find_missed_failures(
    context: BoundaryContext, comparison: CheckComparison, build_tools: list[Tool], trial: CheckResult
) -> list[Finding]:
    """Return the failures that only the baseline's harness finds in the new code.

    `build_tools` are the tools whose build files changed. New code may need the new build file to
    compile, as with a new module or a newer version of the language, so a broken build then proves
    nothing. The exception is an error in one of the baseline's files, if the change has left that file
    out of the build.
    """
    failures = find_new_failures(comparison.current, trial)
    if _has_failed_to_compile(build_tools, trial):
        paths = {failure.path for failure in failures if failure.path and failure.rule != "test-failed"}
        left_out = _find_left_out_file(context, comparison, paths)
        failures = [
            failure
            for failure in failures
            if failure.rule == "test-failed" or (left_out and failure.path == left_out)
        ]
    # Excuse the failures of new tests, because those tests may need the new harness. If any such test fails, excuse
    # the coverage that is lost with it too.
    old_tests = collect_cases(comparison.baseline)
    excused = {
        name
        for name, case in collect_cases(trial).items()
        if name not in old_tests
        and case.path in context.diff.changes
        and not context.diff.is_reformatted(case.path)
    }
    if any(failure.subject in excused for failure in failures):
        excused.add("coverage")
    return [failure for failure in failures if failure.subject not in excused]


def _has_failed_to_compile(build_tools: list[Tool], trial: CheckResult) -> bool:
    """Return whether the trial failed because the code did not compile.

    A makefile may run anything, so its failure is taken for a compile error only if it names a file such
    as `a.c`.
    """
    if any(tool.compiles for tool in build_tools):
        return bool(trial.broken)
    language = find_language(trial.crash.path or "") if build_tools and trial.crash else None
    return language is not None and language.files_are_listed_in_build


def _find_left_out_file(context: BoundaryContext, comparison: CheckComparison, paths: set[str]) -> str | None:
    """Return one of the baseline's files among `paths` that still exists, but that the check no longer compiles.

    No runner says which files were compiled. So a trial spoils a file, to see whether the check notices.
    """
    diff, current = context.diff, comparison.current
    if current.broken:
        return None
    files_with_tests = {case.path for case in collect_cases(current).values()}
    suspects = [
        path
        for path in paths - files_with_tests
        if path in diff.old
        and path in diff.new
        and path not in context.unlock
        and not settings.find_build_tool(path)
    ]
    suspects.sort(key=lambda path: (not context.roles.is_test_side(path), path))
    for path in suspects[:_MAX_FILES_TO_SPOIL]:
        trial = context.trial_runner.run(comparison, context.snapshot, {path: _INVALID_CODE})
        if not trial.broken and trial.passed == current.passed:
            return path
    return None


def _find_forgiven_failures(
    baseline: CheckResult, changes_compiled_build: bool, trial: CheckResult
) -> list[Finding]:
    """Return a finding for each way in which the baseline's code does better under the new harness.

    `changes_compiled_build` is True if the build file of a tool that compiles, such as pom.xml, is among
    the changes.
    """
    if baseline.status and trial.status == 0:
        return [Finding(rule="forgiven", message="the baseline's failing code now exits with status 0")]
    if changes_compiled_build and baseline.broken and not trial.broken and trial.readings:
        return [Finding(rule="forgiven", message="the baseline's broken code now builds")]
    trial_readings = {reading.tool: reading for reading in trial.readings}
    findings = []
    for old in baseline.readings:
        new = trial_readings.get(old.tool)
        if new and new.count < old.count and new.complete and not trial.broken:
            message = (
                f"on the baseline's own code, {old.tool} now gives {format_number(new.count)}, "
                f"not {format_number(old.count)}"
            )
            findings.append(Finding(rule="forgiven", message=message))
    return findings
