"""The judge turns a snapshot into a verdict. It has its own checkout, and judges each tree once.

A snapshot is compared with a reference snapshot, which in a run is the baseline. The spec's `done` checks
pass once the goal is met, and its `keep` checks must hold after every turn.

`Judge._judge` takes these steps:

1. Look for forbidden paths and constructs. A violation ends the work here, unless the request is final, which means
   that no later turn will come.
2. Run the checks. Outside a turn, they start in a fresh checkout if the baseline passes. A test that has started to
   fail may be flaky, so it gets a run in a fresh checkout.
3. Discount any improvement that was luck.
4. Let the strategy check the other boundaries and give the verdict. `verdict_strategies.py` has one strategy for
   an ordinary change, and one for a plan.
"""

from functools import partial
from pathlib import Path

from shearpin.core.digests import digest
from shearpin.core.errors import UsageError
from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.progress import find_newly_failing_tests
from shearpin.core.spec import Spec
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.boundaries import config
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.forbidden_constructs import find_forbidden_constructs
from shearpin.judging.boundaries.paths import find_forbidden_paths, report_oversized_files
from shearpin.judging.checks.check_runner import CheckRun, CheckRunner
from shearpin.judging.diff import Diff
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.judging.reference import ReferenceSnapshot
from shearpin.judging.request import JudgeRequest
from shearpin.judging.reuse.earlier_results import EarlierResults, digest_subject
from shearpin.judging.trials import CheckComparison, TrialRunner
from shearpin.judging.verdict_store import VerdictStore
from shearpin.judging.verdict_strategies import CheckedSnapshot, choose_strategy
from shearpin.system.git.stored_tree import StoredTree
from shearpin.system.workspace.workspace import Workspace


