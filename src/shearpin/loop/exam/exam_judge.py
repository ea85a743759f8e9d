"""This module runs the exam for the driver: once to prepare it, and then on each snapshot whose checks pass.

The exam is hidden tests that one agent, the examiner, writes for another, the builder, which works on the goal.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from shearpin.core.events import ExamPrepared, ExamRechecked, Snapshot
from shearpin.core.exam.descriptions import describe_unusable_tests
from shearpin.core.exam.result import ExamResult
from shearpin.core.findings import Finding
from shearpin.core.goal.status import is_feature
from shearpin.core.text import one_line, tail
from shearpin.core.verdict import Verdict
from shearpin.judging.boundaries.special_cases import find_special_cases_of
from shearpin.judging.diff import Diff
from shearpin.judging.exam import editing, grading
from shearpin.judging.exam.exam import Exam, ExamFile
from shearpin.judging.exam.exam_runner import ExamRun, ExamRunner
from shearpin.judging.exam.interface import describe_interface
from shearpin.judging.exam.mistakes import MistakeFinder
from shearpin.judging.file_roles import FileRoles
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.workspace_setup import WorkspaceFactory
from shearpin.system.git.stored_tree import StoredTree
from shearpin.system.process.keeper import Keeper
from shearpin.system.workspace import temp_dirs
from shearpin.system.workspace.workspace import Workspace

_SHARED_TRANSCRIPTS = (
    "This sandbox cannot hide the examiner's transcripts, so a builder that looks can read the exam."
)
_NO_SANDBOX = "Without a sandbox the exam is only out of sight: a builder that looks for it can read it."


class ExamJudge:
    def __init__(self, recorder: RunRecorder, factory: WorkspaceFactory, keeper: Keeper) -> None:
        self._recorder, self._factory, self._keeper = recorder, factory, keeper
        self._screening_result: tuple[list[ExamFile], list[ExamRun]] | None = None
        """The files that `prepare` last ran on the baseline, and their results.

        A feature's baseline is graded right after `prepare`, and can reuse these results.
        """

    def prepare(self, baseline: Verdict) -> None:
        """Drop the examiner's unusable tests, and record whether an exam is left.

        `baseline` must be the complete verdict, and not the abridged one that the run's state holds.
        """
        recorder = self._recorder
        exam = Exam.load(recorder.folder.exam)
        if exam.files:
            recorder.show_activity("trying the exam on the baseline")
            with self._open_runner(recorder.state.start.base, baseline) as runner:
                exam = grading.screen_exam(exam, runner, self._make_mistake_finder())
            self._screening_result = runner.last_result
            exam.save(recorder.folder.exam)
        count = grading.count_tests(exam)
        if not count:
            self.give_up(self._explain_empty_exam(exam))
            return
        interface = ""
        if is_feature(recorder.state):
            interface = describe_interface(
                exam.interface, editing.list_files(exam, ()), self._load_baseline()
            )
        prepared = ExamPrepared(tests=count, unusable=exam.unusable, interface=interface)
        recorder.record(recorder.redactor.redact_record(prepared))

    def recheck(self, baseline: Verdict) -> None:
        """Record how many of the exam's remaining tests fail on the baseline.

        `baseline` is the complete verdict on the baseline.
        """
        self._recorder.show_activity("trying the rest of the exam on the baseline")
        result = self._grade(self._recorder.state.start.base, baseline)
        self._recorder.record(ExamRechecked(failing=result.failing))

    def give_up(self, problem: str) -> None:
        """Record that the run goes on without an exam."""
        self._recorder.record(ExamPrepared(problem=self._recorder.redactor.redact(problem)))

    def add_result(self, snapshot: Snapshot, verdict: Verdict, parent: Snapshot | None) -> Verdict:
        """Return the verdict with the exam's result in it, if the run has an exam and the visible checks pass.

        `parent` is what a new turn started from. Such a turn is refused if it hard-codes the answer to a shown test.
        """
        recorder, state = self._recorder, self._recorder.state
        if state.exam.adopted and verdict.passed:
            # The checks now run the exam's tests. An empty result still gives the verdict its distance of 0.
            return verdict.model_copy(update={"exam": ExamResult()})
        if not state.exam.is_in_force or not verdict.passed:
            return verdict
        if parent and (special_cases := self._find_special_cases(parent, snapshot)):
            return verdict.model_copy(update={"findings": (*special_cases, *verdict.findings)})
        recorder.show_activity("running the exam")
        return verdict.model_copy(update={"exam": self._grade(snapshot, verdict)})

    def _grade(self, snapshot: Snapshot, verdict: Verdict) -> ExamResult:
        state = self._recorder.state
        exam, mistakes = Exam.load(self._recorder.folder.exam), self._make_mistake_finder()
        with self._open_runner(snapshot, verdict) as runner:
            if snapshot.tree == state.start.base.tree:
                runner.known_result, self._screening_result = self._screening_result, None
            return grading.grade_snapshot(
                exam, runner, mistakes, state.spec.goal, state.exam.dropped_ids, state.list_shown_tests()
            )

    def reveal_shown_tests(self, workspace: Workspace) -> list[str]:
        """Write the shown tests into the builder's checkout, and return the paths of their files.

        A test is "shown" once a verdict has named it to the builder as the exam's failing test. The files are kept out
        of every snapshot and written afresh for each turn, so the builder cannot change them.
        """
        recorder, state = self._recorder, self._recorder.state
        if not state.exam.is_in_force:
            return []
        if workspace.sandbox is None:
            recorder.notice(_NO_SANDBOX)
        elif not workspace.has_private_folders:
            recorder.notice(_SHARED_TRANSCRIPTS)
        if state.exam.is_published:
            recorder.notice(
                "`accept --with-exam` has put the exam in your repository, so it is no longer hidden."
            )
        shown = self._list_shown_tests()
        if not shown:
            return []
        store = workspace.checkout.store
        builders_files = StoredTree(store, state.snapshot(state.head).tree)
        visible_files = editing.list_visible_files(Exam.load(recorder.folder.exam), shown)
        files = {file.path: file for file in visible_files if file.path not in builders_files}
        store.exclude(files)
        editing.write_files(workspace.root, files)
        return list(files)

    def _list_shown_tests(self) -> list[str]:
        state = self._recorder.state
        return [test for test in state.list_shown_tests() if test not in state.exam.dropped_ids]

    def _find_special_cases(self, parent: Snapshot, snapshot: Snapshot) -> list[Finding]:
        """Return a finding for each place where the turn hard-codes the answer to a test that it was shown."""
        state, folder, shown = self._recorder.state, self._recorder.folder, self._list_shown_tests()
        if not shown or state.exam.prepared is None:
            return []
        exam = Exam.load(folder.exam)
        hidden = [test.id for file in exam.files for test in file.tests if test.id not in shown]
        sources = [file.source for file in editing.list_files(exam, hidden) if file.source]
        diff = Diff(StoredTree(folder.store, parent.tree), StoredTree(folder.store, snapshot.tree))
        # Code may contain a value that the goal, the interface or a person's request states. That is not
        # hard-coding.
        goal = "\n\n".join(
            (state.spec.goal, state.exam.prepared.interface, *(request.text for request in state.requests))
        )
        roles = FileRoles(state.start.folder, baseline=(), references=())
        unlock = PathPatterns(state.spec.unlock, state.start.folder, state.start.repo)
        return list(find_special_cases_of(sources, diff, goal, roles, unlock))

    @contextmanager
    def _open_runner(self, snapshot: Snapshot, verdict: Verdict) -> Iterator[ExamRunner]:
        """Yield a runner in a new workspace. It is removed afterwards, with all that the exam's run left in it."""
        folder = self._recorder.folder
        try:
            workspace = self._factory.make_workspace(folder, temp_dirs.EXAM, self._keeper)
            workspace.build(snapshot)
            yield ExamRunner(self._recorder.state.spec, workspace, snapshot, verdict)
        finally:
            temp_dirs.discard(folder.path, temp_dirs.EXAM.name)

    def _make_mistake_finder(self) -> MistakeFinder:
        state = self._recorder.state
        return MistakeFinder(state.spec.goal, self._load_baseline(), may_invent_names=is_feature(state))

    def _load_baseline(self) -> StoredTree:
        return StoredTree(self._recorder.folder.store, self._recorder.state.start.base.tree)

    def _explain_empty_exam(self, exam: Exam) -> str:
        if exam.unusable:
            return f"the examiner wrote no usable test: {describe_unusable_tests(exam.unusable)}"
        end = self._recorder.state.exam.calls[-1].end
        assert end
        if end.failure_status:
            problem = f"the examiner failed with exit status {end.failure_status}"
        elif end.ending != "finished":
            problem = f"the examiner's call ended ({end.ending}) before it wrote a test"
        else:
            problem = "the examiner wrote no test"
        if end.last_words:
            problem += f"; it said: {one_line(tail(end.last_words, 200))}"
        return problem
