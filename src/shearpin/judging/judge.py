"""The judge: from a snapshot to a verdict, on its own checkout, once for each tree."""

from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.progress import newly_failing
from shearpin.core.spec import Spec
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.boundaries import config
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.forbidden_constructs import forbidden_constructs
from shearpin.judging.boundaries.paths import forbidden_paths, oversized_files
from shearpin.judging.checks.check_runner import CheckRun, CheckRunner
from shearpin.judging.diff import Diff
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.judging.reference import ReferenceSnapshot
from shearpin.judging.request import JudgeRequest
from shearpin.judging.strategies import CheckedSnapshot, choose_strategy
from shearpin.judging.trials import CheckComparison, TrialRunner
from shearpin.judging.verdict_store import VerdictStore
from shearpin.system.git.stored_tree import StoredTree
from shearpin.system.workspace.workspace import Workspace


class Judge:
    def __init__(self, spec: Spec, site: Workspace, base: Snapshot, records: Path) -> None:
        """`base` is the snapshot that the run started from, and `records` the folder for its verdicts and logs."""
        if not spec.done:
            raise UsageError('there is no check to judge by; name one, as in --done "pytest -q"')
        records.mkdir(exist_ok=True)
        self._spec, self._site, self._records = spec, site, VerdictStore(records)
        self._terms = config.load_boundary_config(spec, site.origin, site.folder, records / "facts")
        self._bench = CheckRunner(site, spec.budget.check_timeout, self._terms.facts)
        self._strategy = choose_strategy(spec, self._terms, site.folder, records)
        self._references: dict[str, ReferenceSnapshot] = {}
        self._base = self._load_reference(base)
        self._records.adopt_old_verdicts(self._base.criteria)
        site.checkout.store.exclude(self._terms.reports)
        site.checkout.seal()

    def verdict(self, request: JudgeRequest) -> Verdict:
        """Judge a snapshot, unless its tree has been judged against the same reference before."""
        if request.oversized:
            return Verdict(findings=tuple(oversized_files(request.oversized)))
        reference, tree = self._load_reference(request.reference), request.snapshot.tree
        if tree == request.reference.tree:
            return self._strategy.judge_reference(reference)
        if verdict := self._records.verdict(tree, reference.criteria):
            return verdict
        verdict = self._judge(self._strategy.adapt_request(request, reference), reference)
        self._records.save(tree, reference.criteria, verdict)
        return verdict

    def trial(self, snapshot: Snapshot) -> list[CheckResult]:
        """Run the checks afresh, `done` and then `keep`, and look at no boundary."""
        return self._base.save_logs(snapshot, self._base.make_runner(self._strategy.checks).run(snapshot))

    def unmatched_patterns(self) -> list[str]:
        """Those in `protect` and `unlock` that name no file of the baseline, and may be misspelt."""
        spec, site = self._spec, self._site
        own = (
            *config.queue_patterns(spec, site.origin, site.folder),
            *(spec.plan.writes if spec.plan else ()),
        )
        patterns = (each for each in (*spec.protect, *spec.unlock) if each[0] != "!" and each not in own)
        compiled = {each: PathPatterns([each], site.folder, str(site.origin)) for each in patterns}
        return [
            each
            for each, found in compiled.items()
            if not any(path in found for path in self._base.files.blobs)
        ]

    def guarded_files(self) -> list[str]:
        """The files of the baseline that the checks execute, and that the agent therefore may not loosen."""
        whole = {path for found in self._base.reaches for path, keys in found.parts if not keys}
        return sorted(path for path in whole if path in self._base.files and path not in self._terms.unlock)

    def _load_reference(self, snapshot: Snapshot) -> ReferenceSnapshot:
        if snapshot.tree not in self._references:
            self._references[snapshot.tree] = ReferenceSnapshot(
                snapshot, self._spec, self._strategy.checks, self._terms, self._bench, self._records
            )
        return self._references[snapshot.tree]

    def _judge(self, request: JudgeRequest, reference: ReferenceSnapshot) -> Verdict:
        snapshot, first = request.snapshot, reference.verdict
        diff = Diff(reference.files, StoredTree(reference.files.store, snapshot.tree))
        violations = [
            *forbidden_paths(diff, self._terms, reference.by_products),
            *forbidden_constructs(diff, self._terms.forbidden, self._bench.search),
        ]
        if violations and not request.final:
            return Verdict(findings=tuple(violations))
        runs = reference.runner.run(snapshot)
        warnings: list[Finding] = []
        has_regressed = any(map(_has_regressed, (request.before or first).results, runs))
        if has_regressed:
            runs, warnings = reference.confirm(snapshot, runs)
        runs, lucky = self._strategy.discount_luck(request, reference, runs)
        results = reference.save_logs(snapshot, runs)
        probes = [
            CheckComparison(*each)
            for each in zip(reference.targets, reference.reaches, first.results, results, strict=True)
        ]
        hearing = BoundaryContext(
            base=reference.snapshot,
            snapshot=snapshot,
            diff=diff,
            probes=[probe for probe in probes if probe.check.run and not probe.now.unusable],
            before=request.before,
            final=request.final or all(result.passed for result in results[: len(self._spec.done)]),
            goal=self._spec.goal,
            roles=reference.roles,
            unlock=self._terms.unlock,
            lab=TrialRunner(self._bench, self._spec.setup, snapshot),
        )
        checked = CheckedSnapshot(hearing, probes, runs, violations, [*warnings, *lucky], has_regressed)
        return self._strategy.conclude(checked, reference)


def _has_regressed(before: CheckResult, now: CheckRun) -> bool:
    return not now.result.broken and bool(newly_failing(before, now.result))
