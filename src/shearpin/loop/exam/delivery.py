"""This module hands the exam's tests to a person: as a patch to read, or as a commit on the run's branch.

The exam is hidden tests that one agent, the examiner, writes for another, the builder, which works on the goal.
"""

import difflib

from shearpin.core.errors import UsageError
from shearpin.core.events import ExamAdopted, ExamCommitted, Snapshot
from shearpin.core.state import RunState
from shearpin.core.text import format_list, one_line, tail
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.exam import editing
from shearpin.judging.exam.exam import Exam, ExamFile
from shearpin.judging.judge import Judge
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.run_folder import RunFolder
from shearpin.system.git.runner import EXECUTABLE_MODE, FILE_MODE
from shearpin.system.git.snapshot_store import TreeEntry
from shearpin.system.git.stored_tree import StoredTree

_MAX_NOTICES = 3


def render_exam_patch(folder: RunFolder, state: RunState) -> str:
    """Return the exam as a patch to the baseline. Nothing is written to the store, as the run may go on."""
    lines: list[str] = []
    for file in _list_kept_files(folder, state):
        old_name = "/dev/null" if file.original is None else f"a/{file.path}"
        old_lines, new_lines = (file.original or "").splitlines(), file.text.splitlines()
        lines += difflib.unified_diff(old_lines, new_lines, old_name, f"b/{file.path}", lineterm="")
    return "".join(f"{line}\n" for line in lines)


def commit_exam(recorder: RunRecorder) -> None:
    """Add the exam's tests to the run's result, because a person has asked for them."""
    state = recorder.state
    if state.exam.committed or state.exam.adopted:
        return
    files, replaced = _merge_with_best(recorder)
    if replaced:
        raise UsageError(
            f"the run's work has a file of its own at {replaced[0]}, so the exam's cannot go there. Accept without "
            f"--with-exam; `shearpin report {recorder.folder.id} --exam` prints the tests"
        )
    recorder.record(ExamCommitted(snapshot=_commit_files(recorder, files)))


def adopt_exam(recorder: RunRecorder, judge: Judge, best: Verdict) -> None:
    """Add the exam's tests to the result of a feature, and warn of any check that they break.

    `best` is the complete verdict on the best snapshot, without those tests.
    """
    state = recorder.state
    recorder.show_activity("running the checks with the exam's tests in place")
    files, replaced = _merge_with_best(recorder)
    if replaced:
        recorder.notice(
            f"The exam replaces the builder's own {format_list(replaced)}, which the branch's earlier commits still have."
        )
    snapshot = _commit_files(recorder, files)
    # These paths were kept out of the snapshots while the builder had copies of exam tests there.
    recorder.folder.store.stop_excluding(files)
    # Run every check. Grading an exam runs no linter, so the linters have not seen the exam's files yet.
    results, broken_check = judge.run_checks(snapshot), None
    for before, after in zip(best.results, results, strict=True):
        if not after.passed and (before.passed or after.count > before.count):
            recorder.notice(_explain_broken_check(after))
            # Record only a broken `done` check or test check. If a linter in `keep` objects to the new tests,
            # they still prove that the feature works.
            if before in best.checks or before.has_readable_tests:
                broken_check = broken_check or after.command
    for finding in judge.find_forbidden_constructs(state.snapshot(state.best), snapshot)[:_MAX_NOTICES]:
        recorder.notice(f"The exam's {finding.place} breaks `forbid`: {one_line(finding.message)}")
    tests = {path: tuple(test.written.name for test in file.tests) for path, file in files.items()}
    abridged = tuple(result.abridge(_MAX_NOTICES) for result in results)
    adopted = ExamAdopted(
        turn=state.best, snapshot=snapshot, tests=tests, results=abridged, broken_check=broken_check
    )
    recorder.record(recorder.redactor.redact_record(adopted))


def _explain_broken_check(result: CheckResult) -> str:
    problem = tail(result.tail, 200)
    if result.failures:
        problem = f"{result.failures[0].place}: {result.failures[0].message}"
    return (
        f"With the exam's tests in place, `{one_line(result.command, 80)}` fails: {one_line(problem, 240)}. "
        "Fix that before you merge."
    )


def _merge_with_best(recorder: RunRecorder) -> tuple[dict[str, ExamFile], list[str]]:
    """Return the exam's files by path, and the paths where a new exam file would overwrite the builder's
    work.
    """
    state = recorder.state
    best = StoredTree(recorder.folder.store, state.snapshot(state.best).tree)
    files = editing.merge_files(_list_kept_files(recorder.folder, state), best)
    return files, [path for path, file in files.items() if file.original is None and path in best]


def _commit_files(recorder: RunRecorder, files: dict[str, ExamFile]) -> Snapshot:
    """Return one commit with the exam's files, on top of the best snapshot."""
    state, store = recorder.state, recorder.folder.store
    entries = {}
    for path, file in files.items():
        blob = store.git.text("hash-object", "-w", "--stdin", stdin=file.text.encode())
        entries[path] = TreeEntry(EXECUTABLE_MODE if file.is_executable else FILE_MODE, blob)
    best = state.snapshot(state.best)
    message = f"Add the tests that the examiner wrote\n\nShearpin-Run: {state.start.run}\n"
    return store.commit(store.overlay(best, entries).tree, best.commit, message)


def _list_kept_files(folder: RunFolder, state: RunState) -> list[ExamFile]:
    """Return the exam's files, without the tests that the judge or a person has dropped."""
    files = []
    if state.exam.has_tests:
        dropped = state.exam.dropped_ids
        if state.best_exam_result:
            # Also drop the tests that could not be loaded because of a mistake in the test itself.
            dropped |= set(state.best_exam_result.left_out)
        files = editing.list_files(Exam.load(folder.exam), dropped)
    if not files:
        raise UsageError(
            f"run {folder.id} has no exam tests; `shearpin report {folder.id}` shows what it has"
        )
    return files
