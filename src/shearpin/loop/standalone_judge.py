"""This module runs the judge without an agent, for `shearpin judge` and `shearpin audit --probe`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from shearpin.core.causes import BY_CTRL_C
from shearpin.core.errors import Interrupted, MachineError, StoppedError, UsageError
from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.measuring.gain_rules import GainTest
from shearpin.core.spec import Spec
from shearpin.core.text import one_line, tail
from shearpin.core.verdict import CheckResult, Judgement, Verdict
from shearpin.judging.judge import Judge
from shearpin.judging.request import JudgeRequest
from shearpin.judging.reuse.earlier_results import EarlierResults
from shearpin.loop import measuring
from shearpin.loop.advisory_judge import RunCriteria, use_scratch_folders
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.supervision import supervise
from shearpin.loop.workspace_setup import WorkspaceFactory, check_paths
from shearpin.system.files import remove
from shearpin.system.git.repository import Repository
from shearpin.system.git.stored_tree import StoredTree
from shearpin.system.process import live_runs
from shearpin.system.workspace import temp_dirs
from shearpin.system.workspace.workspace import Workspace

if TYPE_CHECKING:
    from shearpin.auditing.context import AuditContext
    from shearpin.auditing.results import Audit
    from shearpin.judging.measuring.sampler import Sampler

_MAX_FAILURES = 200


def judge_working_tree(spec: Spec, base: str, cwd: Path) -> Judgement:
    """Judge the user's working tree against the ref `base`."""
    repo = Repository.find_enclosing(cwd)
    return _judge_against(spec, repo, cwd, _find_fork_point(repo, base, repo.head()), base)


def judge_as_advice(spec: Spec, criteria: RunCriteria, base: str | None, cwd: Path) -> Judgement:
    """Judge the agent's files when the agent asks for that during its turn. The result decides nothing.

    They are compared with the ref `base` if it is given, and otherwise with the run's reference. The
    benchmark is not run, because the working agent would disturb its timing.
    """
    repo = Repository(criteria.root)
    commit = criteria.reference
    if base is not None:
        commit = _find_fork_point(repo, base, repo.head())
    # This process is confined as the agent is, so it needs no sandbox of its own.
    spec = spec.model_copy(update={"sandbox": "off"})
    with use_scratch_folders():
        return _judge_against(
            spec, repo, cwd, commit, base or "the start of the run", criteria.exam_files, may_measure=False
        )


def _judge_against(
    spec: Spec,
    repo: Repository,
    cwd: Path,
    commit: str,
    base: str,
    leave_out: Sequence[str] = (),
    *,
    may_measure: bool = True,
) -> Judgement:
    """Judge the working tree, without the files in `leave_out`, against `commit`.

    `base` is the name by which messages refer to that commit.
    """
    with _open_temporary_workspace(spec, repo, cwd, leave_out) as (
        workspace,
        working_tree,
        verdicts_folder,
        make_sampler,
    ):
        baseline = workspace.checkout.store.resolve_snapshot(commit)
        workspace.build(baseline)

        judge, verdict = _judge_snapshot(
            _forget_new_spec_file(spec, repo, commit),
            workspace,
            verdicts_folder,
            (baseline, working_tree),
            base,
        )
        judgement = _make_judgement(verdict)
        if spec.measure and may_measure and judgement.passed:
            judgement = _add_measurement(
                judgement, spec, judge, make_sampler(baseline), (baseline, working_tree), base
            )
        # If the sandbox hindered a check, these warnings name the setting to change.
        advice = [
            Finding(rule="sandbox", severity="warning", message=text) for text in workspace.list_advice(spec)
        ]
        return judgement.model_copy(update={"findings": [*judgement.findings, *advice]})


def audit_with_probe(context: AuditContext) -> Audit:
    """Audit a spec, and add the results of trying it on a copy of the working tree."""
    from shearpin.auditing import probe
    from shearpin.auditing.audit import build_audit
    from shearpin.auditing.results import ProbeTrial

    if why := probe.explain_cannot_probe(context):
        return build_audit(context, [ProbeTrial(what="nothing was run", result=why, sound=None)])
    cwd = context.files.root / context.folder
    with _open_temporary_workspace(context.spec, Repository.find_enclosing(cwd), cwd) as (
        workspace,
        working_tree,
        verdicts_folder,
        make_sampler,
    ):
        workspace.build(working_tree)
        judge = Judge(context.spec, workspace, working_tree, verdicts_folder)
        trials = list(
            probe.probe_spec(
                context, judge, working_tree, StoredTree(workspace.checkout.store, working_tree.tree)
            )
        )
        if context.spec.measure:
            trials += probe.probe_benchmark(context, make_sampler(working_tree), working_tree)
        for advice in workspace.list_advice(context.spec):
            trials.append(ProbeTrial(what="the sandbox", result=advice, sound=None))
    return build_audit(context, trials)


