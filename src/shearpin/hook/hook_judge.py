"""This module runs the judge on a checkout's files against the hook's reference.

The reference is the tree that the agent's work is compared with, and `state.seen` is the tree of the files now.
"""

import os
import subprocess
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from shearpin.core.errors import Interrupted, StoppedError
from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.spec import Spec
from shearpin.core.text import one_line
from shearpin.core.verdict import Verdict
from shearpin.hook import objections
from shearpin.hook.reference import WatchedCheckout
from shearpin.hook.state import HookResult, HookState, RefusedFile
from shearpin.judging.boundaries.config import load_boundary_config
from shearpin.judging.judge import Judge
from shearpin.judging.request import JudgeRequest
from shearpin.judging.verdict_store import VerdictStore, digest_criteria, forget_verdicts
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.supervision import supervise
from shearpin.loop.workspace_setup import WorkspaceFactory, check_paths
from shearpin.system.files import remove
from shearpin.system.process import live_runs
from shearpin.system.workspace import copy_plan, temp_dirs
from shearpin.system.workspace.workspace import Workspace

_MAX_FINDINGS = 50
_SECONDS_TO_TRUST_FAILURES = 600
"""A test that already failed at the reference is not the agent's fault.

The stored result that shows this is trusted for this long. After that, the reference is checked again.
"""
_MAX_REFUSED_FILES = 500


@contextmanager
def open_judge(
    checkout: WatchedCheckout, state: HookState, spec: Spec, subfolder: str
) -> Iterator["HookJudge"]:
    """Yield a judge with a workspace, which is removed afterwards. The snapshots and the verdicts stay."""
    live_runs.refuse_if_latched()
    repo, status = checkout.repo, checkout.status
    check_paths(spec, repo, subfolder)
    workspaces = WorkspaceFactory(spec, repo, status, copy_plan.make_copy_plan(repo, status, subfolder, spec))
    scratch = RunFolder.create()
    is_left_to_background = False
    try:
        with supervise(scratch, repo, sandboxed=workspaces.sandbox is not None) as ([keeper], _):
            workspace = Workspace(
                scratch.path,
                temp_dirs.JUDGE,
                checkout.store,
                workspaces.copy_plan,
                keeper,
                workspaces.sandbox,
            )
            yield HookJudge(checkout, state, spec, workspace)
        if any(copy_plan.holds_packages(repo.root / entry) for entry in workspaces.copy_plan.entries):
            _remove_in_background(workspace.temp_dir, scratch.path)
            is_left_to_background = True
    except Interrupted:
        raise StoppedError("the judge was stopped") from None
    finally:
        if not is_left_to_background:
            temp_dirs.discard_all(scratch.path)
            remove(scratch.path)


def _remove_in_background(workspace: Path, scratch: Path) -> None:
    """Remove a workspace in the background, so that the hook's answer need not wait.

    Deleting thousands of installed files can take longer than the checks. The scratch folder is removed
    last, because `shearpin clean` finds a leftover workspace through a link in that folder.
    """
    # If the first `rm` fails on a read-only folder, make everything writable and try again.
    script = '{ rm -rf "$1" || { chmod -R u+rwX "$1"; rm -rf "$1"; } && rm -rf "$2"; } >/dev/null 2>&1 &'
    subprocess.run(
        ["/bin/sh", "-c", script, "sh", workspace, scratch],
        env={"PATH": os.defpath},
        cwd="/",
        start_new_session=True,
        check=True,
    )


