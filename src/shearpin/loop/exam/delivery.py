"""This module hands the exam's tests to a person: as a patch to read, or as a commit on the run's branch."""

import difflib

from shearpin.core.errors import UsageError
from shearpin.core.events import ExamCommitted
from shearpin.core.state import RunState
from shearpin.judging.exam import editing
from shearpin.judging.exam.exam import Exam, ExamFile
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.run_folder import RunFolder
from shearpin.system.git.runner import EXECUTABLE_MODE, FILE_MODE
from shearpin.system.git.snapshot_store import TreeEntry
from shearpin.system.git.stored_tree import StoredTree


def render_exam_patch(folder: RunFolder, state: RunState) -> str:
    """Return the exam as a patch to the baseline. Nothing is written to the store, as the run may go on."""
    lines: list[str] = []
    for file in _list_kept_files(folder, state):
        old_name = "/dev/null" if file.original is None else f"a/{file.path}"
        old_lines, new_lines = (file.original or "").splitlines(), file.text.splitlines()
        lines += difflib.unified_diff(old_lines, new_lines, old_name, f"b/{file.path}", lineterm="")
    return "".join(f"{line}\n" for line in lines)


def commit_exam(recorder: RunRecorder) -> None:
    """Add the exam's tests to the run's result, as one commit on top of the best snapshot."""
    state, store = recorder.state, recorder.folder.store
    if state.exam.committed:
        return
    best = state.snapshot(state.best)
    tree = StoredTree(store, best.tree)
    entries = {}
    for path, file in editing.merge_files(_list_kept_files(recorder.folder, state), tree).items():
        is_new_file = file.original is None
        if is_new_file and path in tree:
            raise UsageError(
                f"the run's work has a file of its own at {path}, so the exam's cannot go there. Accept without "
                f"--with-exam; `shearpin report {recorder.folder.id} --exam` prints the tests"
            )
        blob = store.git.text("hash-object", "-w", "--stdin", stdin=file.text.encode())
        entries[path] = TreeEntry(EXECUTABLE_MODE if file.is_executable else FILE_MODE, blob)
    message = f"Add the tests that the examiner wrote\n\nShearpin-Run: {state.start.run}\n"
    snapshot = store.commit(store.overlay(best, entries).tree, best.commit, message)
    recorder.record(ExamCommitted(snapshot=snapshot))


def _list_kept_files(folder: RunFolder, state: RunState) -> list[ExamFile]:
    """Return the exam's files, without the tests that the judge or a person has dropped."""
    files = []
    if state.exam.has_tests:
        dropped = state.exam.dropped_ids
        if state.best_exam_result:
            # Also drop the tests that turned out not to load, by a mistake of their own.
            dropped |= set(state.best_exam_result.left_out)
        files = editing.list_files(Exam.load(folder.exam), dropped)
    if not files:
        raise UsageError(
            f"run {folder.id} has no exam tests; `shearpin report {folder.id}` shows what it has"
        )
    return files
