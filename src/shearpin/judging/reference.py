"""The snapshot that others are compared with, and all that the judge learns from it."""

from collections.abc import Sequence
from functools import cached_property

from shearpin.core.errors import MachineError, UsageError
from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.spec import Check, Spec
from shearpin.core.text import one_line
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.boundaries.config import BoundaryConfig
from shearpin.judging.checks import baseline_checks
from shearpin.judging.checks.check_runner import CheckRun, CheckRunner
from shearpin.judging.checks.snapshot_runner import SnapshotRunner
from shearpin.judging.checks.workspace_problems import obstacle
from shearpin.judging.confirmation.fresh_checkout import confirm
from shearpin.judging.confirmation.repeat_runs import LuckTest
from shearpin.judging.confirmation.user_outputs import UserOutputs
from shearpin.judging.file_roles import FileRoles
from shearpin.judging.harness.footprint import reach
from shearpin.judging.verdict_store import VerdictStore, digest_criteria
from shearpin.system.git.stored_tree import StoredTree
from shearpin.system.workspace.workspace import Workspace


class ReferenceSnapshot:
    def __init__(
        self,
        snapshot: Snapshot,
        spec: Spec,
        checks: Sequence[Check],
        terms: BoundaryConfig,
        bench: CheckRunner,
        records: VerdictStore,
    ) -> None:
        """`checks` are the spec's `done` and then its `keep`, as they are run."""
        site = bench.site
        self._spec, self._checks, self._terms = spec, checks, terms
        self._bench, self._records = bench, records
        self._user_outputs = UserOutputs(site, records)
        self.snapshot = snapshot
        self.files = StoredTree(site.checkout.store, snapshot.tree)
        self.criteria = digest_criteria(snapshot.tree, spec, terms, site.folder)
        self.reaches = [
            reach(c.run, site.folder, self.files, examined=bool(c.matches), root=str(site.origin))
            for c in checks
        ]
        self._refuse_absolute_paths()

    @cached_property
    def verdict(self) -> Verdict:
        if verdict := self._records.verdict(self.snapshot.tree, self.criteria):
            return verdict
        verdict = self._judge()
        # A baseline that could not be checked is tried again on resume, when the cause may have gone.
        if not any(check.unusable for check in verdict.checks):
            self._records.save(self.snapshot.tree, self.criteria, verdict)
        return verdict

    @cached_property
    def by_products(self) -> set[str]:
        return self._records.by_products()

    @cached_property
    def targets(self) -> list[Check]:
        """The checks, with this snapshot's coverage as the target of each that asks for that."""
        return [
            baseline_checks.against_baseline(*pair)
            for pair in zip(self._checks, self.verdict.results, strict=True)
        ]

    @cached_property
    def roles(self) -> FileRoles:
        return FileRoles(self._bench.site.folder, self.verdict.results, self._terms.references)

    @cached_property
    def runner(self) -> SnapshotRunner:
        return self.make_runner(self.targets)

    @cached_property
    def luck_test(self) -> LuckTest:
        return LuckTest(self.runner, self._records, self.files.store)

    def make_runner(self, checks: Sequence[Check]) -> SnapshotRunner:
        return SnapshotRunner(
            self._bench, self._spec.setup, self.snapshot, self._user_outputs, checks, self.reaches
        )

    def confirm(self, snapshot: Snapshot, runs: list[CheckRun]) -> tuple[list[CheckRun], list[Finding]]:
        """Run another snapshot's checks again, in a fresh checkout."""
        return confirm(self.runner, self._records, snapshot, runs, self.verdict.results)

    def save_logs(self, snapshot: Snapshot, runs: list[CheckRun]) -> list[CheckResult]:
        """Save each check's log. Returns the results, which now name their logs."""
        results = []
        for number, (check, ran) in enumerate(zip(self._checks, runs, strict=True), 1):
            log = f"{snapshot.tree[:12]}-{number}.log"
            self._records.save_log(log, ran.log, hidden=bool(check.hidden))
            results.append(ran.result.model_copy(update={"log": log}))
        return results

    def make_verdict(self, results: list[CheckResult], findings: list[Finding]) -> Verdict:
        done = len(self._spec.done)
        return Verdict(checks=tuple(results[:done]), keeps=tuple(results[done:]), findings=tuple(findings))

    def _judge(self) -> Verdict:
        site, runner, snapshot = self._bench.site, self.make_runner(self._checks), self.snapshot
        write_times = self._user_outputs.write_times()
        # The agent can read saved downloads, and a compiler's cache would show it the held-out tests.
        has_held_out_tests = any(check.hidden for check in self._checks)
        if has_held_out_tests:
            runner.run(snapshot, count=0)
            site.save_downloads(snapshot)
        logged = zip(self._checks, self.save_logs(snapshot, runner.run(snapshot)), strict=True)
        results = [_with_obstacle(check, result, site) for check, result in logged]
        if not has_held_out_tests and not any(result.unusable for result in results):
            site.save_downloads(snapshot)
        verdict = self.make_verdict(results, [])
        self._user_outputs.note_rewritten(write_times)
        self._records.save_by_products(site.checkout.untracked())
        for check, result in zip(self._spec.keep, verdict.keeps, strict=True):
            if not any(each.unusable for each in verdict.checks) and (
                why := baseline_checks.unfit(check, result)
            ):
                raise MachineError(f"the check `{one_line(check.label)}` {why}")
        return verdict

    def _refuse_absolute_paths(self) -> None:
        for path in sorted({path for found in self.reaches for path, _ in found.parts}):
            for number, line in enumerate(self.files.text(path).splitlines(), 1):
                if not line.lstrip().startswith(("# ", "//")) and self._bench.site.leads_to_origin(line):
                    raise UsageError(
                        f"{path}:{number} names your checkout by its absolute path, so the checks would test "
                        "your own files and not the snapshot; make that path relative"
                    )


def _with_obstacle(check: Check, result: CheckResult, site: Workspace) -> CheckResult:
    # A check that only has to get no worse may go on failing.
    why = None if check.at_most else obstacle(result, site)
    return result.model_copy(update={"unusable": why}) if why else result