class HookJudge:
    def __init__(self, checkout: WatchedCheckout, state: HookState, spec: Spec, workspace: Workspace) -> None:
        self._checkout, self._state, self._spec, self._workspace = checkout, state, spec, workspace
        self._verdicts = checkout.folder.verdicts
        self._base = checkout.commit(state.unconsented or state.reference)
        """The snapshot that the checks' results are compared with.

        This is the reference, without the changes that a person has consented to since a tree last passed.
        """
        self._reference = checkout.commit(state.reference) if state.unconsented else self._base
        # Remove the judge's copies of the files that the spec names, because a person may
        # have changed those files.
        remove(self._verdicts / "facts")
        self._earlier_verdicts = set(self._verdicts.glob("*.json"))
        # Build the workspace from the user's files, because the reference's results
        # are usually known already.
        with ThreadPoolExecutor(1) as pool:
            built = pool.submit(workspace.build, checkout.snapshot)
            # Do the judge's slow imports now, while the build only waits for `cp` and git.
            import_module("shearpin.judging.boundaries.rule_order")
            built.result()
        self._judge = Judge(spec, workspace, self._base, self._verdicts)

    def judge_baseline(self) -> Verdict:
        return self._judge.judge_snapshot(JudgeRequest.standalone(self._base, reference=self._base))

    def judge(self) -> HookState:
        """Judge the user's files, and return the state with the result. Files that pass become the reference."""
        baseline = self.judge_baseline()
        unjudged = HookResult(self._state.reference, self._state.seen)
        if all(check.unusable for check in baseline.results):
            check = baseline.results[0]
            advice = " ".join(self._workspace.list_advice(self._spec))
            reason = f"`{one_line(check.command)}` {check.unusable}. {advice}"
            result = self._state.current_result or unjudged
            return self._state._replace(
                result=result._replace(not_judged=self._redact(reason).strip(), is_partial=check.cannot_start)
            )
        verdict = self._judge_files()
        broken, added = self._sort_failures(baseline, verdict)
        is_refused = bool(broken or verdict.violations)
        if self._is_baseline_stale(baseline, verdict, is_refused=is_refused):
            self._earlier_verdicts = set()
            forget_verdicts(self._verdicts, trees_to_keep=())
            self._judge = Judge(self._spec, self._workspace, self._base, self._verdicts)
            return self.judge()
        if is_refused:
            return self._refuse(verdict, broken)
        warnings = [finding for finding in verdict.findings if finding.rule != "not-checked"]
        warnings += added
        warnings += [
            Finding(rule="not-checked", message=f"`{one_line(check.command)}` {check.unusable}")
            for check in verdict.results
            if check.unusable
        ]
        reference = self._choose_next_reference(verdict)
        result = HookResult(reference, self._state.seen, warnings=self._format_findings(warnings))
        return self._state._replace(reference=reference, unconsented="", result=result)

    def propose_reference(self) -> str:
        """Return the reference with the changes to tests and checks that a person can consent to, as in a run."""
        proposal = self._judge.propose_reference(
            self._checkout.snapshot, self._reference, self._judge_files()
        )
        return proposal[0].tree if proposal else self._reference.tree

    def _judge_files(self) -> Verdict:
        request = JudgeRequest(
            self._checkout.snapshot, self._reference, before=None, is_final=True, pass_means_no_worse=True
        )
        return self._judge.judge_snapshot(request)

    def _sort_failures(self, baseline: Verdict, verdict: Verdict) -> tuple[list[Finding], list[Finding]]:
        """Return two lists: the failures of what worked before, and the failures of newly added tests."""
        broken, added = [], []
        for before, after in zip(baseline.checks, verdict.checks, strict=True):
            newly_broken, newly_added = objections.sort_new_failures(before, after)
            broken += newly_broken
            added += newly_added
        return broken, added

    def _is_baseline_stale(self, baseline: Verdict, verdict: Verdict, *, is_refused: bool) -> bool:
        """Return whether the reference's stored results, from an earlier call of the hook, are out of date.

        A database may have stopped since then, or a package been installed. The agent must neither be
        blamed for that, nor have a failure excused by it. To find out, the checks are run on the
        reference again, but only if the hook's answer depends on the stored results.
        """
        path = self._verdicts / f"{self._base.tree}-{self._digest_criteria(self._base)}.json"
        if path not in self._earlier_verdicts:
            return False
        hides_tests = any(check.broken or check.missed_tests for check in baseline.results)
        failing = [check for check in verdict.results if not check.passed]
        is_recent = time.time() - path.stat().st_mtime < _SECONDS_TO_TRUST_FAILURES
        is_excused = is_recent and all(check.failures for check in failing)
        if not (is_refused or hides_tests) and (is_excused or not failing):
            return False
        return objections.results_differ(baseline.results, self._judge.run_checks(self._base))

    def _refuse(self, verdict: Verdict, broken: list[Finding]) -> HookState:
        state = self._state
        boundaries = [finding for finding in verdict.violations if finding.rule != "keep-failed"]
        broken += [finding for finding in verdict.violations if finding.rule == "keep-failed"]
        if broken:
            broken += objections.explain_refused_hosts(verdict.results)
        paths = {finding.path for finding in boundaries}
        refused = {(file.path, file.blob): file for file in state.refused}
        for change in self._checkout.store.list_changes(state.reference, state.seen):
            if change.path in paths:
                refused.setdefault(
                    (change.path, change.new), RefusedFile(change.path, change.new, state.position.head)
                )
        result = HookResult(
            state.reference, state.seen, self._format_findings(boundaries), self._format_findings(broken)
        )
        return state._replace(result=result, refused=tuple(refused.values())[-_MAX_REFUSED_FILES:])

    def _choose_next_reference(self, verdict: Verdict) -> str:
        """Return the tree that becomes the reference, now that the user's files have passed.

        That is usually the tree of those files. Their results are then stored, so that the next stop need
        not run the checks on the reference as well as on the new work.
        """
        snapshot = self._checkout.snapshot
        # An edited test that still fails is allowed, but the reference keeps the old test. Otherwise an agent
        # could weaken a test in two steps.
        failing = {finding.path for finding in verdict.failures}
        test_files = {
            case.path for check in verdict.results for tool in check.readings for case in tool.tests.values()
        }
        # A changed file that holds no test, such as a fixture, may belong to any failing test.
        held_back = [
            finding.path
            for finding in verdict.findings
            if finding.rule == "test-edited" and finding.path and failing
            if finding.path in failing or finding.path not in test_files
        ]
        if held_back:
            return self._checkout.copy_files(held_back, self._state.reference, snapshot.tree)
        forget_verdicts(self._verdicts, trees_to_keep=())
        for log in self._verdicts.glob("*.log"):
            log.unlink()
        if not any(check.unusable for check in verdict.results):
            results_only = Verdict(checks=verdict.checks, keeps=verdict.keeps)
            VerdictStore(self._verdicts).save(snapshot.tree, self._digest_criteria(snapshot), results_only)
        return snapshot.tree

    def _digest_criteria(self, reference: Snapshot) -> str:
        """Return a hash of all that a verdict depends on apart from the judged files. It is part of the cache's key."""
        workspace = self._workspace
        config = load_boundary_config(
            self._spec, workspace.origin, workspace.folder, self._verdicts / "facts"
        )
        return digest_criteria(reference.tree, self._spec, config, workspace.folder)

    def _format_findings(self, findings: Iterable[Finding]) -> tuple[str, ...]:
        redacted = map(self._workspace.redactor.redact_record, list(findings)[:_MAX_FINDINGS])
        return tuple(dict.fromkeys(map(objections.format_finding, redacted)))

    def _redact(self, text: str) -> str:
        return self._workspace.redactor.redact(text)
