"""The judge with no agent: the working tree against a commit, and a spec on trial."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shearpin.auditing import probe
from shearpin.auditing.audit import conclude
from shearpin.auditing.context import AuditContext
from shearpin.auditing.results import Audit, ProbeTrial
from shearpin.core.causes import BY_CTRL_C
from shearpin.core.errors import Interrupted, MachineError, StoppedError, UsageError
from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.spec import Spec
from shearpin.core.text import one_line, tail
from shearpin.core.verdict import CheckResult, Judgement
from shearpin.judging.judge import Judge
from shearpin.judging.request import JudgeRequest
from shearpin.loop import lifecycle
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.workspace_setup import WorkspaceFactory, check_paths
from shearpin.system.files import remove
from shearpin.system.git.repository import Repository
from shearpin.system.git.stored_tree import StoredTree
from shearpin.system.process import live_runs
from shearpin.system.workspace import temp_dirs
from shearpin.system.workspace.workspace import Workspace

_MOST_FAILURES = 200


def inspect(spec: Spec, base: str, cwd: Path) -> Judgement:
    repo = Repository.around(cwd)
    fork = _fork_point(repo, base, repo.head())
    with _on_a_copy(spec, repo, cwd) as (site, now, records):
        start = site.checkout.store.snapshot_of(fork)
        site.build(start)
        found = _judgement(Judge(_for(spec, repo, fork), site, start, records), start, now, base)
        advice = [Finding(rule="sandbox", severity="warning", message=site.advice)] if site.advice else []
        return found.model_copy(update={"findings": [*found.findings, *advice]})


def probed(design: AuditContext) -> Audit:
    """The audit, with what trying the spec on a copy of the working tree shows."""
    if why := probe.obstacle(design):
        return conclude(design, [ProbeTrial(what="nothing was run", result=why, sound=None)])
    cwd = design.files.root / design.folder
    with _on_a_copy(design.spec, Repository.around(cwd), cwd) as (site, now, records):
        site.build(now)
        judge = Judge(design.spec, site, now, records)
        outcomes = list(probe.probe(design, judge, now, StoredTree(site.checkout.store, now.tree)))
        advice = [ProbeTrial(what="the sandbox", result=site.advice, sound=None)] if site.advice else []
    return conclude(design, [*outcomes, *advice])


@contextmanager
def _on_a_copy(spec: Spec, repo: Repository, cwd: Path) -> Iterator[tuple[Workspace, Snapshot, Path]]:
    """A site that is yet to be built, the working tree, and a folder for verdicts. None of it is kept."""
    live_runs.refuse_if_latched()
    head, subfolder = repo.head(), repo.subfolder(cwd)
    check_paths(spec, repo, subfolder)
    workspaces = WorkspaceFactory.inspect(spec, repo, subfolder)
    folder = RunFolder.create()
    try:
        with lifecycle.supervising(folder, repo) as (keeper, stop):
            now = workspaces.store_working_tree(folder, head)
            try:
                yield workspaces.make_site(folder, temp_dirs.JUDGE, keeper), now, folder.verdicts
            except Interrupted:
                request = stop()
                if request == BY_CTRL_C:
                    raise KeyboardInterrupt from None
                raise StoppedError(request.reason if request else "stopped") from None
    finally:
        temp_dirs.discard_all(folder.path)
        remove(folder.path)


def _fork_point(repo: Repository, base: str, head: str) -> str:
    """Where the work left `base`. What `base` has gained since is not something that the work removed."""
    if (commit := repo.resolve(base)) is None:
        raise UsageError(f"--base: there is no commit {one_line(base)!r}; in a shallow clone, fetch it first")
    return repo.git.text("merge-base", commit, head, ok=(0, 1)) or commit


def _for(spec: Spec, repo: Repository, fork: str) -> Spec:
    """A spec file that the base lacks is the user's new one, and no change to the rules."""
    path = os.path.relpath(spec.source, repo.root) if spec.source else ".."
    known = not path.startswith("..") and repo.git.text("ls-tree", fork, "--", path)
    return spec if known else spec.model_copy(update={"source": None})


def _judgement(judge: Judge, start: Snapshot, now: Snapshot, base: str) -> Judgement:
    first = judge.verdict(JudgeRequest.standalone(start, start))
    for check in (check for check in first.checks if check.unusable):
        raise MachineError(f"at {one_line(base)}, the check `{one_line(check.command)}` {check.unusable}")
    verdict = first if now.tree == start.tree else judge.verdict(JudgeRequest.standalone(now, start))
    failures = [finding for check in verdict.checks for finding in _failures(check)]
    warnings = [finding for finding in verdict.findings if finding.severity == "warning"]
    return Judgement(passed=verdict.passed, findings=[*verdict.violations, *failures, *warnings])


def _failures(check: CheckResult) -> Iterator[Finding]:
    yield from check.failures[:_MOST_FAILURES]
    if not check.passed and not check.failures:
        said = check.unusable or f"fails: {tail(check.tail, 600) or f'it exits with status {check.status}'}"
        yield Finding(rule="check-failed", message=f"`{one_line(check.command)}` {said}")
