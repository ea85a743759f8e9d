"""This module runs the project's test commands on a snapshot, with the files of the exam's hidden tests in place."""

from collections.abc import Sequence
from dataclasses import dataclass

from shearpin.core.events import Snapshot
from shearpin.core.spec import Check, Spec
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.checks.check_runner import CheckRun, CheckRunner
from shearpin.judging.exam import editing
from shearpin.judging.exam.exam import ExamFile
from shearpin.judging.harness.footprint import find_footprint
from shearpin.judging.trials import CheckComparison, unchain_steps
from shearpin.system.git.stored_tree import StoredTree
from shearpin.system.workspace.workspace import Workspace


@dataclass(frozen=True)
class ExamRun:
    """One check's run with the exam, and the same check's result without it."""

    with_exam: CheckRun
    without_exam: CheckResult


def select_test_checks(spec: Spec, verdict: Verdict) -> list[tuple[Check, CheckResult]]:
    """Return the checks that run tests, with their results.

    They are chosen from the `done` checks, or from the `keep` checks if there is no `done` check. If the
    judge can read tests from none of them, it assumes that every `done` check runs tests, or that the
    first `keep` check does.
    """
    pairs = zip(spec.done or spec.keep, verdict.checks or verdict.keeps, strict=True)
    commands = [
        (check, result) for check, result in pairs if check.run and not check.hidden and not check.matches
    ]
    if readable := [(check, result) for check, result in commands if result.has_readable_tests]:
        return readable
    if spec.done:
        return commands
    return commands[:1]


class ExamRunner:
    """Runs the exam on one snapshot, in a workspace that is thrown away afterwards."""

    def __init__(self, spec: Spec, workspace: Workspace, snapshot: Snapshot, verdict: Verdict) -> None:
        """`workspace` has been built from `snapshot`, and `verdict` is the snapshot's verdict without the exam."""
        self._spec, self._workspace, self._snapshot = spec, workspace, snapshot
        self._checks = select_test_checks(spec, verdict)
        self._check_runner = CheckRunner(workspace, spec.budget.check_timeout, input_files={})
        self.tree = StoredTree(workspace.checkout.store, snapshot.tree)
        self.last_result: tuple[list[ExamFile], list[ExamRun]] | None = None
        """The files of the latest run, and what came of it."""
        self.known_result: tuple[list[ExamFile], list[ExamRun]] | None = None
        """Another runner's `last_result` on this snapshot. The next `run` reuses it, if the files match."""

    def run(self, files: Sequence[ExamFile]) -> list[ExamRun]:
        known, self.known_result = self.known_result, None
        if known is None or known[0] != list(files):
            known = list(files), self._run(files)
        self.last_result = known
        return known[1]

    def _run(self, files: Sequence[ExamFile]) -> list[ExamRun]:
        workspace = self._workspace
        workspace.checkout.move(self._snapshot)
        if failure := workspace.set_up(self._spec.setup, self._check_runner.timeout):
            check, result = self._checks[0]
            return [ExamRun(self._check_runner.report_failed_setup(check, *failure), result)]
        editing.write_files(workspace.root, editing.merge_files(files, self.tree))
        return [ExamRun(self._run_check(check, result), result) for check, result in self._checks]

    def _run_check(self, check: Check, result: CheckResult) -> CheckRun:
        workspace = self._workspace
        # The footprint is the tools, scripts and settings that the command is seen to use.
        footprint = find_footprint(check.run, workspace.folder, self.tree, root=str(workspace.origin))
        command = check.run
        if result.has_readable_tests:
            # Run every step of `lint && test`, so that a linter's complaint about the exam does not stop the
            # tests. `unchain_steps` reads only the check and its footprint, so `baseline` and `current` are
            # just fillers.
            comparison = CheckComparison(check, footprint, baseline=result, current=result)
            command, manifests = unchain_steps(comparison, self.tree)
            rewritten = {path: ExamFile(path=path, text=text) for path, text in manifests.items()}
            editing.write_files(workspace.root, rewritten)
        # Only the tests' results matter here, so the check's count and its coverage target are left out.
        return self._check_runner.run(Check(run=command, junit=check.junit), footprint)
