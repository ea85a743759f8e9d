"""This module runs the commands of a tick.

There are three kinds: the spec's `until` command, the fetch of the spec's `ref`, and the checks. The loop
ends once `until` passes.

A tick is one round of a standing loop.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.digests import digest
from shearpin.core.errors import Interrupted, MachineError
from shearpin.core.events import Snapshot
from shearpin.core.measuring.comparison import meets_target
from shearpin.core.spec import Spec
from shearpin.core.text import one_line, tail
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.checks.failure_signature import compute_signature
from shearpin.judging.judge import Judge
from shearpin.judging.measuring import standalone
from shearpin.judging.request import JudgeRequest
from shearpin.loop.measuring import make_sampler
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.workspace_setup import WorkspaceFactory, check_paths
from shearpin.standing.state import TickFailure, TrackedRun
from shearpin.system.files import remove
from shearpin.system.git import fetch
from shearpin.system.git.repository import Repository
from shearpin.system.network.refusals import locate_list
from shearpin.system.process.keeper import Keeper
from shearpin.system.process.output_capture import OutputCapture
from shearpin.system.workspace import temp_dirs
from shearpin.system.workspace.workspace import Workspace

_MAX_OUTPUT_BYTES = 100_000
_MAX_MARKS = 200
"""A mark is a digest that identifies one failure. A check with more failures gets one mark in all."""


@dataclass(frozen=True)
class TickChecks:
    spec: Spec
    repo: Repository
    workspaces: WorkspaceFactory
    keeper: Keeper

    @classmethod
    def create(cls, cwd: Path, spec: Spec, repo: Repository, keeper: Keeper) -> "TickChecks":
        folder = repo.locate_subfolder(cwd)
        check_paths(spec, repo, folder)
        return cls(spec, repo, WorkspaceFactory.inspect(spec, repo, folder), keeper)

    @property
    def uncommitted_paths(self) -> set[str]:
        """The paths that the user has changed and not committed, except for the spec's file."""
        paths = {*self.workspaces.tree_status.changed, *self.workspaces.tree_status.removed}
        if self.spec.source:
            paths -= set(self.repo.list_tracked_names(self.spec.source))
        return paths

    def is_missing_from_commit(self, run: TrackedRun, commit: str) -> bool:
        """Return True if the run's work was applied to the user's checkout, but has not reached the judged commit."""
        if not (run.applied and run.failure and run.failure.commit == commit):
            return False
        return not self.uncommitted_paths.isdisjoint(run.applied) or self.repo.head() != commit

    def does_until_pass(self, until: str) -> bool:
        status, output = self._run_as_user(["/bin/sh", "-c", until])
        if status is None:
            raise MachineError(f"until: `{one_line(until, 80)}` timed out")
        if status in (126, 127):  # The shell's statuses for "not executable" and "not found".
            raise MachineError(f"until: `{one_line(until, 80)}` cannot start: {one_line(tail(output, 200))}")
        return status == 0

    def find_commit(self, ref: str | None, known_commit: str | None) -> str:
        """Return the commit to judge: the tip of `ref` after fetching it, or else HEAD."""
        if not ref:
            return self.repo.head()
        return fetch.fetch_latest_commit(self.repo, ref, known_commit, self._run_as_user)

    def judge_commit(self, commit: str, scratch: RunFolder) -> tuple[Verdict, list[str]]:
        """Judge a commit in a new checkout, with no cached verdicts.

        Return the verdict, and advice for the user if the sandbox was in the way of a check.
        """
        try:
            base = self.workspaces.store_commit(scratch, commit)
            workspace = self.workspaces.make_workspace(scratch, temp_dirs.JUDGE, self.keeper)
            workspace.build(base)
            with workspace.add_refusals_to_errors(self.spec):
                return self._judge(workspace, base, scratch), workspace.list_advice(self.spec)
        finally:
            clear_scratch(scratch)

    def _judge(self, workspace: Workspace, base: Snapshot, scratch: RunFolder) -> Verdict:
        # Drop the `keep` checks, because they apply only to turns.
        judge = Judge(self.spec.model_copy(update={"keep": ()}), workspace, base, scratch.verdicts)
        verdict = judge.judge_snapshot(JudgeRequest.standalone(snapshot=base, reference=base))
        if self.spec.measure and verdict.passed:
            verdict = verdict.model_copy(
                update={"checks": (*verdict.checks, self._check_figure(scratch, base))}
            )
        for check in verdict.checks:
            if check.unusable:
                raise MachineError(
                    f"at {base.commit[:7]}, the check `{one_line(check.command)}` {check.unusable}"
                )
        return verdict

    def _check_figure(self, scratch: RunFolder, base: Snapshot) -> CheckResult:
        """Check the benchmark's figure against its target.

        It fails only if its whole confidence interval misses the target, so that noise alone starts no run.
        """
        measure = self.spec.measure
        assert measure
        sampler = make_sampler(self.spec, self.workspaces, scratch, self.keeper, base)
        calibration = standalone.calibrate(self.spec, sampler, base, base.commit[:7])
        if any(meets_target(measure, end) for end in calibration.figure_range):
            return CheckResult(command=measure.run, passed=True)
        figures = (calibration.figure, *calibration.figure_range)
        (finding,) = standalone.find_missed_target(measure, figures, calibration.unit)
        return CheckResult(command=measure.run, passed=False, signature=finding.rule, tail=finding.message)

    def _run_as_user(self, argv: Sequence[str]) -> tuple[int | None, str]:
        """Run a command in the user's own folder, with their credentials. That is safe, as no agent writes there."""
        output = OutputCapture(_MAX_OUTPUT_BYTES)
        job_exit = self.keeper.run(
            argv,
            cwd=self.repo.root / self.workspaces.copy_plan.folder,
            env={**self.workspaces.copy_plan.variables, "GIT_TERMINAL_PROMPT": "0"},
            timeout=self.spec.budget.check_timeout,
            stdout=output,
        )
        if job_exit.kill_reason == "stopped":
            raise Interrupted
        return job_exit.status, output.text()


def clear_scratch(scratch: RunFolder) -> None:
    """Delete the workspaces, snapshots and verdicts that a tick's checks left in the loop's own folder."""
    temp_dirs.discard_all(scratch.path)
    remove(scratch.store.path)
    remove(scratch.verdicts)
    remove(locate_list(scratch.path))


def summarise_failure(verdict: Verdict, commit: str) -> TickFailure:
    """Return the digests by which a later tick can recognise the same failure."""
    marks, outlines = set(), set()
    for check in verdict.checks:
        if check.passed:
            continue
        for mark, outline in _list_marks_and_outlines(check):
            marks.add(digest(repr((check.command, mark)), length=10))
            outlines.add(digest(repr((check.command, outline)), length=10))
    return TickFailure(commit=commit, marks=tuple(sorted(marks)), outlines=tuple(sorted(outlines)))


def _list_marks_and_outlines(check: CheckResult) -> list[tuple[str, str]]:
    """Return a mark and an outline for each of a check's failures.

    A mark identifies a failing test or diagnostic, or the whole output if the check names none. Its
    outline is the same, except that it ignores the numbers in an output.
    """
    names = {f"{finding.path} {finding.subject or finding.rule}" for finding in check.failures}
    if not names:
        # Remove every word that has a digit in it.
        without_numbers = re.sub(r"[\w./-]*\d[\w./-]*", "", check.tail)
        return [(check.signature, compute_signature(check.status, readings=(), output=without_numbers))]
    if len(names) > _MAX_MARKS:
        return [(check.signature, "")]
    return [(name, name) for name in names]