@contextmanager
def _open_temporary_workspace(
    spec: Spec, repo: Repository, cwd: Path, leave_out: Sequence[str] = ()
) -> Iterator[tuple[Workspace, Snapshot, Path, Callable[[Snapshot], Sampler]]]:
    """Yield what judging needs outside a run, and remove all of it afterwards.

    That is a workspace that is not built yet, a snapshot of the working tree, a folder for verdicts, and
    a function that makes the sampler of `[measure]` for a baseline.
    """
    live_runs.refuse_if_latched()
    head, subfolder = repo.head(), repo.locate_subfolder(cwd)
    check_paths(spec, repo, subfolder)
    workspaces = WorkspaceFactory.inspect(spec, repo, subfolder)
    # A file that git ignores is in no snapshot, but would be copied to the workspace.
    entries = [entry for entry in workspaces.copy_plan.entries if entry not in leave_out]
    workspaces = replace(workspaces, copy_plan=replace(workspaces.copy_plan, entries=entries))
    folder = RunFolder.create()
    try:
        with supervise(folder, repo, sandboxed=workspaces.sandbox is not None) as (
            [keeper],
            find_stop,
        ):
            working_tree = workspaces.store_working_tree(folder, head, leave_out)
            workspace = workspaces.make_workspace(folder, temp_dirs.JUDGE, keeper)
            make_sampler = partial(measuring.make_sampler, spec, workspaces, folder, keeper)
            try:
                with workspace.add_refusals_to_errors(spec):
                    yield workspace, working_tree, folder.verdicts, make_sampler
            except Interrupted:
                request = find_stop()
                if request == BY_CTRL_C:
                    raise KeyboardInterrupt from None
                if request is None:
                    raise StoppedError("stopped") from None
                raise StoppedError(request.reason) from None
    finally:
        temp_dirs.discard_all(folder.path)
        remove(folder.path)


def _find_fork_point(repo: Repository, base: str, head: str) -> str:
    """Return the commit at which the user's work branched from `base`.

    The work is judged against that commit. Compared with `base` itself, the work would seem to have
    removed everything that `base` has gained since.
    """
    if (commit := repo.resolve(base)) is None:
        raise UsageError(f"--base: there is no commit {one_line(base)!r}; in a shallow clone, fetch it first")
    # Exit status 1 means that there is no common ancestor. Fall back on `base` itself then.
    return repo.git.text("merge-base", commit, head, ok=(0, 1)) or commit


def _forget_new_spec_file(spec: Spec, repo: Repository, fork_point: str) -> Spec:
    """Clear `source`, the path of the spec's file, if the base lacks that file.

    Adding the file then does not count as a change to the rules.
    """
    if spec.source:
        path = os.path.relpath(spec.source, repo.root)
        if not path.startswith("..") and repo.git.text("ls-tree", fork_point, "--", path):
            return spec
    return spec.model_copy(update={"source": None})


def _judge_snapshot(
    spec: Spec, workspace: Workspace, folder: Path, snapshots: tuple[Snapshot, Snapshot], base: str
) -> tuple[Judge, Verdict]:
    """Judge the working tree against the baseline, and reuse earlier commands' results where that is safe.

    If a reused baseline may have led to a wrong verdict, both are judged again.
    """
    baseline, working_tree = snapshots
    earlier = EarlierResults(spec, workspace, baseline, "comparison")
    # If nothing has changed, the baseline's verdict is the command's answer, so it must not
    # come from the cache.
    earlier.must_judge_baseline = working_tree.tree == baseline.tree
    earlier.expects_refusal = earlier.was_refused(working_tree)
    while True:
        judge = Judge(spec, workspace, baseline, folder, earlier=earlier)
        before = judge.judge_snapshot(JudgeRequest.standalone(baseline, reference=baseline))
        for check in before.checks:
            if check.unusable:
                raise MachineError(
                    f"at {one_line(base)}, the check `{one_line(check.command)}` {check.unusable}"
                )
        verdict = judge.judge_snapshot(JudgeRequest.standalone(working_tree, reference=baseline))
        if not earlier.may_be_stale(before, working_tree, verdict):
            earlier.note_verdict(working_tree, verdict)
            return judge, verdict
        earlier.must_judge_baseline, earlier.is_baseline_reused = True, False
        remove(folder)
        workspace.rebuild(baseline)


def _make_judgement(verdict: Verdict) -> Judgement:
    failures = [finding for check in verdict.checks for finding in _list_failures(check)]
    warnings = [finding for finding in verdict.findings if finding.severity == "warning"]
    return Judgement(passed=verdict.passed, findings=[*verdict.violations, *failures, *warnings])


def _add_measurement(
    judgement: Judgement,
    spec: Spec,
    judge: Judge,
    sampler: Sampler,
    snapshots: tuple[Snapshot, Snapshot],
    base: str,
) -> Judgement:
    """Measure a working tree that has passed its checks. `snapshots` is (baseline, working tree)."""
    assert spec.measure
    baseline, working_tree = snapshots
    from shearpin.judging.measuring import standalone

    test = GainTest(
        spec.measure,
        standalone.calibrate(spec, sampler, baseline, one_line(base)),
        has_checks=bool(spec.done or spec.keep),
        is_old_correct=judge.judge_snapshot(JudgeRequest.standalone(baseline, reference=baseline)).passed,
    )
    findings, summary = standalone.judge_change(test, sampler, baseline, working_tree)
    passed = not any(finding.severity == "error" for finding in findings)
    return Judgement(passed=passed, findings=[*findings, *judgement.findings], measure=summary)


def _list_failures(check: CheckResult) -> list[Finding]:
    """Return a check's failures. A failing check that names none gets one finding, with the end of its output."""
    if check.passed or check.failures:
        return check.failures[:_MAX_FAILURES]
    output = tail(check.tail, 600) or f"it exits with status {check.status}"
    problem = check.unusable or f"fails: {output}"
    return [Finding(rule="check-failed", message=f"`{one_line(check.command)}` {problem}")]