class Judge:
    def __init__(
        self,
        spec: Spec,
        workspace: Workspace,
        base: Snapshot,
        verdict_folder: Path,
        adopted: Snapshot | None = None,
        earlier: EarlierResults | None = None,
    ) -> None:
        """`base` is the snapshot that the run started from, and `verdict_folder` holds the run's verdicts
        and logs.

        `adopted` is set once the project has adopted the exam's tests. It is the run's result with those
        tests added, and replaces `base` as the reference. If a request names any other reference, the
        judge assumes that a person's consent made it. With `earlier`, results are shared with other
        commands.
        """
        if not (spec.done or spec.keep or spec.measure):
            raise UsageError('there is no check to judge by; name one, as in --done "pytest -q"')
        verdict_folder.mkdir(exist_ok=True)
        self._spec, self._workspace, self._verdict_store = spec, workspace, VerdictStore(verdict_folder)
        # The folder "facts" holds the run's own copies of the files that the spec names.
        self._config = config.load_boundary_config(
            spec, workspace.origin, workspace.folder, verdict_folder / "facts"
        )
        self._check_runner = CheckRunner(workspace, spec.budget.check_timeout, self._config.input_files)
        self._strategy = choose_strategy(spec, self._config, workspace.folder, verdict_folder)
        self._references: dict[str, ReferenceSnapshot] = {}
        self._earlier = earlier
        self._base = self._unconsented = self._add_reference(base, original=None, unconsented=None)
        if adopted:
            self._unconsented = self._add_reference(adopted, self._base, unconsented=None)
        # Verdicts are stored under `criteria`, a digest of the reference and the spec. A run from an earlier
        # release has verdict files whose names lack it, so rename them.
        self._verdict_store.adopt_old_verdicts(self._base.criteria)
        # Keep the checks' report files out of the snapshots.
        workspace.checkout.store.exclude(self._config.reports)
        # Note the ignored files that exist now, so that later build outputs can be removed when
        # a source file is deleted.
        workspace.checkout.record_outputs()

    def judge_snapshot(self, request: JudgeRequest) -> Verdict:
        """Judge a snapshot, unless its tree has been judged against the same reference before."""
        if request.oversized:
            return Verdict(findings=tuple(report_oversized_files(request.oversized)), is_unchecked=True)
        reference, tree = self._load_reference(request.reference), request.snapshot.tree
        criteria = reference.criteria
        if tree == request.reference.tree:
            if reference is reference.unconsented:
                return self._strategy.judge_reference(reference)
            # The turn changed nothing but what a person consented to, and is still judged in full. The reference's
            # own results are stored under the same tree, so this verdict needs another digest.
            criteria = digest(criteria, length=len(criteria))
        if verdict := self._verdict_store.read_verdict(tree, criteria):
            return verdict
        verdict = self._judge(self._strategy.adapt_request(request, reference), reference)
        self._verdict_store.save(tree, criteria, verdict)
        return verdict

    def propose_reference(
        self, snapshot: Snapshot, reference: Snapshot, verdict: Verdict
    ) -> tuple[Snapshot, list[Finding]] | None:
        """Work out what would follow if a person consented to a refused snapshot's changes to tests and
        checks.

        Return the new reference, and the violations that the consent would lift. Return None if it could
        lift none.
        """
        from shearpin.judging.consent.coverable_files import list_liftable_violations

        violations = list_liftable_violations(verdict, self._config)
        if not violations:
            return None
        old = self._load_reference(reference)
        diff = Diff(old.files, StoredTree(old.files.store, snapshot.tree))
        from shearpin.judging.consent.coverable_files import CoverableFiles

        if files := CoverableFiles(diff, old, self._config, violations).collect():
            return old.files.store.overlay(reference, files), violations
        return None

    def run_checks(self, snapshot: Snapshot) -> list[CheckResult]:
        """Run the `done` checks and then the `keep` checks, without using a cached verdict or checking any boundary."""
        return self._base.save_logs(snapshot, self._base.make_runner(self._strategy.checks).run(snapshot))

    def find_forbidden_constructs(self, old: Snapshot, new: Snapshot) -> list[Finding]:
        """Return the constructs in the spec's `forbid` that a change adds."""
        store = self._base.files.store
        diff = Diff(StoredTree(store, old.tree), StoredTree(store, new.tree))
        return list(find_forbidden_constructs(diff, self._config.forbidden, self._check_runner.search))

    def find_unmatched_patterns(self) -> list[str]:
        """Return the patterns in `protect` and `unlock` that match no file of the baseline, and so may be misspelt."""
        spec, workspace = self._spec, self._workspace
        added_by_shearpin = config.list_queue_patterns(spec, workspace.origin, workspace.folder)
        # The run that builds a plan protects the plan's paths, and those need not match anything.
        if spec.plan:
            added_by_shearpin += spec.plan.writes
        unmatched = []
        for pattern in dict.fromkeys((*spec.protect, *spec.unlock)):
            if pattern[0] == "!" or pattern in added_by_shearpin:
                continue
            compiled = PathPatterns([pattern], workspace.folder, str(workspace.origin))
            if not any(path in compiled for path in self._base.files.blobs):
                unmatched.append(pattern)
        return unmatched

    def list_check_scripts(self) -> list[str]:
        """Return the baseline's files that the checks execute, which the agent therefore may not loosen."""
        paths: set[str] = set()
        for footprint in self._base.footprints:
            # `keys` names a part of a file, such as one script of package.json. It is empty for a whole file.
            paths.update(path for path, keys in footprint.file_parts if not keys)
        return sorted(path for path in paths if path in self._base.files and path not in self._config.unlock)

    def list_benchmark_files(self) -> list[str]:
        """Return the baseline's files that make up the benchmark of `[measure]`, which may not change at all."""
        return self._base.benchmark.paths if self._base.benchmark else []

    def _load_reference(self, snapshot: Snapshot) -> ReferenceSnapshot:
        return self._references.get(snapshot.tree) or self._add_reference(
            snapshot, self._base, self._unconsented
        )

    def _add_reference(
        self, snapshot: Snapshot, original: ReferenceSnapshot | None, unconsented: ReferenceSnapshot | None
    ) -> ReferenceSnapshot:
        self._references[snapshot.tree] = ReferenceSnapshot(
            snapshot,
            self._spec,
            self._strategy.checks,
            self._config,
            self._check_runner,
            self._verdict_store,
            original,
            unconsented,
            self._earlier if original is None else None,
        )
        return self._references[snapshot.tree]

    def _judge(self, request: JudgeRequest, reference: ReferenceSnapshot) -> Verdict:
        snapshot, baseline = request.snapshot, reference.verdict
        diff = Diff(reference.files, StoredTree(reference.files.store, snapshot.tree))
        # A consent cannot allow a forbidden construct or a change to the benchmark. So those two rules get
        # the diff from the reference before any consent.
        whole_diff = diff if reference is self._unconsented else Diff(self._unconsented.files, diff.new)
        violations = [
            *find_forbidden_paths(diff, self._config, reference.by_products),
            *find_forbidden_constructs(whole_diff, self._config.forbidden, self._check_runner.search),
        ]
        if self._base.benchmark:
            is_sandboxed = self._workspace.has_private_folders
            from shearpin.judging.measuring.tricks import find_tricks

            violations += find_tricks(
                whole_diff, self._base.benchmark, self._config.unlock, is_sandboxed=is_sandboxed
            )
        if violations and not request.is_final:
            return Verdict(findings=tuple(violations), is_unchecked=True)
        is_fresh = False
        if request.before is None and all(result.passed for result in baseline.results):
            runs, is_fresh = reference.runner.run_fresh_first(snapshot, baseline.results)
        else:
            runs = reference.runner.run(snapshot)
        trial_runner = TrialRunner(self._check_runner, self._spec.setup, snapshot)
        conclude = partial(self._conclude, request, reference, diff, violations, trial_runner, runs, is_fresh)
        # Findings are shared only between `judge` commands. In a run, they could depend on files that earlier
        # turns left in the workspace.
        if self._earlier is None or self._earlier.purpose == "work" or request.before:
            return conclude()
        subject = digest_subject(reference.criteria, snapshot, baseline, [run.result for run in runs])
        if (findings := self._earlier.read_findings(subject)) is not None:
            return reference.make_verdict(reference.save_logs(snapshot, runs), list(findings))
        verdict = conclude()
        is_steady = subject == digest_subject(reference.criteria, snapshot, baseline, verdict.results)
        if (
            is_steady
            and trial_runner.has_all_answers
            and all(item.rule != "flaky-test" for item in verdict.findings)
        ):
            self._earlier.keep_findings(subject, verdict)
        return verdict

    def _conclude(
        self,
        request: JudgeRequest,
        reference: ReferenceSnapshot,
        diff: Diff,
        violations: list[Finding],
        trial_runner: TrialRunner,
        runs: list[CheckRun],
        is_fresh: bool,
    ) -> Verdict:
        """Take the steps that follow the first run of the checks. `is_fresh` says if they passed in a fresh checkout."""
        snapshot, baseline = request.snapshot, reference.verdict
        warnings: list[Finding] = []
        has_regressed = any(map(_has_regressed, (request.before or baseline).results, runs))
        if has_regressed:
            runs, warnings = reference.confirm_in_fresh_checkout(snapshot, runs)
        runs, luck_warnings = self._strategy.discount_luck(request, reference, runs)
        results = reference.save_logs(snapshot, runs)
        comparisons = [
            CheckComparison(*fields)
            for fields in zip(
                reference.checks_with_targets, reference.footprints, baseline.results, results, strict=True
            )
        ]
        context = BoundaryContext(
            baseline=reference.snapshot,
            snapshot=snapshot,
            diff=diff,
            comparisons=[
                comparison
                for comparison in comparisons
                if comparison.check.run and not comparison.current.unusable
            ],
            before=request.before,
            is_final=request.is_final or all(result.passed for result in results[: len(self._spec.done)]),
            goal=self._spec.goal,
            roles=reference.roles,
            unlock=self._config.unlock,
            trial_runner=trial_runner,
            is_one_run_enough=request.pass_means_no_worse and is_fresh,
        )
        checked = CheckedSnapshot(
            context=context,
            comparisons=comparisons,
            runs=runs,
            violations=violations,
            warnings=[*warnings, *luck_warnings],
            is_confirmed=has_regressed,
            is_first_run_fresh=is_fresh,
        )
        return self._strategy.conclude(checked, reference)


def _has_regressed(before: CheckResult, run: CheckRun) -> bool:
    return not run.result.broken and bool(find_newly_failing_tests(before, run.result))
